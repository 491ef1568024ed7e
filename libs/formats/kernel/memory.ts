import {
  COLUMN_BYTES,
  MAX_INPUT_BYTES,
  MAX_MESSAGES,
  MAX_NAME_BYTES,
  MAX_RESCUED_BYTES,
} from '../src/json/kernel/contract';

/** Returned in place of a position: the message is left to the general decoder. */
export const DECLINED: usize = 0;
/** Bytes are read and copied this many at a time, so up to so many beyond a region's content. */
export const BLOCK: usize = 16;

/** Hands out the regions, which never move. */
let nextRegion: usize = (__heap_base + 63) & ~63;

export function region(size: usize): usize {
  const start = nextRegion;
  nextRegion += (size + 4 * BLOCK + 63) & ~63;
  const missingPages = <i32>(nextRegion >> 16) + 1 - memory.size();
  if (missingPages > 0 && memory.grow(missingPages) < 0) unreachable();
  return start;
}

export const INPUT = region(MAX_INPUT_BYTES);
/** Each message's start and end in the input. */
export const SPANS = region(8 * MAX_MESSAGES);
/** The content of all string columns, one after another. */
export const TEXT = region(MAX_INPUT_BYTES);
/** The column of fields that have no other. */
export const RESCUED = region(MAX_RESCUED_BYTES);
export const RESCUED_ENDS = region(4 * (MAX_MESSAGES + 1));
export const RESCUED_VALIDITY = region(MAX_MESSAGES / 8);
/** A name that the caller passes. */
export const NAME = region(MAX_NAME_BYTES);
export const COLUMNS = region(COLUMN_BYTES);

export function byteAt(at: usize): u32 {
  return load<u8>(at);
}
