/** V8 sizes its heap by the machine's memory, and would leave hundreds of MiB of old garbage lying. */
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const MIN_GROWTH_BYTES = 8 * 1024 * 1024;
/** A collection costs time in proportion to what survives it, so a larger heap may grow further. */
const GROWTH_SHARE = 0.5;
const CHECK_EVERY_MS = 500;
const MAX_TRIES = 100;
const OLD_SPACES: ReadonlySet<string> = new Set(['old_space', 'large_object_space']);

/** Keeps one thread's heap near the size of what is in use. */
export class HeapKeeper {
  private leastBytes: number = oldBytes();

  /** Cheap unless it collects. */
  collectIfGrown(): void {
    const bytes = oldBytes();
    // V8 may have collected by itself meanwhile.
    this.leastBytes = Math.min(this.leastBytes, bytes);
    if (bytes - this.leastBytes < Math.max(MIN_GROWTH_BYTES, GROWTH_SHARE * this.leastBytes)) return;
    collect();
    this.leastBytes = oldBytes();
  }
}

function oldBytes(): number {
  return getHeapSpaceStatistics()
    .filter((space) => OLD_SPACES.has(space.space_name))
    .reduce((sum, space) => sum + space.space_used_size, 0);
}

let collector: (() => void) | undefined = globalThis.gc;

function collect(): void {
  // The flag gives `gc` to contexts made while it is set. It is the whole process's, so it is unset at once, and
  // another thread may do that too soon for this one.
  for (let tries = 0; !collector && tries < MAX_TRIES; tries++) {
    setFlagsFromString('--expose-gc');
    collector = runInNewContext('globalThis.gc');
    setFlagsFromString('--no-expose-gc');
  }
  collector?.();
}

/** Buffers are freed in the background, and the second collection waits for that. */
export function collectGarbage(): void {
  collect();
  collect();
}

/** Keeps the main thread's heap near the size of what is in use, for as long as the work lasts. */
export async function withHeapKept<T>(work: () => Promise<T>): Promise<T> {
  const heap = new HeapKeeper();
  const timer = setInterval(() => heap.collectIfGrown(), CHECK_EVERY_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}
