/** Key columns of data files, which never change. It only saves reads: the table stays the only state. */
import { columnByteLength, type Rows } from '@weir/columns';

/**
 * Each merge goes through all of its files, so dropping the least recently used would drop just what is needed
 * next. A full cache keeps what it has, and gives up only what this many merges have not asked for.
 */
const IDLE_MERGES = 16;
/** What a file's entry costs beside its columns. */
const ENTRY_BYTES = 2048;

interface Entry {
  readonly tableId: string;
  readonly path: string;
  readonly chunks: readonly Rows[];
  readonly sizeBytes: number;
  lastMerge: number;
}

export interface CachedFile {
  readonly tableId: string;
  readonly path: string;
  /** The columns' names and types. */
  readonly shape: string;
}

/** One serves all the tables of a process. */
export class KeyCache {
  sizeBytes = 0;
  /** Least recently used first. */
  private readonly entries: Map<string, Entry> = new Map();
  private merges = 0;

  constructor(readonly maxBytes: number) {}

  startMerge(): void {
    this.merges++;
  }

  /** The file's chunks from the cache, or else from `read`, and kept if there is room for all of them. */
  async *chunksOf(file: CachedFile, read: () => AsyncIterable<Rows>): AsyncIterable<Rows> {
    const id = JSON.stringify([file.tableId, file.path, file.shape]);
    const entry = this.entries.get(id);
    if (entry) {
      entry.lastMerge = this.merges;
      this.entries.delete(id);
      this.entries.set(id, entry);
      yield* entry.chunks;
      return;
    }
    let chunks: Rows[] | undefined = [];
    let reservedBytes = 0;
    try {
      for await (const chunk of read()) {
        const sizeBytes = chunk.columns.reduce((sum, column) => sum + columnByteLength(column), ENTRY_BYTES);
        if (chunks && this.reserve(sizeBytes)) {
          reservedBytes += sizeBytes;
          chunks.push(chunk);
        } else {
          chunks = undefined;
        }
        yield chunk;
      }
      if (chunks && !this.entries.has(id)) {
        this.entries.set(id, { ...file, chunks, sizeBytes: reservedBytes, lastMerge: this.merges });
        reservedBytes = 0;
      }
    } finally {
      this.sizeBytes -= reservedBytes;
    }
  }

  /** Forgets the files that have left a table. */
  keepOnly(tableId: string, paths: ReadonlySet<string>): void {
    for (const [id, entry] of this.entries)
      if (entry.tableId === tableId && !paths.has(entry.path)) this.drop(id, entry);
  }

  private reserve(sizeBytes: number): boolean {
    for (const [id, entry] of this.entries) {
      if (this.sizeBytes + sizeBytes <= this.maxBytes || entry.lastMerge > this.merges - IDLE_MERGES) break;
      this.drop(id, entry);
    }
    if (this.sizeBytes + sizeBytes > this.maxBytes) return false;
    this.sizeBytes += sizeBytes;
    return true;
  }

  private drop(id: string, entry: Entry): void {
    this.entries.delete(id);
    this.sizeBytes -= entry.sizeBytes;
  }
}
