/** The largest message that is decoded. */
export const MAX_RECORD_BYTES: number = 16 << 20;

/** The most objects and arrays that may enclose a value. */
export const MAX_NESTING_DEPTH = 128;
