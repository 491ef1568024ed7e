import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { WeirError } from '@weir/runtime';
import { stringify } from 'yaml';
import { BUCKET, run, WEIR_SCRIPT } from '../../stack/index.ts';
import { type Bench, programPath, type Section, s3Environment } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import type { Command } from '../measure.ts';
import { COLUMNS, SHOPS, writeCsv } from '../orders-csv.ts';

const WRITERS = SHOPS;

interface Totals {
  readonly rows: number;
  readonly ids: number;
  readonly versions: number;
}

interface Races {
  readonly retries: number;
  readonly recomputes: number;
}

type Sample = Races & { readonly seconds: number };

/** CSV files: the table's rows, and those of each writer. */
interface MergeInput {
  readonly rowsEach: number;
  readonly rows: number;
  readonly base: string;
  readonly files: readonly string[];
  readonly expected: Totals;
}

export interface Layout {
  readonly title: string;
  readonly partitionBy: readonly string[];
  /** How many times as many rows the table has as all the writers bring. */
  readonly scale: number;
}

interface Contender {
  readonly name: string;
  readonly isWeir: boolean;
  /** Weir gives a keyed table deletion vectors, with which deltalake cannot write. */
  readonly makesOwnTable: boolean;
}

export const LAYOUTS: readonly Layout[] = [
  { title: 'ten partitions', partitionBy: ['shop'], scale: 20 },
  { title: 'ten large partitions', partitionBy: ['shop'], scale: 200 },
  { title: 'different rows of the same files', partitionBy: [], scale: 20 },
];

const CONTENDERS: readonly Contender[] = [
  { name: 'Weir', isWeir: true, makesOwnTable: true },
  { name: 'deltalake', isWeir: false, makesOwnTable: false },
  { name: "Weir on deltalake's table", isWeir: true, makesOwnTable: false },
];

const METRICS: readonly Metric<Sample>[] = [
  { label: 'Seconds until all have ended', decimals: 2, of: ({ seconds }) => seconds },
];

/** Ten `weir load --mode upsert` processes beside ten of deltalake's MERGE. */
export const loads: Section = {
  name: 'loads',

  async run(bench) {
    for (const layout of LAYOUTS) await race(bench, layout);
  },
};

export async function mergeInput(bench: Bench, layout: Layout): Promise<MergeInput> {
  const rowsEach = Math.ceil(bench.records / 2000);
  const rows = layout.scale * WRITERS * rowsEach;
  const base = await writeCsv(bench, 'base', rows, (row) => row, 0);
  // Each writer has one shop. Half of its rows are spread over the table, and half are new.
  const idOf = (writer: number, row: number): number => 2 * layout.scale * WRITERS * row + writer;
  const writers = Array.from({ length: WRITERS }, (_, writer) => writer);
  const files = await Promise.all(
    writers.map((writer) => writeCsv(bench, `writer-${writer}`, rowsEach, (row) => idOf(writer, row), 1)),
  );
  const added = writers
    .flatMap((writer) => Array.from({ length: rowsEach }, (_, row) => idOf(writer, row)))
    .filter((id) => id >= rows);
  const expected = {
    rows: rows + added.length,
    ids: added.reduce((sum, id) => sum + id, sumBelow(rows)),
    versions: WRITERS * rowsEach,
  };
  return { rowsEach, rows, base, files, expected };
}

async function race(bench: Bench, layout: Layout): Promise<void> {
  const { rowsEach, rows, base, files, expected } = await mergeInput(bench, layout);
  const { rounds } = bench;
  const samples = await interleave(CONTENDERS, rounds, async (contender, round) => {
    console.error(`Round ${round} of ${rounds}, ${layout.title}: ${contender.name}`);
    const location = `s3://${BUCKET}/merges-${LAYOUTS.indexOf(layout)}-${CONTENDERS.indexOf(contender)}-${round}`;
    const key = [...layout.partitionBy, 'id'];
    const weir = await weirLoad(
      bench,
      { location, partitionBy: layout.partitionBy },
      { mode: 'upsert', key },
    );
    if (contender.makesOwnTable) await output(bench, [...weir, base]);
    else await ask(bench, 'make', location, base, layout.partitionBy);
    // Naming its partition is what lets deltalake's merges pass each other.
    const predicate = (shop: number): string =>
      ['s.id = t.id', ...layout.partitionBy.map((name) => `t.${name} = ${shop}`)].join(' and ');
    const commands = files.map(
      (file, writer): Command =>
        contender.isWeir
          ? [...weir, file]
          : [bench.python, programPath('python_load.py'), location, file, predicate(writer)],
    );
    const startedMs = performance.now();
    const reports = await Promise.all(commands.map((command) => output<Races>(bench, command)));
    const seconds = (performance.now() - startedMs) / 1000;
    await assertTotals(bench, location, expected);
    const total = (count: keyof Races): number => reports.reduce((sum, report) => sum + report[count], 0);
    return { seconds, retries: total('retries'), recomputes: total('recomputes') };
  });
  const races = [...samples].map(([name, runs]) => {
    const counts = (count: keyof Races): string => runs.map((sample) => sample[count]).join(', ');
    return `- ${name}: retries ${counts('retries')}; merges recomputed ${counts('recomputes')}`;
  });
  console.log(`
Ten upserts at once, into ${layout.title}: ${formatNumber(rowsEach)} rows each, into a table of ${formatNumber(rows)}.
Rounds: ${rounds}; medians, with ranges. Every figure includes start-up. delta-rs checked every table.

${compare(samples, METRICS)}

In each round, summed over the ten. Weir counts every lost race; deltalake tells only of those that failed a merge.
${races.join('\n')}`);
}

function sumBelow(count: number): number {
  return (count * (count - 1)) / 2;
}

/** The command, but for its file. */
export async function weirLoad(bench: Bench, table: object, write: object): Promise<Command> {
  const pipelines = [
    { name: 'loads', table: { ...table, columns: COLUMNS, unknownFields: 'reject' }, write },
  ];
  const file = join(bench.folder, 'loads.yaml');
  await writeFile(file, stringify({ storage: { s3: { endpoint: bench.s3Endpoint } }, pipelines }));
  return [process.execPath, WEIR_SCRIPT, 'load', '--json', '-c', file];
}

export async function assertTotals(bench: Bench, location: string, expected: Totals): Promise<void> {
  const found = await ask<Totals>(bench, 'totals', location);
  if (isDeepStrictEqual(found, expected)) return;
  throw new WeirError(
    'failed',
    'wrong_table',
    `${location} holds ${JSON.stringify(found)}, not ${JSON.stringify(expected)}`,
  );
}

function ask<T>(bench: Bench, action: string, ...args: readonly unknown[]): Promise<T> {
  return output(bench, [bench.python, programPath('load_tables.py'), action, JSON.stringify(args)]);
}

export async function output<T>(bench: Bench, [program, ...args]: Command): Promise<T> {
  return JSON.parse((await run(program, args, { env: s3Environment(bench) })).stdout);
}
