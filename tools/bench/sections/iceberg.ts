import { parseColumnType } from '@weir/columns';
import { DeltaTable } from '@weir/delta';
import { icebergStatus, Publisher } from '@weir/mirror';
import { type Clock, type Random, silentLogger, systemClock, systemRandom, WeirError } from '@weir/runtime';
import { type ObjectStore, openStore } from '@weir/store';
import { BUCKET, WEIR_SCRIPT } from '../../stack/index.ts';
import { compareAges, type Meter } from '../aging.ts';
import type { Bench, Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Drain, drain } from '../drain.ts';
import { fullInput } from '../input.ts';
import type { Peer } from '../peers/peer.ts';
import { weir, writeJobConfig } from '../peers/weir.ts';
import { clickstream } from '../workloads/clickstream.ts';

const COLUMNS = 12;

const OUTSIDE: { clock: Clock; random: Random } = { clock: systemClock, random: systemRandom };

const RATE_METRICS: readonly Metric<Drain>[] = [
  { label: 'Records per second', decimals: 0, of: ({ records, wallSeconds }) => records / wallSeconds },
  { label: 'Records per CPU second', decimals: 0, of: ({ records, cpuSeconds }) => records / cpuSeconds },
];

/** What publishing Iceberg metadata costs as a table ages, and what it takes from ingestion. */
export const iceberg: Section = {
  name: 'iceberg',

  async run(bench) {
    await compareAges(bench, 'Publishing one commit of one file to Iceberg', (meter) =>
      agingView(bench, meter),
    );
    await compareRates(bench);
  },
};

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

/** Its commits name files that do not exist, so publishing one asks for its footer in vain. */
async function agingView(bench: Bench, meter: Meter): Promise<() => Promise<void>> {
  const id = systemRandom.uuid();
  const store = storeAt(bench, `s3://${BUCKET}/iceberg-${id}`);
  const table = tableOn(store);
  const publisher = new Publisher(tableOn(meter.counting(store)), OUTSIDE);
  const fields = Array.from({ length: COLUMNS }, (_, index) => ({
    name: `c${index}`,
    type: parseColumnType('long'),
    nullable: true,
  }));
  const shape = { id, fields, partitionColumns: [], properties: {}, nowMs: systemClock.nowMs() };
  await table.commit(table.format.draft(shape), { operation: 'CREATE TABLE' });
  const below = (limit: number): object =>
    Object.fromEntries(
      fields.map(({ name }) => [name, Math.floor(limit * (1 - systemRandom.fraction() / 2))]),
    );
  return async () => {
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
    const { snapshot } = await table.commit((await table.load())!, { operation: 'WRITE', adds: [add] });
    await table.idle();
    await meter.time(() => publisher.publish(snapshot));
  };
}
