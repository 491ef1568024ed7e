/** Tables of small files, made by pyarrow, and runs that compact them. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '@weir/runtime';
import { stringify } from 'yaml';
import { BUCKET, run, WEIR_SCRIPT } from '../stack/index.ts';
import { type Bench, programPath, s3Environment } from './bench.ts';
import { formatNumber } from './comparison.ts';
import { type Command, measure, type Usage } from './measure.ts';

interface Shape {
  readonly files: number;
  readonly rowsPerFile: number;
  readonly partitions?: number;
}

interface Contents {
  readonly files: number;
  readonly bytes: number;
  /** The sum of a hash of each whole row. */
  readonly digest: string;
}

export interface SmallFiles extends Shape, Contents {
  readonly location: string;
}

export interface Compacted extends Usage, Contents {
  readonly commits: number;
  /** Checkpoints included. */
  readonly newLogBytes: number;
}

export async function makeSmallFiles(bench: Bench, name: string, shape: Shape): Promise<SmallFiles> {
  const { files, rowsPerFile, partitions = 1 } = shape;
  console.error(`Writing ${formatNumber(files)} files of ${formatNumber(rowsPerFile)} rows`);
  const location = `s3://${BUCKET}/small-files-${name}`;
  const contents = await askSmallFiles<Contents>(bench, 'make', location, files, rowsPerFile, partitions);
  return { ...shape, ...contents, location };
}

/** Fails unless delta-rs then reads the same rows from fewer files. */
export async function measureCompaction(
  bench: Bench,
  table: SmallFiles,
  command: Command,
): Promise<Compacted> {
  await askSmallFiles(bench, 'reset', table.location);
  const usage = await measure(bench, command);
  const after = await askSmallFiles<Omit<Compacted, keyof Usage>>(bench, 'inspect', table.location);
  if (after.digest !== table.digest || after.files >= table.files) {
    const message = `${table.location} has ${after.files} files holding ${after.digest}; expected fewer, holding ${table.digest}`;
    throw new WeirError('failed', 'wrong_table', message);
  }
  return { ...usage, ...after };
}

/** `idleFor` only spares the wait: the files are new. */
export async function weirCompact(bench: Bench, location: string, settings: object = {}): Promise<Command> {
  const config = {
    storage: { s3: { endpoint: bench.s3Endpoint } },
    pipelines: [{ name: 'compaction', table: { location }, compaction: { idleFor: '0s', ...settings } }],
  };
  const file = join(bench.folder, 'compaction.yaml');
  await writeFile(file, stringify(config));
  return [process.execPath, WEIR_SCRIPT, 'compact', '--once', '-c', file];
}

export async function askSmallFiles<T>(
  bench: Bench,
  action: string,
  ...args: readonly unknown[]
): Promise<T> {
  const command = [programPath('small_files.py'), action, JSON.stringify(args)];
  return JSON.parse((await run(bench.python, command, { env: s3Environment(bench) })).stdout);
}
