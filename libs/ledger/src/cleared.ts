/** Delta cannot remove a `txn`, so a repair writes a value that reads as if the entry were absent. */

/** For a time, an operator's range, a load: there is none. */
export const CLEARED = -1n;

/** For an offset, where -1 is taken: the pipeline does not have this partition. */
export const UNREGISTERED = -2n;
