/** What the writer's kernel and its caller agree on. Both compile this file, so it holds only plain constants. */

/** Stands for the greatest definition level, which is not known until a leaf is reached. */
export const PRESENT = 0xffff;
/** Levels and dictionary indexes. */
export const NUMBER_BYTES = 2;
/** Rows, and the places of entries. */
export const INDEX_BYTES = 4;
/** The loops read and write whole words, so up to this far beyond an array. */
export const SLACK_BYTES = 32;
export const MAX_DICTIONARY_SIZE = 0x8000;

/** How a column's values compare. */
export const AS_INT32 = 0;
export const AS_INT64 = 1;
export const AS_INT128 = 2;
export const AS_FLOAT = 3;
export const AS_DOUBLE = 4;
export const AS_BITS = 5;
export const AS_BYTES = 6;
