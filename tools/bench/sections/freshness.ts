import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '@weir/errors';
import { Child, createTopic, run, WEIR_SCRIPT, waitFor, withAdmin } from '../../stack/index.ts';
import { type Bench, programPath, type Section, s3Environment } from '../bench.ts';
import { formatNumber } from '../comparison.ts';
import { drain, newJob } from '../drain.ts';
import { fullInput, type Input } from '../input.ts';
import { weir, writeJobConfig } from '../peers/weir.ts';
import { clickstream } from '../workloads/clickstream.ts';

const SECONDS = 30;
/** More than a row group holds, so that repeating them does not make encoding cheaper. */
const DISTINCT_RECORDS = 200_000;
const TOPIC = 'freshness';

/** How long a record takes from its producer to a commit, at half of Weir's top rate. */
export const freshness: Section = {
  name: 'freshness',

  async run(bench) {
    const input = await fullInput(bench, clickstream);
    const topRate = input.records / (await drain(bench, weir, input)).wallSeconds;
    const job = newJob({ ...input, topic: TOPIC });
    await createTopic(bench.brokers, TOPIC, bench.partitions);
    const config = await writeJobConfig(bench, job, { flush: { interval: '1s' } });

    const service = new Child(process.execPath, [WEIR_SCRIPT, 'ingest', '-c', config, '--listen', 'off']);
    await service.waitForLine(/assigned/i, 60_000);
    const sent = await produceSteadily(bench, input, Math.round(topRate / 2));
    // A stop any sooner would bring the last flush forward.
    await waitFor('the last commit', async () => (await committedRecords(bench, job.name)) === sent.records);
    await service.stop('SIGTERM');

    const { stdout } = await run(bench.python, [programPath('commit_delays.py'), job.location], {
      env: s3Environment(bench),
    });
    const { rows, median, p99, longest } = JSON.parse(stdout);
    if (rows !== sent.records) {
      throw new WeirError('failed', 'wrong_table', `${job.location} has ${rows} of ${sent.records} records`);
    }
    console.log(`
Freshness with a 1 s flush: ${formatNumber(sent.records / sent.seconds)} records a second for ${SECONDS} s, against a top rate of ${formatNumber(topRate)}.
Seconds from produce to readable: median ${formatNumber(median, 2)}, p99 ${formatNumber(p99, 2)}, longest ${formatNumber(longest, 2)}.`);
  },
};

async function produceSteadily(
  bench: Bench,
  { workload }: Input,
  rate: number,
): Promise<{ records: number; seconds: number }> {
  const file = join(bench.folder, 'freshness.jsonl');
  await writeFile(file, Array.from(workload.generate(DISTINCT_RECORDS), ({ value }) => value).join('\n'));
  const args = [
    programPath('produce_steadily.py'),
    bench.brokers,
    TOPIC,
    file,
    String(rate),
    String(SECONDS),
  ];
  return JSON.parse((await run(bench.python, args)).stdout);
}

/** By the offsets that Weir copies to its consumer group after each commit. */
async function committedRecords(bench: Bench, pipeline: string): Promise<number> {
  const [topic] = await withAdmin(bench.brokers, (admin) =>
    admin.fetchOffsets({ groupId: `weir-${pipeline}`, topics: [TOPIC] }),
  );
  return topic!.partitions.reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0);
}
