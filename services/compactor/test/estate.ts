/** A pipeline's tables in memory, with a clock that moves only when told to. */
import { parseConfig } from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { CREATED_ENTRY, DEAD_LETTER_FOLDER, offsetEntry, partitionEntry } from '@weir/ledger';
import { tablesOf } from '@weir/maintenance';
import { silentLogger } from '@weir/runtime';
import { newTable } from '../../../libs/delta/src/schema/redefine.ts';
import { fieldsOf, Lake } from '../../../libs/maintenance/test/lake.ts';
import { compactOnce } from '../src/compactor.ts';

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const NO_RETENTION = { 'delta.deletedFileRetentionDuration': 'interval 0 seconds' };

/** The clock starts at midnight on 1 March; this is that date, as a column holds it. */
export const MARCH_1 = Date.UTC(2026, 2, 1) / 86_400_000;

export class Estate {
  readonly logs: string[] = [];
  readonly logger = {
    ...silentLogger,
    warn: (message: string) => this.logs.push(message),
    error: (message: string) => this.logs.push(message),
    child: () => this.logger,
  };

  constructor(readonly lake: Lake) {}

  static async create({
    isOurs = true,
    columns = { id: 'int', day: 'date' },
    partitionBy = ['day'],
    properties = {},
  } = {}) {
    const estate = new Estate(await Lake.create({ columns, partitionBy, properties }));
    if (isOurs) await estate.setTxns({ [CREATED_ENTRY]: 1 });
    return estate;
  }

  get env() {
    const { store, context } = this.lake;
    const openTable = (location: string, access: object) => {
      const folder = location.slice(store.location.length + 1);
      return new DeltaTable({
        store: folder ? store.child(folder) : store,
        logger: silentLogger,
        ...context,
        ...access,
      });
    };
    return { ...context, logger: this.logger, openTable };
  }

  tables(...pipelines: { table?: object; [setting: string]: unknown }[]) {
    const complete = (pipelines.length > 0 ? pipelines : [{}]).map((settings, index) => ({
      name: `p${index}`,
      ...settings,
      table: { location: this.lake.store.location, ...settings.table },
    }));
    return tablesOf(parseConfig(JSON.stringify({ pipelines: complete })).pipelines);
  }

  async pass(settings = {}, options = {}) {
    return (await compactOnce(this.tables(settings), this.env, options))[0]!;
  }

  setTxns(txns: Record<string, number>, lake = this.lake) {
    const entries = Object.entries(txns).map(([appId, value]) => [appId, BigInt(value)] as const);
    return lake.commit({ operation: 'WRITE', txns: new Map(entries) });
  }

  /** As an ingester does when a Kafka partition has caught up; by default, now. */
  completeThrough(timeMs = this.lake.nowMs, pipeline = 'p0') {
    const partition = { topic: 'events', partition: 0 };
    return this.setTxns({
      [offsetEntry(pipeline, partition)]: 0,
      [partitionEntry(pipeline, partition, 'time')]: timeMs,
    });
  }

  /** One file for each id. */
  async fill(partition: number | string | null, ...ids: number[]) {
    const adds = [];
    for (const id of ids) adds.push(...(await this.lake.append([id, partition])));
    return adds;
  }

  async filesByPartition() {
    const counts: Record<string, number> = {};
    for (const { partitionValues } of await this.lake.files()) {
      const key = Object.values(partitionValues).map(String).join();
      counts[key] = (counts[key] ?? 0) + 1;
    }
    return counts;
  }

  async markers() {
    return (await this.lake.keys()).filter((key) => key.endsWith('_SUCCESS'));
  }

  async createDeadLetters() {
    const deadLetters = new Lake(this.lake.store.child(DEAD_LETTER_FOLDER));
    Object.defineProperty(deadLetters, 'nowMs', { get: () => this.lake.nowMs });
    const shape = { fields: fieldsOf({ id: 'int' }), partitionColumns: [], properties: {} };
    const definition = newTable({ ...shape, id: 'dead-letters', nowMs: this.lake.nowMs });
    await deadLetters.table.commitActions(undefined, {
      operation: 'WRITE',
      ...definition,
      txns: new Map([[CREATED_ENTRY, 1n]]),
    });
    return deadLetters;
  }
}
