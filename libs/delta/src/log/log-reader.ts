import { messageOf, type RetryOptions, retryTransient, WeirError } from '@weir/runtime';
import type { ByteRange, ObjectInfo, ObjectStore } from '@weir/store';
import type { Action } from '../actions.ts';
import { isSameFile, type LogFile, logFileOf, objectIdOf } from './listing.ts';
import { decodeActions, type LogEntry, logEntryOf } from './log-entry.ts';

const READS_AT_ONCE = 32;
const MAX_READ_AHEAD_BYTES = 2 * 2 ** 20;
const MAX_CACHED_ENTRIES = 512;
const MAX_CACHED_BYTES = 8 * 2 ** 20;

interface CachedEntry {
  readonly entry: LogEntry;
  readonly sizeBytes: number;
}

/** Reads the log's objects, outlasting transient faults, and keeps the newest entries parsed. */
export class LogReader {
  /** Checkpoints that turned out to be unreadable, by `objectIdOf` their first part. */
  readonly damagedCheckpoints: Set<string> = new Set();
  /** The adds of one checkpoint, by `objectIdOf` its parts. Each merge lists the live files. */
  checkpointAdds: { readonly id: string; readonly actions: readonly Action[] } | undefined;
  private readonly cache = new Map<string, CachedEntry>();
  private cachedBytes = 0;

  constructor(
    readonly store: ObjectStore,
    readonly retry: RetryOptions,
  ) {}

  retrying<T>(action: () => Promise<T>): Promise<T> {
    return retryTransient(this.retry, action);
  }

  /** Lets timers and sockets run between two stretches of work. */
  pause(): Promise<void> {
    return this.retry.clock.sleep(0);
  }

  list(prefix: string, startAfter?: string): Promise<ObjectInfo[]> {
    return this.retrying(async () => {
      const objects: ObjectInfo[] = [];
      for await (const object of this.store.list(prefix, startAfter)) objects.push(object);
      return objects;
    });
  }

  async listLogFiles(prefix: string, startAfter?: string): Promise<LogFile[]> {
    return (await this.list(prefix, startAfter)).flatMap((object) => logFileOf(object) ?? []);
  }

  /** Asks by a listing, since stores describe one object differently in a listing and in a HEAD. */
  async assertUnchanged(file: ObjectInfo): Promise<void> {
    const listed = await this.list(file.key);
    if (!listed.some((object) => isSameFile(file, object))) throw logChanged(this.store, file.key);
  }

  /** The bytes of an object as it was listed. */
  async bytes(file: Pick<ObjectInfo, 'key' | 'sizeBytes'>, range?: ByteRange): Promise<Uint8Array> {
    const bytes = await this.retrying(() => this.store.get(file.key, range));
    if (bytes?.length === (range ? range.end - range.start : file.sizeBytes)) return bytes;
    throw logChanged(this.store, file.key);
  }

  async entry(file: LogFile): Promise<LogEntry> {
    const cached = this.cache.get(objectIdOf(file));
    if (cached) return cached.entry;
    // A gateway to a file system shows an upload that is under way. It must not pass for a commit of nothing.
    if (file.sizeBytes === 0) throw logChanged(this.store, file.key, 'is empty');
    const bytes = await this.bytes(file);
    try {
      const entry = logEntryOf(file.version, decodeActions(bytes));
      this.remember(file, entry);
      return entry;
    } catch (cause) {
      await this.assertUnchanged(file);
      throw damagedLog(this.store, `version ${file.version} cannot be read`, cause);
    }
  }

  /** In the order given, several requests at a time. */
  async *entries(files: readonly LogFile[]): AsyncIterable<LogEntry> {
    for (let next = 0; next < files.length; ) {
      const reads: Promise<LogEntry>[] = [];
      for (
        let bytes = 0;
        next < files.length && reads.length < READS_AT_ONCE && bytes < MAX_READ_AHEAD_BYTES;
      ) {
        const file = files[next++]!;
        bytes += file.sizeBytes;
        reads.push(this.entry(file));
      }
      yield* await Promise.all(reads);
    }
  }

  remember(file: LogFile, entry: LogEntry): void {
    if (file.sizeBytes > MAX_CACHED_BYTES || this.cache.has(objectIdOf(file))) return;
    this.cache.set(objectIdOf(file), { entry, sizeBytes: file.sizeBytes });
    this.cachedBytes += file.sizeBytes;
    for (const [identity, { sizeBytes }] of this.cache) {
      if (this.cache.size <= MAX_CACHED_ENTRIES && this.cachedBytes <= MAX_CACHED_BYTES) break;
      this.cache.delete(identity);
      this.cachedBytes -= sizeBytes;
    }
  }
}

export function damagedLog(store: ObjectStore, problem: string, cause?: unknown): WeirError {
  const detail = cause === undefined ? '' : ` (${messageOf(cause)})`;
  const message = `The log of ${store.location} is damaged: ${problem}${detail}`;
  return new WeirError('stop', 'damaged_log', message, {
    cause,
    hint: "Put the file back from a backup or from the bucket's earlier versions. Weir does not repair a log.",
  });
}

/** A listed file is gone or has another size, as after log clean-up. A new listing settles it. */
function logChanged(store: ObjectStore, key: string, what = 'changed or vanished while in use'): WeirError {
  return new WeirError('transient', 'log_changed', `${store.location}/${key} ${what}`);
}

export function tableReplaced(store: ObjectStore, what: string): WeirError {
  const message = `The table at ${store.location} ${what} while Weir was using it`;
  return new WeirError('stop', 'table_replaced', message, {
    hint: 'If that was intended, start Weir again.',
  });
}
