import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Bench, programPath, type Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import type { Command } from '../measure.ts';
import {
  type Compacted,
  makeSmallFiles,
  measureCompaction,
  type SmallFiles,
  weirCompact,
} from '../small-files.ts';

const MIB = 2 ** 20;
/** The sizes below are for so many `--records`, and scale with them. */
const FULL_RECORDS = 5_000_000;
const FILES_PER_PARTITION = 8;

interface Contender {
  readonly name: string;
  command(bench: Bench, location: string): Promise<Command>;
}

const CONTENDERS: readonly Contender[] = [
  { name: 'Weir', command: weirCompact },
  {
    name: 'deltalake',
    command: async (bench, location) => [bench.python, programPath('python_compact.py'), location],
  },
];

const METRICS: readonly Metric<Compacted>[] = [
  { label: 'CPU seconds', decimals: 2, of: ({ cpuSeconds }) => cpuSeconds },
  { label: 'Seconds', decimals: 2, of: ({ wallSeconds }) => wallSeconds },
  { label: 'Peak memory, MiB', decimals: 0, of: ({ peakRssBytes }) => peakRssBytes / MIB },
  { label: 'Files after', decimals: 0, of: ({ files }) => files },
  { label: 'Size after, MiB', decimals: 1, of: ({ bytes }) => bytes / MIB },
];

/** `weir compact --once` beside deltalake's `optimize.compact`, and then alone on many small partitions. */
export const compaction: Section = {
  name: 'compaction',

  async run(bench) {
    const scaled = (count: number): number => Math.ceil((count * bench.records) / FULL_RECORDS);
    const small = { files: 1000, rowsPerFile: scaled(2000) };
    await race(bench, await makeSmallFiles(bench, 'small', small), bench.rounds);
    const large = { files: 2000, rowsPerFile: scaled(12_500) };
    await race(bench, await makeSmallFiles(bench, 'large', large), 1);
    const partitions = scaled(3000);
    const partitioned = { files: FILES_PER_PARTITION * partitions, rowsPerFile: 100, partitions };
    await compactPartitions(bench, await makeSmallFiles(bench, 'partitioned', partitioned));
  },
};

async function race(bench: Bench, table: SmallFiles, rounds: number): Promise<void> {
  const samples = await interleave(CONTENDERS, rounds, async (contender, round) => {
    console.error(`Round ${round} of ${rounds}: ${contender.name}`);
    return measureCompaction(bench, table, await contender.command(bench, table.location));
  });
  console.log(`
Compaction: ${describe(table)}. Each tool is on its defaults.
Rounds: ${rounds}; medians, with ranges. Every figure includes start-up. delta-rs checked every table.

${compare(samples, METRICS)}`);
}

/** In a terminal, since progress is shown nowhere else. */
async function compactPartitions(bench: Bench, table: SmallFiles): Promise<void> {
  console.error('Compacting many partitions');
  const screen = join(bench.folder, 'screen.txt');
  const command = await weirCompact(bench, table.location);
  const inTerminal = [bench.python, programPath('in_terminal.py'), screen, ...command] as const;
  const sample = await measureCompaction(bench, table, inTerminal);
  const progress = (await readFile(screen, 'utf8')).match(/Compacted [\d,]+ of [\d,]+ partitions?/g) ?? [];
  const metrics: readonly Metric<Compacted>[] = [
    ...METRICS,
    { label: 'Commits', decimals: 0, of: ({ commits }) => commits },
    { label: 'New log, MiB', decimals: 1, of: ({ newLogBytes }) => newLogBytes / MIB },
    { label: 'Progress lines shown', decimals: 0, of: () => progress.length },
  ];
  console.log(`
Compaction: ${describe(table)}, in ${formatNumber(table.partitions!)} partitions. One round. delta-rs checked the table.

${compare(new Map([['Weir', [sample]]]), metrics)}

The first progress line: ${progress[0] ?? 'none'}`);
}

function describe({ files, rowsPerFile, bytes }: SmallFiles): string {
  return `${formatNumber(files)} files of ${formatNumber(rowsPerFile)} rows, ${formatNumber(bytes / MIB)} MiB`;
}
