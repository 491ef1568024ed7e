/** Iceberg as the table itself: appends, ten mergers, and commits as a table ages. */
import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { columnFromValues } from '@weir/columns';
import { IcebergTable, openInCatalog } from '@weir/iceberg';
import { CREATED_ENTRY, FORMAT_VERSION } from '@weir/ledger';
import { FileEncoder } from '@weir/parquet';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { type ObjectStore, openStore } from '@weir/store';
import type { Table } from '@weir/table';
import {
  icebergSparkSettings,
  installIcebergCatalog,
  installIcebergSpark,
  startIcebergCatalog,
} from '../../stack/iceberg.ts';
import { BUCKET, run, sparkFlags, WEIR_SCRIPT } from '../../stack/index.ts';
import { compareAges, type Meter } from '../aging.ts';
import { type Bench, programPath, type Section, s3Environment } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Drain, drain } from '../drain.ts';
import { fullInput } from '../input.ts';
import { connect } from '../peers/connect.ts';
import { javaCommand } from '../peers/java.ts';
import type { Peer } from '../peers/peer.ts';
import { weir, writeJobConfig } from '../peers/weir.ts';
import { clickstream } from '../workloads/clickstream.ts';
import { assertTotals, LAYOUTS, type Layout, mergeInput, output, weirLoad } from './loads.ts';

const COLUMNS = 12;
const OUTSIDE = {
  clock: systemClock,
  random: systemRandom,
  logger: silentLogger,
  retry: { retries: 5, minWaitMs: 50, maxWaitMs: 1000 },
};

const APPEND_METRICS: readonly Metric<Drain>[] = [
  { label: 'CPU seconds', decimals: 2, of: ({ cpuSeconds }) => cpuSeconds },
  { label: 'Records per CPU second', decimals: 0, of: ({ records, cpuSeconds }) => records / cpuSeconds },
  { label: 'Records per second', decimals: 0, of: ({ records, wallSeconds }) => records / wallSeconds },
];

export const icebergAppends: Section = {
  name: 'iceberg-appends',

  run: (bench) =>
    withCatalog(bench, async (uri) => {
      const input = await fullInput(bench, clickstream);
      const native: Peer = {
        ...weir,
        name: 'Iceberg',
        tableFormat: 'iceberg',
        async ingestCommand(_, job) {
          const config = await writeJobConfig(
            bench,
            job,
            {},
            { format: 'iceberg', name: newName(), catalog: { uri } },
          );
          return [process.execPath, WEIR_SCRIPT, 'ingest', '--until-caught-up', '-c', config];
        },
      };
      const rivals = bench.peers.includes(connect) ? [{ ...connect, maxRounds: bench.jvmRounds ?? 1 }] : [];
      const samples = await interleave(
        [native, { ...weir, name: 'Delta' }, ...rivals],
        bench.rounds,
        (peer) => drain(bench, peer, input),
      );
      console.log(`
Appends of ${formatNumber(input.records)} records: Weir into Iceberg's reference catalog, Weir into Delta, and Kafka Connect's Iceberg sink.
Rounds: ${bench.rounds}, and ${bench.jvmRounds ?? 1} for Connect; medians, with ranges. Every table was checked.

${compare(samples, APPEND_METRICS)}`);
    }),
};

export const icebergCommits: Section = {
  name: 'iceberg-commits',

  async run(bench) {
    const storeAt = (meter: Meter, location: string): ObjectStore =>
      meter.counting(openStore(location, { s3: { endpoint: bench.s3Endpoint } }));
    await compareAges(bench, 'Committing one file to an Iceberg table with no catalog', (meter) =>
      appending(
        meter,
        new IcebergTable({ ...OUTSIDE, store: storeAt(meter, `s3://${BUCKET}/${newName()}`) }),
      ),
    );
    await withCatalog(bench, (uri) =>
      compareAges(
        bench,
        "The same in Iceberg's reference catalog, whose two requests and own writes are not counted",
        (meter) => {
          const name = newName();
          const place = { config: { uri }, name, location: name, url: undefined };
          return appending(
            meter,
            openInCatalog({ ...OUTSIDE, ...place, openStore: (location) => storeAt(meter, location) }),
          );
        },
      ),
    );
  },
};

/** Its commits name files that do not exist: a commit reads none. */
async function appending(meter: Meter, table: Table): Promise<() => Promise<void>> {
  const fields = Array.from({ length: COLUMNS }, (_, index) => ({
    name: `c${index}`,
    type: { kind: 'long' } as const,
    nullable: true,
  }));
  const draft = table.format.draft({
    id: systemRandom.uuid(),
    fields,
    partitionColumns: [],
    properties: {},
    nowMs: systemClock.nowMs(),
  });
  await table.commit(draft, { operation: 'CREATE TABLE', txns: new Map([[CREATED_ENTRY, FORMAT_VERSION]]) });
  const { layout } = draft;
  const anyLong = (): bigint => BigInt(Math.floor(1e12 * systemRandom.fraction()));
  return async () => {
    const encoder = new FileEncoder(layout, { compression: 'snappy', maxBufferedBytes: Infinity });
    encoder.add({
      fields: layout.fields,
      columns: fields.map(({ type }) => columnFromValues(type, [anyLong(), anyLong()])),
      length: 2,
    });
    const add = {
      path: `part-${systemRandom.uuid()}.parquet`,
      partitionValues: {},
      size: 1 << 20,
      modificationTime: systemClock.nowMs(),
      stats: encoder.finish()[0]!.stats,
    };
    const base = (await table.load())!;
    await meter.time(() => table.commit(base, { operation: 'WRITE', adds: [add] }));
  };
}

interface Merges {
  readonly seconds: number;
  /** Merges that failed, and that their caller had to run again. */
  readonly failures: number;
}

interface Merger {
  readonly name: string;
  readonly maxRounds?: number;
  /** Of Spark's table. Undefined for Weir. */
  readonly properties?: Readonly<Record<string, string>>;
}

/** What Spark's users set to get concurrent merges through. */
const TUNED = {
  'write.merge.mode': 'merge-on-read',
  'write.merge.isolation-level': 'snapshot',
  'commit.retry.num-retries': '20',
};

export const icebergMergers: Section = {
  name: 'iceberg-mergers',

  run: (bench) =>
    withCatalog(bench, async (uri) => {
      for (const layout of LAYOUTS.filter(({ scale }) => scale === LAYOUTS[0]!.scale))
        await raceMergers(bench, uri, layout);
    }),
};

async function raceMergers(bench: Bench, uri: string, layout: Layout): Promise<void> {
  const { rowsEach, rows, base, files, expected } = await mergeInput(bench, layout);
  const { partitionBy } = layout;
  const maxRounds = bench.jvmRounds ?? 1;
  const sparks = [
    { name: 'Spark', maxRounds, properties: {} },
    { name: 'Spark, tuned', maxRounds, properties: TUNED },
  ];
  const mergers: Merger[] = [
    { name: 'Weir' },
    ...(bench.peers.some(({ name }) => name === 'Spark') ? sparks : []),
  ];

  const byWeir = async (table: object): Promise<Merges> => {
    const load = await weirLoad(
      bench,
      { ...table, format: 'iceberg', catalog: { uri } },
      { mode: 'upsert', key: [...partitionBy, 'id'] },
    );
    await output(bench, [...load, base]);
    const startedMs = performance.now();
    await Promise.all(files.map((file) => output(bench, [...load, file])));
    return { seconds: (performance.now() - startedMs) / 1000, failures: 0 };
  };
  const bySpark = async (table: object): Promise<Merges> => {
    const flags = sparkFlags({
      ...icebergSparkSettings(bench.folder, uri, bench.s3Endpoint),
      'spark.local.dir': bench.folder,
      'spark.sql.warehouse.dir': join(bench.folder, 'warehouse'),
      'spark.log.level': 'OFF',
    });
    const job = { program: 'SparkMerges', flags, jobName: 'merges', settings: { ...table, base, files } };
    return output(bench, await javaCommand(bench, await installIcebergSpark(), job));
  };
  const samples = await interleave(mergers, bench.rounds, async ({ name: merger, properties }, round) => {
    console.error(`Round ${round} of ${bench.rounds}, ${layout.title}: ${merger}`);
    const name = newName();
    const table = { name, location: `s3://${BUCKET}/${name}`, partitionBy };
    const sample = await (properties ? bySpark({ ...table, properties }) : byWeir(table));
    const copy = join(bench.folder, name);
    await run(bench.python, [programPath('iceberg_to_delta.py'), table.location, copy], {
      env: s3Environment(bench),
    });
    await assertTotals(bench, copy, expected);
    return sample;
  });
  const failures = [...samples].map(
    ([name, runs]) => `${name} ${runs.map((each) => each.failures).join(', ')}`,
  );
  console.log(`
Ten upserts at once, into ${layout.title} of an Iceberg table: ${formatNumber(rowsEach)} rows each, into ${formatNumber(rows)}.
Weir is ten processes, with their start-up. Spark is ten threads of one session, after its start-up and a first merge.
Tuned: ${Object.entries(TUNED)
    .map((each) => each.join('='))
    .join(', ')}. PyIceberg read every table.

${compare(samples, [{ label: 'Seconds until all have ended', decimals: 2, of: ({ seconds }) => seconds }])}

Merges that failed and were run again: ${failures.join('; ')}.`);
}

function newName(): string {
  return `bench.t${systemRandom.uuid().replaceAll('-', '')}`;
}

async function withCatalog(bench: Bench, work: (uri: string) => Promise<void>): Promise<void> {
  const s3 = { warehouse: `s3://${BUCKET}/warehouse`, endpoint: bench.s3Endpoint };
  const catalog = await startIcebergCatalog(
    await installIcebergCatalog(),
    await mkdtemp(join(bench.folder, 'catalog-')),
    s3,
  );
  await work(catalog.url).finally(catalog.stop);
}
