import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '@weir/runtime';
import { stringify } from 'yaml';
import { BUCKET, run, WEIR_SCRIPT } from '../../stack/index.ts';
import { type Bench, programPath, type Section, s3Environment } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Command, measure, type Usage } from '../measure.ts';

const MIB = 2 ** 20;
const FILES = 2000;
const TARGET_BYTES = 256 * MIB;
const Z_ORDER_BY = ['user_id', 'product_id'];
/** The target size is chosen to give about this many. */
const CLUSTERED_FILES = 24;

interface Contents {
  readonly files: number;
  readonly bytes: number;
  /** Sums over every column. */
  readonly digest: string;
}

interface SmallFiles extends Contents {
  readonly location: string;
  readonly rows: number;
}

type Sample = Usage & Contents;

interface Contender {
  readonly name: string;
  command(bench: Bench, location: string): Promise<Command>;
}

const CONTENDERS: readonly Contender[] = [
  {
    name: 'Weir',
    command: (bench, location) => weirCompact(bench, location, { targetFileSize: TARGET_BYTES }),
  },
  {
    name: 'deltalake',
    command: async (bench, location) => [
      bench.python,
      programPath('python_compact.py'),
      location,
      String(TARGET_BYTES),
    ],
  },
];

const METRICS: readonly Metric<Sample>[] = [
  { label: 'CPU seconds', decimals: 2, of: ({ cpuSeconds }) => cpuSeconds },
  { label: 'Seconds', decimals: 2, of: ({ wallSeconds }) => wallSeconds },
  { label: 'Peak memory, MiB', decimals: 0, of: ({ peakRssBytes }) => peakRssBytes / MIB },
  { label: 'Files after', decimals: 0, of: ({ files }) => files },
  { label: 'Size after, MiB', decimals: 1, of: ({ bytes }) => bytes / MIB },
];

/** `weir compact --once` beside deltalake's `optimize.compact`, on the same small files. */
export const compaction: Section = {
  name: 'compaction',

  async run(bench) {
    const rowsPerFile = Math.ceil(bench.records / 2 / FILES);
    const table = await makeTable(bench, rowsPerFile);
    await race(bench, table, bench.rounds);
    await race(bench, await makeTable(bench, 10 * rowsPerFile), 1);
    await cluster(bench, table);
  },
};

async function makeTable(bench: Bench, rowsPerFile: number): Promise<SmallFiles> {
  console.error(`Writing ${formatNumber(FILES)} files of ${formatNumber(rowsPerFile)} rows`);
  const location = `s3://${BUCKET}/small-files-${rowsPerFile}`;
  const contents = await ask<Contents>(bench, 'make', location, FILES, rowsPerFile);
  return { ...contents, location, rows: FILES * rowsPerFile };
}

async function race(bench: Bench, table: SmallFiles, rounds: number): Promise<void> {
  const samples = await interleave(CONTENDERS, rounds, async (contender, round) => {
    console.error(`Round ${round} of ${rounds}: ${contender.name}`);
    return compact(bench, table, await contender.command(bench, table.location));
  });
  console.log(`
Compaction: ${formatNumber(table.files)} files, ${formatNumber(table.rows)} rows, ${formatNumber(table.bytes / MIB)} MiB. Target: ${TARGET_BYTES / MIB} MiB, snappy.
Rounds: ${rounds}; medians, with ranges. Every figure includes start-up. delta-rs checked every table.

${compare(samples, METRICS)}`);
}

async function cluster(bench: Bench, table: SmallFiles): Promise<void> {
  console.error('Z-ordering');
  const settings = { zOrderBy: Z_ORDER_BY, targetFileSize: Math.round(table.bytes / CLUSTERED_FILES) };
  const sample = await compact(bench, table, await weirCompact(bench, table.location, settings));
  const shares = await ask<number[]>(bench, 'skipping', table.location, Z_ORDER_BY);
  const skipped = Z_ORDER_BY.map((column, at) => `${formatNumber(100 * shares[at]!)}% on ${column}`);
  console.log(`
Z-order of the smaller table: ${sample.files} files in ${formatNumber(sample.cpuSeconds, 2)} CPU seconds and ${formatNumber(sample.peakRssBytes / MIB)} MiB.
By their statistics, the worst point filter skips ${skipped.join(' and ')}.`);
}

async function compact(bench: Bench, table: SmallFiles, command: Command): Promise<Sample> {
  await ask(bench, 'reset', table.location);
  const usage = await measure(bench, command);
  const contents = await ask<Contents>(bench, 'inspect', table.location);
  if (contents.digest !== table.digest || contents.files >= table.files) {
    const message = `${table.location} has ${contents.files} files holding ${contents.digest}; expected fewer, holding ${table.digest}`;
    throw new WeirError('failed', 'wrong_table', message);
  }
  return { ...usage, ...contents };
}

async function weirCompact(bench: Bench, location: string, settings: object): Promise<Command> {
  const config = {
    storage: { s3: { endpoint: bench.s3Endpoint } },
    pipelines: [
      {
        name: 'compaction',
        table: { location, compression: 'snappy' },
        compaction: { idleFor: '0s', ...settings },
      },
    ],
  };
  const file = join(bench.folder, 'compaction.yaml');
  await writeFile(file, stringify(config));
  return [process.execPath, WEIR_SCRIPT, 'compact', '--once', '-c', file];
}

async function ask<T>(bench: Bench, action: string, ...args: readonly unknown[]): Promise<T> {
  const command = [programPath('small_files.py'), action, JSON.stringify(args)];
  return JSON.parse((await run(bench.python, command, { env: s3Environment(bench) })).stdout);
}
