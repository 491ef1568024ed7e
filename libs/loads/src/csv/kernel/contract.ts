/** What the CSV kernel and its caller agree on. Both compile this file, so it holds only plain constants. */

/** A row is two 32-bit words: the index of its first cell, and how many lines lie above it. */
export const ROW_WORDS = 2;
/** A cell is three: where its content starts, where that ends, and its pattern and flags. */
export const CELL_WORDS = 3;
/** Bytes are read this many at a time, so up to so many beyond the text. */
export const WORD_BYTES = 8;
/** Four characters. */
export const MAX_DELIMITER_BYTES = 16;
/** An entry in the list of spaces: up to three bytes, and in the fourth their number. */
export const SPACE_BYTES = 4;
export const MAX_SPACES = 32;

/** Why the splitting stopped. */
export const AT_END = 0;
export const OPEN_QUOTE = 1;
export const STRAY_QUOTE = 2;
export const LONG_ROW = 3;

/** A cell's flags, above its pattern. */
export const QUOTED = 0x10000;
/** It has a quote, a backslash or a control character. */
export const NEEDS_ESCAPES = 0x20000;

/**
 * Cells of one pattern differ in nothing that decides their type or their spelling, so a column judges only the
 * first. `12.50` and `73.10` would share one, but may be versions, which have one each; `123.50` and `731.10` do.
 */
export const PATTERN_COUNT = 0x8000;
export const NO_PATTERN = 0;
/** These two are spelled alike, but only their digits tell which types hold them. */
export const LONG_INTEGER = 1;
export const LONG_FRACTION = 2;
