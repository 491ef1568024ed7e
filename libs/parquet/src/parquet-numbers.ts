/** The numbers of parquet.thrift that both the writer and the reader of pages need. */

export const PHYSICAL = {
  boolean: 0,
  int32: 1,
  int64: 2,
  float: 4,
  double: 5,
  bytes: 6,
  fixedBytes: 7,
} as const;
export const REPETITION = { required: 0, optional: 1, repeated: 2 } as const;
/** What logical types were called at first. Some readers still go by these. */
export const CONVERTED = {
  utf8: 0,
  map: 1,
  list: 3,
  decimal: 5,
  date: 6,
  micros: 10,
  int8: 15,
  int16: 16,
} as const;
export const CODEC = { none: 0, snappy: 1, zstd: 6 } as const;
export const ENCODING = { plain: 0, runs: 3, dictionary: 8 } as const;

export const PAGE_HEADER = { type: 1, uncompressedSize: 2, compressedSize: 3, checksum: 4 } as const;
export const DATA_PAGE = { type: 0, headerId: 5 } as const;
export const DICTIONARY_PAGE = { type: 2, headerId: 7 } as const;
/** A dictionary page's header has the first two. */
export const PAGE_CONTENT = { count: 1, encoding: 2, definitionEncoding: 3, repetitionEncoding: 4 } as const;
