import { WeirError } from '@weir/runtime';
import type { ObjectStore } from './object-store.ts';
import { statusOf } from './sdk-errors.ts';

/** The store answered a conditional write with "not implemented". */
export function lacksConditions(error: unknown): boolean {
  return error instanceof WeirError && error.cause !== undefined && statusOf(error.cause) === 501;
}

/** For an object that is better not overwritten, though no commit rests on that. Works on any store. */
export async function writeOnce(
  store: ObjectStore,
  key: string,
  bytes: Uint8Array,
): Promise<'created' | 'exists'> {
  try {
    return await store.create(key, bytes);
  } catch (error) {
    if (!lacksConditions(error)) throw error;
    await store.put(key, bytes);
    return 'created';
  }
}
