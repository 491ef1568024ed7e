import { WeirError } from '@weir/runtime';
import { Child, createTopic, run, WEIR_SCRIPT, waitFor, withAdmin } from '../../stack/index.ts';
import { type Bench, programPath, type Section, s3Environment } from '../bench.ts';
import { formatNumber } from '../comparison.ts';
import { drain, newJob } from '../drain.ts';
import { fullInput, type Input } from '../input.ts';
import type { IngestJob } from '../peers/peer.ts';
import { weir, writeJobConfig } from '../peers/weir.ts';
import { produceSteadily } from '../steady-producer.ts';
import { clickstream } from '../workloads/clickstream.ts';

const SECONDS = 30;
/** The worker starts, and the code of Weir, the producer and the broker is compiled. */
const WARM_UP_SECONDS = 10;
/** More than a row group holds, so that repeating them does not make encoding cheaper. */
const DISTINCT_RECORDS = 200_000;
const RATE_DIVISORS = [2, 4, 8];

interface Delays {
  readonly median: number;
  readonly p99: number;
  readonly longest: number;
}

/** How long a record takes from its producer to a commit, at shares of Weir's top rate. */
export const freshness: Section = {
  name: 'freshness',

  async run(bench) {
    const input = await fullInput(bench, clickstream);
    const topRate = input.records / (await drain(bench, weir, input)).wallSeconds;
    console.log(`
Freshness with a 1 s flush, in seconds from produce to readable, against a top rate of ${formatNumber(topRate)} records a second.
Each case runs for ${SECONDS} s after a warm-up of ${WARM_UP_SECONDS} s. The producer shares the machine.
`);
    for (const divisor of RATE_DIVISORS) {
      const { rate, warm, all } = await measureDelays(
        bench,
        input,
        `freshness-${divisor}`,
        topRate / divisor,
      );
      console.log(
        `- 1/${divisor} of the top rate, ${formatNumber(rate)} a second: median ${formatNumber(warm.median, 2)}, p99 ${formatNumber(warm.p99, 2)}, longest ${formatNumber(warm.longest, 2)}; with the warm-up, p99 ${formatNumber(all.p99, 2)}`,
      );
    }
  },
};

async function measureDelays(
  bench: Bench,
  input: Input,
  topic: string,
  rate: number,
): Promise<{ rate: number; warm: Delays; all: Delays }> {
  const job = newJob({ ...input, topic });
  await createTopic(bench.brokers, topic, bench.partitions);
  const config = await writeJobConfig(bench, job, { flush: { interval: '1s' } });

  const service = new Child(process.execPath, [WEIR_SCRIPT, 'ingest', '-c', config, '--listen', 'off']);
  await service.waitForLine(/assigned/i, 60_000);
  const sent = await produceSteadily({
    broker: bench.brokers,
    topic,
    partitions: bench.partitions,
    values: Array.from(input.workload.generate(DISTINCT_RECORDS), ({ value }) => value),
    perSecond: rate,
    seconds: WARM_UP_SECONDS + SECONDS,
  });
  // A stop any sooner would bring the last flush forward.
  await waitFor('the last commit', async () => (await committedRecords(bench, job)) === sent.records);
  await service.stop('SIGTERM');

  const args = [programPath('commit_delays.py'), job.location, String(WARM_UP_SECONDS)];
  const { rows, warm, all } = JSON.parse(
    (await run(bench.python, args, { env: s3Environment(bench) })).stdout,
  );
  if (rows !== sent.records) {
    throw new WeirError('failed', 'wrong_table', `${job.location} has ${rows} of ${sent.records} records`);
  }
  return { rate: sent.records / sent.seconds, warm, all };
}

/** By the offsets that Weir copies to its consumer group after each commit. */
async function committedRecords(bench: Bench, { name, input }: IngestJob): Promise<number> {
  const [topic] = await withAdmin(bench.brokers, (admin) =>
    admin.fetchOffsets({ groupId: `weir-${name}`, topics: [input.topic] }),
  );
  return topic!.partitions.reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0);
}
