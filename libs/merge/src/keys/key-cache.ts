/** What is known of the keys in data files, which never change. It only saves reads: the table stays the only state. */
import { columnByteLength, type Rows } from '@weir/columns';

/**
 * Each merge goes through all of its files, so dropping the least recently used would drop just what is needed
 * next. A full cache keeps what it has, and gives up only what this many merges have not asked for.
 */
const IDLE_MERGES = 16;
/** Any entry saves a read, so one that is this many times as large gives way too. */
const DISPLACING_RATIO = 2;
/** What an entry costs beside its contents. */
const ENTRY_BYTES = 2048;

interface Entry extends CachedFile {
  readonly value: unknown;
  readonly sizeBytes: number;
  lastMerge: number;
}

export interface CachedFile {
  readonly tableId: string;
  readonly path: string;
  /** What is kept of the file: of which columns, under which types, and of which rows. */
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

  /** The shape decides the type. */
  get<T>(file: CachedFile): T | undefined {
    const id = idOf(file);
    const entry = this.entries.get(id);
    if (!entry) return undefined;
    entry.lastMerge = this.merges;
    this.entries.delete(id);
    this.entries.set(id, entry);
    return entry.value as T;
  }

  /** Calls `make` only if there is room for what it makes. */
  keep<T>(file: CachedFile, contentBytes: number, make: () => T): T | undefined {
    const sizeBytes = contentBytes + ENTRY_BYTES;
    if (this.entries.has(idOf(file)) || !this.reserve(sizeBytes, sizeBytes)) return undefined;
    const value = make();
    this.entries.set(idOf(file), { ...file, value, sizeBytes, lastMerge: this.merges });
    return value;
  }

  /** The chunks from the cache, or else from `read`, and kept if there is room for all of them. */
  async *chunksOf(file: CachedFile, rowCount: number, read: () => AsyncIterable<Rows>): AsyncIterable<Rows> {
    const cached = this.get<readonly Rows[]>(file);
    if (cached) return yield* cached;
    let chunks: Rows[] | undefined = [];
    let reservedBytes = 0;
    try {
      for await (const chunk of read()) {
        const sizeBytes = chunk.columns.reduce((sum, column) => sum + columnByteLength(column), ENTRY_BYTES);
        if (chunks && this.reserve(sizeBytes, (sizeBytes / chunk.length) * rowCount)) {
          reservedBytes += sizeBytes;
          chunks.push(chunk);
        } else {
          chunks = undefined;
        }
        yield chunk;
      }
      const id = idOf(file);
      if (chunks && !this.entries.has(id)) {
        this.entries.set(id, { ...file, value: chunks, sizeBytes: reservedBytes, lastMerge: this.merges });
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

  /** For part of an entry, which will have about `wholeBytes`. */
  private reserve(sizeBytes: number, wholeBytes: number): boolean {
    const fits = (): boolean => this.sizeBytes + sizeBytes <= this.maxBytes;
    for (const [id, entry] of this.entries) {
      if (fits() || entry.lastMerge > this.merges - IDLE_MERGES) break;
      this.drop(id, entry);
    }
    if (!fits()) this.dropLargest(DISPLACING_RATIO * wholeBytes);
    if (!fits()) return false;
    this.sizeBytes += sizeBytes;
    return true;
  }

  private dropLargest(aboveBytes: number): void {
    let largest: Entry | undefined;
    for (const entry of this.entries.values())
      if (entry.sizeBytes > (largest?.sizeBytes ?? aboveBytes)) largest = entry;
    if (largest) this.drop(idOf(largest), largest);
  }

  private drop(id: string, entry: Entry): void {
    this.entries.delete(id);
    this.sizeBytes -= entry.sizeBytes;
  }
}

function idOf({ tableId, path, shape }: CachedFile): string {
  return `${tableId}\0${path}\0${shape}`;
}
