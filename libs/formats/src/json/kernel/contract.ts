/** What the kernel and its caller agree on. Both compile this file, so it holds only plain constants. */

/** The kinds of node. A node is a place in the messages, and all but `PATH` fill a column. */
export const STRING = 0;
export const INTEGER = 1;
export const LONG = 2;
export const FLOAT = 3;
export const DOUBLE = 4;
export const BOOLEAN = 5;
export const TIMESTAMP = 6;
/** A wall-clock time, whatever its offset. */
export const LOCAL_TIME = 7;
export const DATE = 8;
export const DECIMAL = 9;
export const BINARY = 10;
export const LIST = 11;
/** Its children are its keys, which are strings, and its values. */
export const MAP = 12;
export const STRUCT = 13;
/** An object that inputs' paths lead through, the message itself among them. */
export const PATH = 14;

/** What becomes of a field that has no column. */
export const REJECT = 0;
export const IGNORE = 1;
export const RESCUE = 2;
/** Unless it is null, `[]`, or an object of such. */
export const RESCUE_FILLED = 3;

/** How closely a value must fit its node, after the `isExact` and `isTyped` of its reading. */
export const CONVERTED = 0;
export const TYPED = 1;
export const EXACT = 2;

/** Messages are copied in this many bytes at a time. Each run has a cost for each column, so it takes a whole chunk. */
export const MAX_INPUT_BYTES = 0x280000;
/** `null` in place of `{}` is the most that the text can grow by. */
export const MAX_RESCUED_BYTES = 0x500000;
export const MAX_MESSAGES = 2048;
export const MAX_NODES = 2048;
export const MAX_NAME_BYTES = 128;
/** Far below the limit that the general decoder enforces. */
export const MAX_DEPTH = 32;
/** For the values of all nodes together. A row takes `CELL_BYTES` and a bit, and a decimal twice that. */
export const COLUMN_BYTES = 0x400000;
export const CELL_BYTES = 8;
