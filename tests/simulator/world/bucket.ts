/** The store that all processes share. It notes every change, for the model to follow. */

import type { PipelineConfig } from '@weir/config';
import type { Clock } from '@weir/runtime';
import type { ObjectInfo } from '@weir/store';
import { MemoryStore } from '../../../libs/store/test/memory-store.ts';

export const TABLE_LOCATION = 's3://lake/events';

export interface Writer {
  readonly name: string;
  readonly config: PipelineConfig;
}

export interface StoreChange {
  readonly key: string;
  readonly writer: Writer;
  readonly before: Uint8Array | undefined;
  readonly after: Uint8Array | undefined;
}

export class Bucket {
  /** By key within the table. */
  readonly objects: Map<string, Uint8Array> = new Map();
  readonly store: MemoryStore;
  /** Those that the model has not seen yet. */
  readonly changes: StoreChange[] = [];

  constructor(clock: Clock) {
    this.store = new MemoryStore(clock, TABLE_LOCATION);
  }

  storeAt(folder: string): MemoryStore {
    return folder === '' ? this.store : this.store.child(folder);
  }

  async put(writer: Writer, key: string, bytes: Uint8Array): Promise<void> {
    await this.store.put(key, bytes);
    this.note(writer, key, bytes);
  }

  async create(writer: Writer, key: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    const result = await this.store.create(key, bytes);
    if (result === 'created') this.note(writer, key, bytes);
    return result;
  }

  async delete(writer: Writer, keys: readonly string[]): Promise<void> {
    await this.store.delete(keys);
    for (const key of keys) if (this.objects.has(key)) this.note(writer, key, undefined);
  }

  async list(folder: string, prefix: string, startAfter: string | undefined): Promise<ObjectInfo[]> {
    const found: ObjectInfo[] = [];
    for await (const object of this.storeAt(folder).list(prefix, startAfter)) found.push(object);
    return found;
  }

  private note(writer: Writer, key: string, after: Uint8Array | undefined): void {
    this.changes.push({ key, writer, before: this.objects.get(key), after });
    if (after === undefined) this.objects.delete(key);
    else this.objects.set(key, after);
  }
}
