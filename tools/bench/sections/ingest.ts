import type { Bench, Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Drain, drain, JOB_SETTINGS, START_UP_RECORDS } from '../drain.ts';
import { fillTopic, fullInput, type Input } from '../input.ts';
import { clickstream } from '../workloads/clickstream.ts';

const MIB = 2 ** 20;

const METRICS: readonly Metric<Drain>[] = [
  { label: 'Records per CPU second', decimals: 0, of: ({ records, cpuSeconds }) => records / cpuSeconds },
  { label: 'Records per second', decimals: 0, of: ({ records, wallSeconds }) => records / wallSeconds },
  { label: 'CPU seconds', decimals: 2, of: ({ cpuSeconds }) => cpuSeconds },
  { label: 'Peak memory, MiB', decimals: 0, of: ({ peakRssBytes }) => peakRssBytes / MIB },
  {
    label: 'Seconds to the first commit',
    decimals: 2,
    of: ({ firstCommitAtMs, startedAtMs }) => (firstCommitAtMs - startedAtMs) / 1000,
  },
  { label: 'Stored, MiB', decimals: 1, of: ({ storedBytes }) => storedBytes / MIB },
  { label: 'Commits', decimals: 0, of: ({ commits }) => commits },
];
const START_UP_METRICS = METRICS.filter(({ label }) => !/Records|Stored|Commits/.test(label));

/** Each peer drains a full topic into a new table. */
export const ingest: Section = {
  name: 'ingest',

  async run(bench) {
    for (const peer of bench.peers) console.log(`${peer.name}: ${await peer.versions(bench)}`);
    for (const workload of bench.workloads) {
      const input = await fullInput(bench, workload);
      const { records } = input;
      const samples = await race(bench, input);
      console.log(`
Ingest, ${workload.name}: ${formatNumber(records)} records of ${formatNumber(input.bytes / records)} bytes on average.
Kafka: ${bench.partitions} partitions, compression ${bench.kafkaCodec}. Table: ${JOB_SETTINGS.compression}, ${JOB_SETTINGS.batchBytes / MIB} MiB of input to a commit.
Rounds: ${roundsOf(bench)}; medians, with ranges. Every figure includes start-up. Every table was checked.

${compare(samples, METRICS)}`);
    }
  },
};

/** What each peer costs before it does any real work. */
export const startUp: Section = {
  name: 'start-up',

  async run(bench) {
    const samples = await race(bench, await fillTopic(bench, 'start-up', clickstream, START_UP_RECORDS));
    console.log(`
Start-up: a drain of ${START_UP_RECORDS} records. Rounds: ${roundsOf(bench)}; medians, with ranges.

${compare(samples, START_UP_METRICS)}`);
  },
};

function race(bench: Bench, input: Input): Promise<Map<string, Drain[]>> {
  const peers = bench.peers
    .filter((peer) => peer.runs?.(input.workload) ?? true)
    .map((peer) => ({ ...peer, maxRounds: peer.isJvm ? bench.jvmRounds : undefined }));
  return interleave(peers, bench.rounds, (peer, round) => {
    console.error(`Round ${round} of ${bench.rounds}: ${peer.name}`);
    return drain(bench, peer, input);
  });
}

function roundsOf({ rounds, jvmRounds = rounds }: Bench): string {
  return jvmRounds < rounds ? `${rounds}, and ${jvmRounds} for Spark and Connect` : String(rounds);
}
