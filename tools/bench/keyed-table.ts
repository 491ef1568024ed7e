/** A keyed table on MinIO, with an ingester's merges and the compactor's passes, on a clock that skips the waits. */
import { hash } from 'node:crypto';
import { columnFromValues, type Field } from '@weir/columns';
import { parseConfig } from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { tablesOf } from '@weir/maintenance';
import { CHANGE, findColumn, KeyCache, Merge, type MergeContext, readMergeState } from '@weir/merge';
import { type Clock, silentLogger, systemClock, systemRandom, WeirError } from '@weir/runtime';
import { type ObjectStore, openStore } from '@weir/store';
import { type DataFile, FileSink, generationOf, RowEdit, type Table, Z_ORDER_TAG } from '@weir/table';
import { TIER_TAG } from '../../libs/table/src/data-file.ts';
import { TableKeeper } from '../../services/compactor/src/table-keeper.ts';
import { planMemory } from '../../services/ingester/src/memory-budget.ts';
import { BUCKET, run } from '../stack/index.ts';
import { Meter } from './aging.ts';
import { type Bench, programPath, s3Environment } from './bench.ts';

/** The defaults: `flush.interval`, `compaction.every` in batches, and `memoryLimit`. */
const FLUSH_MS = 10_000;
const BATCHES_PER_PASS = 30;
const MEMORY_LIMIT_BYTES = 2 ** 30;
const RETRY = { retries: 5, minWaitMs: 50, maxWaitMs: 1000 };
/** Files that have been merged this often wait for nine more of their kind. */
const FIRST_TIER = 4;

/** A sequence number, or its MD5 in hex, which has as little order as a UUID. */
export type KeyType = 'long' | 'string';

/** Rows are known by their numbers, from zero on. */
export class KeyedTable {
  readonly location: string = `s3://${BUCKET}/keyed-${systemRandom.uuid()}`;
  /** Has the merges and their checkpoints. The compactor is another process's cost. */
  readonly meter: Meter = new Meter();
  rows = 0;
  batches = 0;
  private readonly versions: Map<number, number> = new Map();
  private readonly clock: Clock;
  private readonly table: Table;
  private readonly context: MergeContext;
  private readonly keeper: TableKeeper;

  constructor(
    private readonly bench: Bench,
    private readonly keyType: KeyType,
  ) {
    const { location } = this;
    const startMs = systemClock.nowMs();
    this.clock = { sleep: systemClock.sleep, nowMs: () => startMs + this.batches * FLUSH_MS };
    const outside = { clock: this.clock, random: systemRandom, logger: silentLogger };
    const open = (store: ObjectStore): Table => new DeltaTable({ ...outside, retry: RETRY, store });
    const write = { mode: 'upsert', key: ['id'], orderBy: ['version'] };
    const { pipelines } = parseConfig(
      JSON.stringify({ pipelines: [{ name: 'keyed', table: { location }, write, vacuum: false }] }),
    );
    this.table = open(this.meter.counting(this.storeAt(location)));
    this.context = {
      ...outside,
      store: this.table.store,
      retry: this.table.retry,
      compression: 'snappy',
      cache: new KeyCache(planMemory(MEMORY_LIMIT_BYTES, 1, pipelines).keyCacheBytes),
      rememberDeletesForMs: pipelines[0]!.write.rememberDeletesForMs,
    };
    const openTable = (at: string): Table => open(this.storeAt(at));
    this.keeper = new TableKeeper(tablesOf(pipelines)[0]!, { ...outside, openTable });
  }

  async create(rows: number): Promise<void> {
    const nowMs = this.clock.nowMs();
    const fields = Object.entries({ id: this.keyType, version: 'long', amount: 'long' } as const).map(
      ([name, kind]): Field => ({ name, type: { kind }, nullable: true }),
    );
    const shape = { fields, partitionColumns: [], properties: {}, prefersDeletionVectors: true };
    const files = await this.ask<Pick<DataFile, 'path' | 'size' | 'stats'>[]>('make', this.keyType, rows);
    const tags = { [Z_ORDER_TAG]: '["id"]', [TIER_TAG]: String(FIRST_TIER) };
    await this.table.commit(this.table.format.draft({ ...shape, id: systemRandom.uuid(), nowMs }), {
      operation: 'WRITE',
      adds: files.map((file) => ({ ...file, partitionValues: {}, modificationTime: nowMs, tags })),
    });
    this.rows = rows;
  }

  /** One batch: these rows get a new version, and so many are added. */
  async upsert(updated: ReadonlySet<number>, added: number): Promise<void> {
    const numbers = [...updated, ...Array.from({ length: added }, () => this.rows++)];
    this.batches++;
    for (const number of numbers) this.versions.set(number, this.batches);
    const values = [
      numbers.map((number) => (this.keyType === 'long' ? BigInt(number) : hash('md5', String(number)))),
      numbers.map(() => BigInt(this.batches)),
      numbers.map(BigInt),
    ];
    await this.meter.time(() => this.merge(values));
    if (this.batches % BATCHES_PER_PASS > 0) return;
    const [error] = (await this.keeper.pass()).errors;
    if (error) throw error;
  }

  async logBytes(): Promise<number> {
    let sum = 0;
    for await (const { sizeBytes } of this.storeAt(this.location).list('_delta_log/')) sum += sizeBytes;
    return sum;
  }

  /** By delta-rs. A lost, repeated or outdated row changes one of the sums. */
  async check(): Promise<void> {
    const sumBelow = (end: number): number => (end * (end - 1)) / 2;
    const expected = [
      this.rows,
      [...this.versions.values()].reduce((sum, version) => sum + version, 0),
      Math.floor(this.rows / 1000) * sumBelow(1000) + sumBelow(this.rows % 1000),
    ];
    const found = await this.ask<number[]>('digest');
    if (String(found) === String(expected)) return;
    throw new WeirError('failed', 'wrong_table', `${this.location} sums to ${found}, not ${expected}`);
  }

  private async merge(values: readonly (readonly (bigint | string)[])[]): Promise<void> {
    const { table, context } = this;
    const snapshot = (await table.load())!;
    const { fields } = snapshot;
    const { length } = values[0]!;
    const columns = fields.map(({ type }, index) => columnFromValues(type, values[index]!));
    const sink = new FileSink(new RowEdit(context, snapshot, generationOf(snapshot)));
    await sink.add({ fields, columns, length });
    const [key, orderBy] = [[findColumn(fields, 'id')!], [findColumn(fields, 'version')!]];
    const merge = new Merge(context, snapshot, [
      {
        rules: { mode: 'upsert', key, orderBy, position: [] },
        keys: [columns[0]!],
        ranks: [columns[1]!],
        kinds: new Uint8Array(length).fill(CHANGE.put),
        keeps: new Map(),
      },
    ]);
    const state = await readMergeState(context, snapshot);
    const { change } = await merge.plan(snapshot, [await sink.finish()], state);
    await table.commit(snapshot, { operation: 'MERGE', ...change });
    await table.idle();
  }

  private storeAt(location: string): ObjectStore {
    return openStore(location, { s3: { endpoint: this.bench.s3Endpoint } });
  }

  private async ask<T>(action: string, ...args: readonly unknown[]): Promise<T> {
    const command = [programPath('keyed_table.py'), action, JSON.stringify([this.location, ...args])];
    return JSON.parse((await run(this.bench.python, command, { env: s3Environment(this.bench) })).stdout);
  }
}
