/**
 * The Parquet writer's loops, in AssemblyScript: JavaScript checks every access, has no cheap 64-bit words, and
 * compiles such loops again and again. The caller lays out the memory, and passes addresses. They use no SIMD, so they
 * run on every processor.
 */
export { DICTIONARY_ROWS, indexStrings, indexWords } from './dictionary';
export { findExtremes, maxRow, minRow } from './extremes';
export { count, expandLists, keepValid, markNulls, spanOf, writeRuns } from './levels';
export { writeBits, writeDecimals, writeStrings, writeWords } from './plain';

export const FREE_MEMORY: usize = __heap_base;
