/**
 * Managed storage deletes every file that no snapshot names. So there, Weir's staged dead letters and remembered deletes
 * are the rows of a table of their own. Each has a partition to itself, which keeps compaction from joining them.
 */
import { columnFromValues, type Field, valueAt } from '@weir/columns';
import { CREATED_ENTRY, FORMAT_VERSION } from '@weir/ledger';
import { FileEncoder } from '@weir/parquet';
import type { Clock, Random } from '@weir/runtime';
import type { ByteRange, DeleteFailure, ObjectInfo } from '@weir/store';
import {
  type DataFile,
  generationOf,
  MAX_ATTEMPTS,
  outrun,
  readFileRows,
  replan,
  type Table,
  uploadDataFiles,
} from '@weir/table';

export const SIDE_TABLE_SUFFIX = '_weir';

const FIELDS: readonly Field[] = [
  { name: 'name', type: { kind: 'string' }, nullable: false },
  { name: 'size', type: { kind: 'long' }, nullable: false },
  { name: 'content', type: { kind: 'binary' }, nullable: false },
];

export class SideFiles {
  constructor(
    private readonly table: Table,
    private readonly clock: Clock,
    private readonly random: Random,
  ) {}

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    const snapshot = await this.table.load();
    for await (const file of snapshot?.liveFiles() ?? []) {
      if (file.partitionValues.name !== key) continue;
      for await (const { columns } of readFileRows(this.table.reader, snapshot!, file, ['content']))
        return (valueAt(columns[0]!, 0) as Uint8Array).subarray(range?.start, range?.end);
    }
    return undefined;
  }

  async head(key: string): Promise<ObjectInfo | undefined> {
    for await (const info of this.list(key)) if (info.key === key) return info;
    return undefined;
  }

  /** One key never has two contents, so a second row for it does no harm. */
  async put(key: string, bytes: Uint8Array): Promise<void> {
    const { table, clock, random } = this;
    for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
      const shape = {
        fields: FIELDS,
        partitionColumns: ['name', 'size'],
        properties: {},
        id: random.uuid(),
        nowMs: clock.nowMs(),
      };
      const base = (await table.load()) ?? table.format.draft(shape);
      const { layout } = base;
      const encoder = new FileEncoder(layout, { compression: 'snappy', maxBufferedBytes: Infinity });
      const values = [key, BigInt(bytes.length), bytes];
      encoder.add({
        fields: layout.fields,
        columns: layout.fields.map(({ type }, at) => columnFromValues(type, [values[at]!])),
        length: 1,
      });
      const upload = {
        batchId: random.uuid(),
        generation: generationOf(base),
        nowMs: clock.nowMs(),
        partitionColumns: [],
        retry: table.retry,
      };
      const adds = await uploadDataFiles(table.store, encoder.finish(), upload);
      const outcome = await table.commit(base, {
        operation: 'WRITE',
        adds,
        txns: new Map([[CREATED_ENTRY, FORMAT_VERSION]]),
      });
      if (outcome.kind === 'committed') return;
    }
    throw outrun('a write', table);
  }

  async *list(prefix: string, startAfter: string = ''): AsyncIterable<ObjectInfo> {
    for await (const { partitionValues, modificationTime } of (await this.table.load())?.liveFiles() ?? []) {
      const key = partitionValues.name!;
      if (key.startsWith(prefix) && key > startAfter)
        yield { key, sizeBytes: Number(partitionValues.size), modifiedMs: modificationTime };
    }
  }

  async delete(keys: readonly string[]): Promise<DeleteFailure[]> {
    const { table } = this;
    const unwanted = new Set(keys);
    if (!(await table.load())) return [];
    return replan(table, 'DELETE', async (snapshot) => {
      const removes: DataFile[] = [];
      for await (const file of snapshot.liveFiles())
        if (unwanted.has(file.partitionValues.name!)) removes.push(file);
      const isDone =
        removes.length === 0 ||
        (await table.commit(snapshot, { operation: 'DELETE', removes })).kind === 'committed';
      return isDone ? [] : undefined;
    });
  }
}
