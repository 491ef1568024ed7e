import {
  type DataFile,
  identityOf,
  liveRowsOf,
  logicalPartitionValues,
  type PartitionValues,
  type Snapshot,
} from '@weir/table';

export interface Partition {
  /** Under logical names. */
  readonly values: PartitionValues;
  /** Without `stats`, which would be most of the memory. */
  readonly files: DataFile[];
}

/**
 * Live files by partition, with the snapshot in which they are live. The two must move together: a commit is
 * checked only against versions after its snapshot, so a list older than that could hide a removed file.
 */
export class Inventory {
  readonly partitions: Map<string, Partition> = new Map();
  /** Live rows by path, where statistics tell. */
  readonly rowCounts: Map<string, number> = new Map();

  private constructor(private current: Snapshot) {}

  static async take(snapshot: Snapshot): Promise<Inventory> {
    const inventory = new Inventory(snapshot);
    for await (const file of snapshot.liveFiles()) inventory.add(file);
    return inventory;
  }

  get snapshot(): Snapshot {
    return this.current;
  }

  /** Those of the files that are still live, with the same rows deleted. */
  stillLive(key: string, files: readonly DataFile[]): DataFile[] {
    const wanted = new Set(files.map(identityOf));
    return this.partitions.get(key)?.files.filter((file) => wanted.has(identityOf(file))) ?? [];
  }

  /** Those of the files that are still live, with whatever has been deleted from them since. */
  asTheyAreNow(key: string, files: readonly DataFile[]): DataFile[] {
    const wanted = new Set(files.map(({ path }) => path));
    return this.partitions.get(key)?.files.filter(({ path }) => wanted.has(path)) ?? [];
  }

  async at(snapshot: Snapshot): Promise<Inventory> {
    return snapshot.version === this.current.version ? this : Inventory.take(snapshot);
  }

  /** The inventory after our own commit. The log is read again only if another writer has committed too. */
  async after(
    snapshot: Snapshot,
    key: string,
    removed: readonly DataFile[],
    added: readonly DataFile[],
  ): Promise<Inventory> {
    // The commit may have given the added files row ids, which only the log has.
    if (snapshot.version !== this.current.version + 1 || snapshot.assignsRowIds)
      return Inventory.take(snapshot);
    const partition = this.partitions.get(key)!;
    const gone = new Set(removed.map(({ path }) => path));
    this.partitions.set(key, { ...partition, files: partition.files.filter(({ path }) => !gone.has(path)) });
    this.current = snapshot;
    for (const file of added) this.add(file);
    return this;
  }

  private add(file: DataFile): void {
    const values = logicalPartitionValues(this.current, file.partitionValues);
    const key = JSON.stringify(Object.values(values));
    if (!this.partitions.has(key)) this.partitions.set(key, { values, files: [] });
    this.partitions.get(key)!.files.push({ ...file, stats: undefined });
    const rows = liveRowsOf(file);
    if (rows !== undefined) this.rowCounts.set(file.path, rows);
  }
}
