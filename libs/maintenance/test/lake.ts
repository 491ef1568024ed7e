import { randomUUID } from 'node:crypto';
import { columnFromValues, type Field, parseColumnType, type Value, valueAt } from '@weir/columns';
import { type AddFile, DeltaTable } from '@weir/delta';
import { FileEncoder } from '@weir/parquet';
import { silentLogger } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { type Change, generationOf, readFileRows, uploadDataFiles } from '@weir/table';
import { removeOf } from '../../delta/src/actions.ts';
import type { LogChange } from '../../delta/src/commit/log-change.ts';
import { fileLayout } from '../../delta/src/schema/column-mapping.ts';
import { newTable } from '../../delta/src/schema/redefine.ts';
import { MemoryStore } from '../../store/test/memory-store.ts';
import { type OptimizeOptions, optimizeTable } from '../src/optimize/optimize.ts';
import { type VacuumOptions, vacuumTable } from '../src/vacuum/vacuum.ts';

export const DAY_MS = 86_400_000;

export const fieldsOf = (columns: Record<string, string>): Field[] =>
  Object.entries(columns).map(([name, type]) => ({ name, type: parseColumnType(type), nullable: true }));

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

interface Shape {
  columns?: Record<string, string>;
  partitionBy?: string[];
  properties?: Record<string, string>;
  store?: ObjectStore;
}

/** A table, by default in memory, with a clock that moves only when told to. */
export class Lake {
  nowMs = Date.UTC(2026, 2, 1);
  readonly clock = { nowMs: () => this.nowMs, sleep: async () => {} };
  readonly context = {
    clock: this.clock,
    random: { fraction: () => 0.5, uuid: () => randomUUID() },
    retry: { retries: 20, minWaitMs: 1, maxWaitMs: 1 },
  };
  readonly store: ObjectStore;
  readonly table: DeltaTable;

  constructor(store?: ObjectStore) {
    this.store = store ?? new MemoryStore(this.clock);
    this.table = this.open();
  }

  static async create({ columns = { id: 'int' }, partitionBy = [], properties = {}, store }: Shape = {}) {
    const lake = new Lake(store);
    const shape = { fields: fieldsOf(columns), partitionColumns: partitionBy, properties };
    const definition = newTable({ ...shape, id: randomUUID(), nowMs: lake.nowMs });
    await lake.table.commitActions(undefined, { operation: 'CREATE TABLE', ...definition });
    return lake;
  }

  /** The table as another process has it. */
  open() {
    return new DeltaTable({ store: this.store, logger: silentLogger, ...this.context });
  }

  /** Another process's table, in which `meanwhile` runs just before each of the first `times` commits. */
  pausedBeforeCommit(meanwhile: () => Promise<unknown>, times = 1) {
    const table = this.open();
    const commit = table.commit.bind(table);
    let left = times;
    table.commit = async (snapshot, change) => {
      if (left-- > 0) await meanwhile();
      return commit(snapshot, change);
    };
    return table;
  }

  async snapshot() {
    return (await this.table.load())!;
  }

  /** As any engine might, in the log's own actions. */
  async commit(change: LogChange) {
    return this.table.commitActions(await this.snapshot(), change);
  }

  /** As Weir does. */
  async apply(change: Change) {
    return this.table.commit(await this.snapshot(), change);
  }

  /** Uploads the rows, and returns the commit that has yet to be made. */
  async stage(rows: Value[][]) {
    const snapshot = await this.snapshot();
    const layout = fileLayout(snapshot.metadata);
    const encoder = new FileEncoder(layout, { compression: 'snappy', maxBufferedBytes: 2 ** 30 });
    const columns = layout.fields.map(({ type }, index) =>
      columnFromValues(
        type,
        rows.map((row) => row[index]!),
      ),
    );
    encoder.add({ fields: layout.fields, columns, length: rows.length });
    const generation = generationOf(snapshot);
    const uploaded = await uploadDataFiles(this.store, encoder.finish(), {
      batchId: `v${snapshot.version}`,
      partitionColumns: layout.partitionColumns,
      generation,
      nowMs: this.nowMs,
      retry: (request) => request(),
    });
    const adds = uploaded.map(({ generation: _, ...file }) => ({ ...file, dataChange: true }));
    const change = { operation: 'WRITE', adds: uploaded };
    return { adds, commit: () => this.table.commit(snapshot, change) };
  }

  async append(...rows: Value[][]) {
    const { adds, commit } = await this.stage(rows);
    await commit();
    return adds;
  }

  remove(files: AddFile[], nowMs = this.nowMs) {
    return this.commit({
      operation: 'DELETE',
      removes: files.map((file) => removeOf(file, { nowMs, dataChange: true })),
    });
  }

  async files() {
    return all((await this.snapshot()).liveFiles());
  }

  async rows(options: { version?: number; columns?: string[] } = {}) {
    const snapshot = await (options.version === undefined
      ? this.snapshot()
      : this.table.loadVersion(options.version));
    const rows: Value[][] = [];
    for await (const file of snapshot.liveFiles()) {
      for await (const { columns, length } of readFileRows(this.store, snapshot, file, options.columns)) {
        for (let row = 0; row < length; row++) rows.push(columns.map((column) => valueAt(column, row)));
      }
    }
    return rows;
  }

  /** The first column, sorted. */
  async ids(version?: number) {
    return (await this.rows({ version })).map(([id]) => Number(id)).sort((a, b) => a - b);
  }

  /** Everything outside the log. */
  async keys() {
    return (await all(this.store.list('')))
      .map(({ key }) => key)
      .filter((key) => !key.startsWith('_delta_log/'))
      .sort();
  }

  optimize(options: Partial<OptimizeOptions> = {}, table = this.open()) {
    return optimizeTable(table, { ...this.context, ...options });
  }

  /** With no retention unless one is given. */
  vacuum(options: Partial<VacuumOptions> = {}, table = this.open()) {
    return vacuumTable(table, { ...this.context, retainMs: 0, force: true, ...options });
  }
}
