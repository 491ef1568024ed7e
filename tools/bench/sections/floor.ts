import { join } from 'node:path';
import { build } from 'esbuild';
import { CACHE, run } from '../../stack/index.ts';
import { type Bench, programPath, type Section } from '../bench.ts';
import { compare, formatNumber, interleave } from '../comparison.ts';
import { drain } from '../drain.ts';
import { fullInput, type Input } from '../input.ts';
import { weir } from '../peers/weir.ts';
import { clickstream } from '../workloads/clickstream.ts';
import { typeName } from '../workloads/workload.ts';

/** In the repository, from where it finds node_modules. */
const BUNDLE = join(CACHE, 'floor.mjs');

/** Weir's whole cost beside that of only fetching and only encoding. */
export const floor: Section = {
  name: 'floor',

  async run(bench) {
    const entryPoints = [programPath('floor.ts')];
    await build({
      entryPoints,
      outfile: BUNDLE,
      bundle: true,
      format: 'esm',
      platform: 'node',
      packages: 'external',
    });
    const input = await fullInput(bench, clickstream);
    const contenders = [
      { name: 'Weir', cpuSeconds: async (): Promise<number> => (await drain(bench, weir, input)).cpuSeconds },
      { name: 'Floor', cpuSeconds: (): Promise<number> => floorSeconds(bench, input) },
    ];
    const samples = await interleave(contenders, bench.rounds, (contender) => contender.cpuSeconds());
    console.log(`
The floor: ${formatNumber(input.records)} clickstream records. Rounds: ${bench.rounds}; medians, with ranges.
Weir's figure includes start-up; the floor's does not.

${compare(samples, [{ label: 'CPU seconds', decimals: 2, of: (seconds) => seconds }])}`);
  },
};

async function floorSeconds(bench: Bench, { topic, workload, records }: Input): Promise<number> {
  const args = [BUNDLE, bench.brokers, topic, typeName(workload.columns), String(records)];
  const { fetchSeconds, encodeSeconds } = JSON.parse((await run(process.execPath, args)).stdout);
  console.error(
    `Fetching took ${formatNumber(fetchSeconds, 2)} CPU seconds, and encoding ${formatNumber(encodeSeconds, 2)}`,
  );
  return fetchSeconds + encodeSeconds;
}
