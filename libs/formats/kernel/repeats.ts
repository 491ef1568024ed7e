/** Notices a repeated key among those that have no field, by a stack of the hashes of each open object's keys. */
import { MAX_DEPTH } from '../src/json/kernel/contract';
import { BLOCK, region } from './memory';

/** Each key is compared with all before it. */
const MAX_KEYS = 1024;
const HASHES = region(4 * MAX_KEYS * (MAX_DEPTH + 1));

/** Where the keys of the object that is about to be read will start. */
export let keysEnd: usize = HASHES;

export function clearKeys(): void {
  keysEnd = HASHES;
}

export function dropKeys(first: usize): void {
  keysEnd = first;
}

/** False if the object has too many. */
export function addKey(first: usize, hash: u32): bool {
  if (keysEnd - first === 4 * MAX_KEYS) return false;
  store<u32>(keysEnd, hash);
  keysEnd += 4;
  return true;
}

/** Whether the key just added may have come before. */
export function mayBeRepeated(first: usize, hash: u32): bool {
  let at = first;
  let matches = 0;
  do {
    matches = i32x4.bitmask(i32x4.eq(v128.load(at), i32x4.splat(hash)));
    at += BLOCK;
  } while (matches === 0);
  return at - BLOCK + 4 * ctz(matches) < keysEnd - 4;
}
