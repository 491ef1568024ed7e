import { HeapKeeper } from '@weir/runtime';

const CHECK_EVERY_MS = 500;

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
