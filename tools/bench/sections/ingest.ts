import { BUCKET } from '../../stack/index.ts';
import type { Bench, Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { checkTable, fillTopic, type Input } from '../input.ts';
import { measure, type Usage } from '../measure.ts';
import { PEERS } from '../peers/index.ts';
import type { IngestJob, Peer } from '../peers/peer.ts';
import { inspectTable, type StoredTable } from '../stored-table.ts';

const MIB = 2 ** 20;
const SETTINGS = { compression: 'snappy', batchBytes: 64 * MIB } as const;
/** So few that the run is nearly all start-up. */
const START_UP_RECORDS = 100;

type Drain = Usage & StoredTable & { readonly records: number };

interface Sample {
  readonly full: Drain;
  readonly startUp: Drain;
}

const METRICS: readonly Metric<Sample>[] = [
  { label: 'Records per CPU second', decimals: 0, of: ({ full }) => full.records / full.cpuSeconds },
  { label: 'Records per second', decimals: 0, of: ({ full }) => full.records / full.wallSeconds },
  { label: 'CPU seconds', decimals: 2, of: ({ full }) => full.cpuSeconds },
  { label: 'CPU seconds of start-up', decimals: 2, of: ({ startUp }) => startUp.cpuSeconds },
  { label: 'Peak memory, MiB', decimals: 0, of: ({ full }) => full.peakRssBytes / MIB },
  {
    label: 'Seconds to the first commit',
    decimals: 2,
    of: ({ full }) => (full.firstCommitAtMs - full.startedAtMs) / 1000,
  },
  { label: 'Stored, MiB', decimals: 1, of: ({ full }) => full.storedBytes / MIB },
  { label: 'Commits', decimals: 0, of: ({ full }) => full.commits },
];

/** Each peer drains a full topic into a new table. */
export const ingest: Section = {
  name: 'ingest',

  async run(bench) {
    for (const peer of PEERS) console.log(`${peer.name}: ${await peer.versions(bench)}`);
    for (const workload of bench.workloads) {
      console.error(`Producing ${formatNumber(bench.records)} ${workload.name} records`);
      const full = await fillTopic(bench, workload.name, workload, bench.records);
      const startUp = await fillTopic(bench, `${workload.name}-start-up`, workload, START_UP_RECORDS);
      const samples = await interleave(PEERS, bench.rounds, async (peer, round) => {
        console.error(`Round ${round} of ${bench.rounds}: ${peer.name}`);
        return {
          startUp: await drain(bench, peer, startUp, round),
          full: await drain(bench, peer, full, round),
        };
      });
      console.log(`
Ingest, ${workload.name}: ${formatNumber(full.records)} records of ${formatNumber(full.bytes / full.records)} bytes on average.
Kafka: ${bench.partitions} partitions, compression ${bench.kafkaCodec}. Table: ${SETTINGS.compression}, ${SETTINGS.batchBytes / MIB} MiB of input to a commit.
Rounds: ${bench.rounds}; medians, with ranges. Every figure includes start-up. delta-rs checked every table.

${compare(samples, METRICS)}`);
    }
  },
};

async function drain(bench: Bench, peer: Peer, input: Input, round: number): Promise<Drain> {
  const { topic, workload, records } = input;
  const name = `${peer.name.toLowerCase()}-${topic}-${round}`;
  const job: IngestJob = { name, topic, workload, location: `s3://${BUCKET}/${name}`, ...SETTINGS };
  const usage = await measure(bench, await peer.ingestCommand(bench, job));
  await checkTable(bench, job.location, input);
  return { ...usage, ...(await inspectTable(bench, job.location)), records };
}
