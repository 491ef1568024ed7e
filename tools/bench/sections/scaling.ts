import type { Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Drain, drain, START_UP_RECORDS } from '../drain.ts';
import { fillTopic } from '../input.ts';
import { weir } from '../peers/weir.ts';
import { clickstream } from '../workloads/clickstream.ts';

/** Keeps the tenfold topic to twice the usual size. */
const FEWER_BY = 5;

type Sample = Drain & { readonly startUpSeconds: number };

const METRICS: readonly Metric<Sample>[] = [
  { label: 'CPU µs a record', decimals: 2, of: ({ cpuSeconds, records }) => (1e6 * cpuSeconds) / records },
  {
    label: 'The same, less start-up',
    decimals: 2,
    of: ({ cpuSeconds, startUpSeconds, records }) => (1e6 * (cpuSeconds - startUpSeconds)) / records,
  },
  { label: 'Peak memory, MiB', decimals: 0, of: ({ peakRssBytes }) => peakRssBytes / 2 ** 20 },
];

/** Weir alone, as the records and the Kafka partitions grow tenfold. */
export const scaling: Section = {
  name: 'scaling',

  async run(bench) {
    const { partitions } = bench;
    const records = Math.ceil(bench.records / FEWER_BY);
    const tiny = await fillTopic(bench, 'scaling-start-up', clickstream, START_UP_RECORDS);
    const wide = { ...bench, partitions: 10 * partitions };
    const cases = [
      { name: 'Base', input: await fillTopic(bench, 'scaling-base', clickstream, records) },
      { name: '10× records', input: await fillTopic(bench, 'more-records', clickstream, 10 * records) },
      { name: '10× partitions', input: await fillTopic(wide, 'more-partitions', clickstream, records) },
    ];
    const samples = await interleave(cases, bench.rounds, async ({ input }) => ({
      startUpSeconds: (await drain(bench, weir, tiny)).cpuSeconds,
      ...(await drain(bench, weir, input)),
    }));
    console.log(`
Scaling from ${formatNumber(records)} clickstream records in ${partitions} Kafka partitions. Rounds: ${bench.rounds}; medians, with ranges.

${compare(samples, METRICS)}`);
  },
};
