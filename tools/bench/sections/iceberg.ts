import { type Field, parseColumnType } from '@weir/columns';
import { DeltaTable } from '@weir/delta';
import { icebergStatus, Publisher } from '@weir/mirror';
import { type Clock, type Random, silentLogger, systemClock, systemRandom, WeirError } from '@weir/runtime';
import { type ObjectStore, openStore } from '@weir/store';
import type { Snapshot } from '@weir/table';
import { BUCKET, WEIR_SCRIPT } from '../../stack/index.ts';
import type { Bench, Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Drain, drain } from '../drain.ts';
import { fullInput } from '../input.ts';
import type { Peer } from '../peers/peer.ts';
import { weir, writeJobConfig } from '../peers/weir.ts';
import { clickstream } from '../workloads/clickstream.ts';

const YOUNG_COMMITS = 20;
const OLD_COMMITS = 2000;
/** Fewer records than this shorten the old table's life in proportion. */
const FULL_SIZE_RECORDS = 1_000_000;
/** A sample is the mean of this many commits, so that it has its share of manifest merges. */
const WINDOW = 16;
const COLUMNS = 12;

const OUTSIDE: { clock: Clock; random: Random } = { clock: systemClock, random: systemRandom };

interface Cost {
  wallMs: number;
  cpuMs: number;
  requests: number;
  bytes: number;
}

const COST_METRICS: readonly Metric<Cost>[] = [
  { label: 'Milliseconds', decimals: 1, of: ({ wallMs }) => wallMs / WINDOW },
  { label: 'CPU milliseconds', decimals: 1, of: ({ cpuMs }) => cpuMs / WINDOW },
  { label: 'Requests', decimals: 1, of: ({ requests }) => requests / WINDOW },
  { label: 'KiB read and written', decimals: 1, of: ({ bytes }) => bytes / 1024 / WINDOW },
];

const RATE_METRICS: readonly Metric<Drain>[] = [
  { label: 'Records per second', decimals: 0, of: ({ records, wallSeconds }) => records / wallSeconds },
  { label: 'Records per CPU second', decimals: 0, of: ({ records, cpuSeconds }) => records / cpuSeconds },
];

/** What publishing Iceberg metadata costs as a table ages, and what it takes from ingestion. */
export const iceberg: Section = {
  name: 'iceberg',

  async run(bench) {
    await compareAges(bench);
    await compareRates(bench);
  },
};

async function compareAges(bench: Bench): Promise<void> {
  const commits = Math.max(
    2 * YOUNG_COMMITS,
    Math.round(OLD_COMMITS * Math.min(1, bench.records / FULL_SIZE_RECORDS)),
  );
  console.error(`Publishing ${formatNumber(commits)} commits`);
  const old = await AgingTable.aged(bench, commits);
  const ages = [
    { name: `Commit ${formatNumber(commits)}`, table: async () => old },
    { name: `Commit ${YOUNG_COMMITS}`, table: () => AgingTable.aged(bench, YOUNG_COMMITS) },
  ];
  const samples = await interleave(ages, bench.rounds, async ({ table }) => (await table()).grow(WINDOW));
  console.log(`
Publishing one commit of one file to Iceberg, on MinIO. A sample is the mean of ${WINDOW} commits around that age.
Rounds: ${bench.rounds}; medians, with ranges.

${compare(samples, COST_METRICS)}`);
}

async function compareRates(bench: Bench): Promise<void> {
  const input = await fullInput(bench, clickstream);
  const publishing: Peer = {
    ...weir,
    name: 'With Iceberg',
    async ingestCommand(_, job) {
      const config = await writeJobConfig(bench, job, { iceberg: true });
      return [process.execPath, WEIR_SCRIPT, 'ingest', '--until-caught-up', '-c', config];
    },
    async checkMore(_, { location }) {
      const table = tableOn(storeAt(bench, location));
      const { lagVersions } = await icebergStatus(table, (await table.load())!, OUTSIDE);
      if (lagVersions !== 0)
        throw new WeirError('failed', 'wrong_table', `${location} was not published to its end`);
    },
  };
  const peers = [publishing, { ...weir, name: 'Without' }];
  const samples = await interleave(peers, bench.rounds, (peer) => drain(bench, peer, input));
  console.log(`
Ingest of ${formatNumber(input.records)} records, with the last publication. Rounds: ${bench.rounds}; medians, with ranges.

${compare(samples, RATE_METRICS)}`);
}

function storeAt(bench: Bench, location: string): ObjectStore {
  return openStore(location, { s3: { endpoint: bench.s3Endpoint } });
}

function tableOn(store: ObjectStore): DeltaTable {
  const retry = { retries: 5, minWaitMs: 50, maxWaitMs: 1000 };
  return new DeltaTable({
    ...OUTSIDE,
    store,
    retry,
    logger: silentLogger,
    iceberg: { catalog: undefined, table: undefined },
  });
}

/** Its commits name files that do not exist: publishing an append reads only the log. */
class AgingTable {
  private readonly table: DeltaTable;
  private readonly publisher: Publisher;
  private readonly fields: readonly Field[] = Array.from({ length: COLUMNS }, (_, index) => ({
    name: `c${index}`,
    type: parseColumnType('long'),
    nullable: true,
  }));
  private cost: Cost = { wallMs: 0, cpuMs: 0, requests: 0, bytes: 0 };

  private constructor(store: ObjectStore) {
    this.table = tableOn(store);
    this.publisher = new Publisher(tableOn(this.counting(store)), OUTSIDE);
  }

  /** Half a window short of that many commits, each of them published. */
  static async aged(bench: Bench, commits: number): Promise<AgingTable> {
    const id = systemRandom.uuid();
    const aging = new AgingTable(storeAt(bench, `s3://${BUCKET}/iceberg-${id}`));
    const shape = {
      id,
      fields: aging.fields,
      partitionColumns: [],
      properties: {},
      nowMs: systemClock.nowMs(),
    };
    await aging.table.commit(aging.table.format.draft(shape), { operation: 'CREATE TABLE' });
    await aging.grow(commits - WINDOW / 2);
    return aging;
  }

  /** Returns what publishing those commits cost in all. */
  async grow(commits: number): Promise<Cost> {
    this.cost = { wallMs: 0, cpuMs: 0, requests: 0, bytes: 0 };
    for (let count = 0; count < commits; count++) {
      const snapshot = await this.append();
      const [startedMs, usage] = [performance.now(), process.cpuUsage()];
      await this.publisher.publish(snapshot);
      const { user, system } = process.cpuUsage(usage);
      this.cost.wallMs += performance.now() - startedMs;
      this.cost.cpuMs += (user + system) / 1000;
    }
    return this.cost;
  }

  private async append(): Promise<Snapshot> {
    const below = (limit: number): object =>
      Object.fromEntries(
        this.fields.map(({ name }) => [name, Math.floor(limit * (1 - systemRandom.fraction() / 2))]),
      );
    const add = {
      path: `part-${systemRandom.uuid()}.parquet`,
      partitionValues: {},
      size: 1 << 20,
      modificationTime: systemClock.nowMs(),
      stats: JSON.stringify({
        numRecords: 10_000,
        minValues: below(1e9),
        maxValues: below(1e12),
        nullCount: below(99),
      }),
    };
    const { snapshot } = await this.table.commit((await this.table.load())!, {
      operation: 'WRITE',
      adds: [add],
    });
    await this.table.idle();
    return snapshot;
  }

  private counting(store: ObjectStore): ObjectStore {
    const counted = (method: 'get' | 'head' | 'put' | 'create'): [string, unknown] => [
      method,
      async (...args: unknown[]): Promise<unknown> => {
        const result: unknown = await Reflect.apply(store[method], store, args);
        this.cost.requests++;
        for (const each of [result, args[1]]) if (each instanceof Uint8Array) this.cost.bytes += each.length;
        return result;
      },
    ];
    return Object.assign(
      Object.create(store),
      Object.fromEntries((['get', 'head', 'put', 'create'] as const).map(counted)),
    );
  }
}
