import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '@weir/runtime';
import { stringify } from 'yaml';
import { BUCKET, createTopic, run, WEIR_SCRIPT } from '../../stack/index.ts';
import { type Bench, programPath, type Section, s3Environment } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Command, measure, type Usage } from '../measure.ts';

const MIB = 2 ** 20;
const TOPIC = 'upserts';
const LOCATION = `s3://${BUCKET}/upserts`;
const BATCHES = 10;
const ROWS_PER_UPSERT = 1000;

interface Outcome {
  readonly merges: number;
  /** Data files, deletion vectors and log. */
  readonly writtenBytes: number;
  /** Sums over every column. */
  readonly digest: string;
}

const METRICS: readonly Metric<Usage & Outcome>[] = [
  { label: 'Seconds', decimals: 2, of: ({ wallSeconds }) => wallSeconds },
  { label: 'CPU seconds', decimals: 2, of: ({ cpuSeconds }) => cpuSeconds },
  { label: 'Commits', decimals: 0, of: ({ merges }) => merges },
  { label: 'Written, MiB', decimals: 1, of: ({ writtenBytes }) => writtenBytes / MIB },
  { label: 'Peak memory, MiB', decimals: 0, of: ({ peakRssBytes }) => peakRssBytes / MIB },
];

/** `weir ingest` in upsert mode beside deltalake's MERGE, with the same batches and the same table. */
export const upsert: Section = {
  name: 'upsert',

  async run(bench) {
    const rows = 2 * bench.records;
    const batchSize = Math.ceil(rows / ROWS_PER_UPSERT);
    const batchFile = join(bench.folder, 'upserts.arrow');
    console.error(`Writing a table of ${formatNumber(rows)} rows`);
    await createTopic(bench.brokers, TOPIC, 1);
    const original = await ask(
      bench,
      'make',
      LOCATION,
      rows,
      bench.brokers,
      TOPIC,
      BATCHES,
      batchSize,
      batchFile,
    );
    const contenders: { name: string; command: Command }[] = [
      { name: 'Weir', command: await weirUpsert(bench, batchSize) },
      { name: 'deltalake', command: [bench.python, programPath('python_merge.py'), LOCATION, batchFile] },
    ];
    const samples = await interleave(contenders, bench.rounds, async ({ name, command }, round) => {
      console.error(`Round ${round} of ${bench.rounds}: ${name}`);
      const usage = await measure(bench, command);
      return { ...usage, ...(await ask<Outcome>(bench, 'inspect-and-reset', LOCATION, original)) };
    });
    const digests = new Set([...samples.values()].flat().map(({ digest }) => digest));
    if (digests.size > 1) {
      throw new WeirError(
        'failed',
        'wrong_table',
        `The runs left different rows: ${[...digests].join(' and ')}`,
      );
    }
    console.log(`
Upserts: ${BATCHES} batches of ${formatNumber(batchSize)} random keys into ${formatNumber(rows)} rows with deletion vectors enabled, newest version wins.
Weir reads JSON from Kafka; deltalake is handed Arrow batches.
Rounds: ${bench.rounds}; medians, with ranges. Every figure includes start-up. delta-rs found the same rows after every run.

${compare(samples, METRICS)}`);
  },
};

async function weirUpsert(bench: Bench, batchSize: number): Promise<Command> {
  const pipeline = {
    name: 'upsert',
    source: { topic: TOPIC, startFrom: 'earliest' },
    table: { location: LOCATION, unknownFields: 'ignore' },
    write: { mode: 'upsert', key: ['id'], orderBy: ['version'] },
    flush: { interval: '10m', maxRecords: batchSize },
  };
  const servers = { kafka: { brokers: bench.brokers }, storage: { s3: { endpoint: bench.s3Endpoint } } };
  const file = join(bench.folder, 'upsert.yaml');
  await writeFile(file, stringify({ ...servers, memoryLimit: '1GiB', pipelines: [pipeline] }));
  return [process.execPath, WEIR_SCRIPT, 'ingest', '--until-caught-up', '-c', file];
}

async function ask<T>(bench: Bench, action: string, ...args: readonly unknown[]): Promise<T> {
  const command = [programPath('upserts.py'), action, JSON.stringify(args)];
  return JSON.parse((await run(bench.python, command, { env: s3Environment(bench) })).stdout);
}
