import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WEIR_SCRIPT } from '../../stack/index.ts';
import type { Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Drain, drain } from '../drain.ts';
import { fillTopic } from '../input.ts';
import type { Peer } from '../peers/peer.ts';
import { weir, writeJobConfig } from '../peers/weir.ts';
import { clickstream } from '../workloads/clickstream.ts';

const METRICS: readonly Metric<Drain>[] = [
  { label: 'CPU µs a record', decimals: 2, of: ({ cpuSeconds, records }) => (1e6 * cpuSeconds) / records },
  { label: 'Peak memory, MiB', decimals: 0, of: ({ peakRssBytes }) => peakRssBytes / 2 ** 20 },
];

function weirWith(name: string, settings: object): Peer {
  return {
    ...weir,
    name,
    ingestCommand: async (bench, job) => [
      process.execPath,
      WEIR_SCRIPT,
      'ingest',
      '--until-caught-up',
      '-c',
      await writeJobConfig(bench, job, settings),
    ],
  };
}

/** What a transform and `drop` cost before they change anything. Each case must give the same table. */
export const reshape: Section = {
  name: 'reshape',

  async run(bench) {
    const transform = join(bench.folder, 'identity.mjs');
    await writeFile(transform, 'export default ({ value }) => value;\n');
    const input = await fillTopic(bench, 'reshape', clickstream, bench.records);
    const cases = [
      weirWith('Neither', {}),
      weirWith('Identity transform', { transform }),
      weirWith('Drop of an absent field', { drop: ['email'] }),
    ];
    const samples = await interleave(cases, bench.rounds, (peer) => drain(bench, peer, input));
    console.log(`
Reshaping ${formatNumber(bench.records)} clickstream records. Rounds: ${bench.rounds}; medians, with ranges.

${compare(samples, METRICS)}`);
  },
};
