/** Producers mostly keep one order of keys, so the key that came next last time is tried before any search. */
import { BLOCK } from './memory';
import { Node } from './nodes';

/** Whether the field's key is at `at`, spelt as it was last time. */
export function isKeyAt(field: Node, at: usize): bool {
  const head = i8x16.bitmask(i8x16.ne(v128.load(at), v128.load(field.spelling)));
  const tail = i8x16.bitmask(i8x16.ne(v128.load(at, BLOCK), v128.load(field.spelling, BLOCK)));
  return <usize>ctz(head | (tail << 16)) >= field.spellingSize;
}

/** A spelling runs from the opening quote up to the value. One that is too long never matches. */
export function noteSpelling(field: Node, start: usize, end: usize): void {
  v128.store(field.spelling, v128.load(start));
  v128.store(field.spelling, v128.load(start, BLOCK), BLOCK);
  field.spellingSize = end - start;
}
