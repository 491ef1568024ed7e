import { createHash } from 'node:crypto';
import type { Clock } from '@weir/runtime';
import type { ByteRange, DeleteFailure, ObjectInfo, ObjectStore } from '../src/object-store.ts';

interface StoredObject {
  readonly bytes: Uint8Array;
  readonly modifiedMs: number;
  readonly etag: string;
}

/** A store for tests and simulations. Every call takes effect at once. */
export class MemoryStore implements ObjectStore {
  constructor(
    private readonly clock: Clock,
    readonly location: string = 's3://memory/table',
    /** By full location, so that a store and its children share one map. */
    private readonly objects: Map<string, StoredObject> = new Map(),
  ) {}

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return this.objects.get(this.nameOf(key))?.bytes.slice(range?.start, range?.end);
  }

  async head(key: string): Promise<ObjectInfo | undefined> {
    const object = this.objects.get(this.nameOf(key));
    return object && infoOf(key, object);
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    this.write(key, bytes);
  }

  async create(key: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    if (this.objects.has(this.nameOf(key))) return 'exists';
    this.write(key, bytes);
    return 'created';
  }

  async *list(prefix: string, startAfter: string = ''): AsyncIterable<ObjectInfo> {
    const namePrefix = this.nameOf(prefix);
    const after = this.nameOf(startAfter);
    const found: ObjectInfo[] = [];
    for (const [name, object] of this.objects) {
      if (name > after && name.startsWith(namePrefix)) {
        found.push(infoOf(name.slice(this.location.length + 1), object));
      }
    }
    yield* found;
  }

  async folders(): Promise<string[]> {
    const names = new Set<string>();
    for await (const { key } of this.list('')) if (key.includes('/')) names.add(key.split('/')[0]!);
    return [...names].sort();
  }

  async delete(keys: readonly string[]): Promise<DeleteFailure[]> {
    for (const key of keys) this.objects.delete(this.nameOf(key));
    return [];
  }

  child(folder: string): MemoryStore {
    return new MemoryStore(this.clock, this.nameOf(folder.replace(/\/+$/, '')), this.objects);
  }

  private write(key: string, bytes: Uint8Array): void {
    const etag = createHash('sha1').update(bytes).digest('hex');
    this.objects.set(this.nameOf(key), {
      bytes: new Uint8Array(bytes),
      modifiedMs: this.clock.nowMs(),
      etag,
    });
  }

  private nameOf(key: string): string {
    return `${this.location}/${key}`;
  }
}

function infoOf(key: string, object: StoredObject): ObjectInfo {
  return { key, sizeBytes: object.bytes.length, modifiedMs: object.modifiedMs, etag: object.etag };
}
