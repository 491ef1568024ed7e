/**
 * Bounds the memory of one thread while it does synchronous work. Code announces its larger allocations, and every
 * so often the thread's real use is measured. So an announcement may be rough, and nothing is ever given back.
 */
import { getHeapStatistics } from 'node:v8';
import { collectGarbage } from './heap-keeper.ts';

const MEASURE_EVERY_BYTES = 1 << 20;
/** Work that fills more than this would spend its time collecting garbage. */
const MAX_LIVE_SHARE = 0.9;
/** The allocator keeps much of what large buffers once took, so before one is made, garbage is collected sooner. */
const LARGE_BYTES = 8 << 20;
const SHARE_BEFORE_LARGE = 0.65;

/** What to announce for a small object or string, with its place in a list. */
export const OBJECT_BYTES = 64;

export class OutOfMemory extends Error {}

interface Allowance {
  /** For `threadBytes`. */
  readonly maxBytes: number;
  /** Lets go of what is kept only for speed. */
  readonly shed?: () => void;
}

let allowance: Allowance | undefined;
let unmeasuredBytes = 0;
let hiddenBytes = 0;

/** Garbage included. The heap counts twice, since objects are copied between measurements and when collected. */
export function threadBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return 2 * used_heap_size + external_memory;
}

/** Throws `OutOfMemory`, from wherever the work has got to, rather than pass the allowance. */
export function within<T>(given: Allowance, work: () => T): T {
  [allowance, unmeasuredBytes, hiddenBytes] = [given, 0, 0];
  try {
    return work();
  } finally {
    allowance = undefined;
  }
}

/** Call before allocating. Outside `within` it does nothing. */
export function needMemory(bytes: number): void {
  if (allowance === undefined) return;
  unmeasuredBytes += bytes;
  if (unmeasuredBytes < MEASURE_EVERY_BYTES) return;
  unmeasuredBytes = 0;
  const { maxBytes, shed } = allowance;
  const fits = (share: number): boolean => threadBytes() + hiddenBytes + bytes <= maxBytes * share;
  if (fits(bytes < LARGE_BYTES ? 1 : SHARE_BEFORE_LARGE)) return;
  collectGarbage();
  if (fits(MAX_LIVE_SHARE)) return;
  shed?.();
  collectGarbage();
  if (!fits(MAX_LIVE_SHARE)) throw new OutOfMemory();
}

/** For a native library's buffers that are freed only when the event loop turns, long after V8 stops counting them. */
export function noteHiddenMemory(bytes: number): void {
  hiddenBytes += bytes;
}
