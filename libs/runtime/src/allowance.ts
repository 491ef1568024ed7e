/**
 * Bounds the memory of one thread while it does synchronous work. Code announces its larger allocations, and every
 * so often the thread's real use is measured. So an announcement may be rough, and nothing is ever given back.
 */
import { getHeapStatistics } from 'node:v8';
import { collectGarbage } from './heap-keeper.ts';

const MEASURE_EVERY_BYTES = 1 << 20;
/** Work that fills more than this would spend its time collecting garbage. */
const MAX_LIVE_SHARE = 0.9;
/** Garbage is collected well before the allowance is full, since the allocator keeps much of what was once used. */
const COLLECT_AT_SHARE = 0.6;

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
let collectAtBytes = 0;

/** Garbage included. The heap counts twice, since objects are copied between measurements and when collected. */
export function threadBytes(): number {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return 2 * used_heap_size + external_memory;
}

/** Throws `OutOfMemory`, from wherever the work has got to, rather than pass the allowance. */
export function within<T>(given: Allowance, work: () => T): T {
  [allowance, unmeasuredBytes, hiddenBytes] = [given, 0, 0];
  collectAtBytes = given.maxBytes * COLLECT_AT_SHARE;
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
  const wantedBytes = (): number => threadBytes() + hiddenBytes + bytes;
  if (wantedBytes() <= collectAtBytes) return;
  const { maxBytes, shed } = allowance;
  shed?.();
  collectGarbage();
  const liveBytes = wantedBytes();
  if (liveBytes > maxBytes * MAX_LIVE_SHARE) throw new OutOfMemory();
  collectAtBytes = Math.max(maxBytes * COLLECT_AT_SHARE, liveBytes + maxBytes * (1 - MAX_LIVE_SHARE));
}

/** For a native library's buffers that are freed only when the event loop turns, long after V8 stops counting them. */
export function noteHiddenMemory(bytes: number): void {
  hiddenBytes += bytes;
}
