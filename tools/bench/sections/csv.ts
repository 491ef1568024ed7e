import { rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { WeirError } from '@weir/runtime';
import { stringify } from 'yaml';
import { BUCKET, WEIR_SCRIPT } from '../../stack/index.ts';
import { type Bench, programPath, type Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { type Command, measure, type Usage } from '../measure.ts';
import { csvRow, writeCsv } from '../orders-csv.ts';
import { inspectTable, removeTable } from '../stored-table.ts';
import { output } from './loads.ts';

const MIB = 2 ** 20;
/** The default of five million records makes a file of 2 GB. */
const BYTES_PER_RECORD = 400;

type Sample = Usage & { readonly storedBytes: number };

interface Loader {
  readonly name: string;
  command(bench: Bench, location: string, file: string): Promise<Command>;
}

const intoDeltalake = (name: string): Loader => ({
  name,
  command: async (bench, location, file) => [
    bench.python,
    programPath('python_csv.py'),
    name.toLowerCase(),
    location,
    file,
  ],
});

const LOADERS: readonly Loader[] = [
  {
    name: 'Weir',
    async command(bench, location, file) {
      const config = join(bench.folder, 'csv.yaml');
      const pipelines = [{ name: 'csv', table: { location } }];
      await writeFile(config, stringify({ storage: { s3: { endpoint: bench.s3Endpoint } }, pipelines }));
      return [process.execPath, WEIR_SCRIPT, 'load', '-c', config, file];
    },
  },
  intoDeltalake('Polars'),
  intoDeltalake('DuckDB'),
];

/** One large CSV file into a new table. Each tool is on its defaults, and infers the columns' types. */
export const csv: Section = {
  name: 'csv',

  async run(bench) {
    const { records, rounds } = bench;
    const rows = Math.ceil((records * BYTES_PER_RECORD) / csvRow(records, 0).length);
    console.error(`Writing a CSV file of ${formatNumber(rows)} rows`);
    const file = await writeCsv(bench, 'large', rows, (row) => row, 0);
    const megabytes = (await stat(file)).size / 1e6;
    const samples = await interleave(LOADERS, rounds, async ({ name, command }, round): Promise<Sample> => {
      console.error(`Round ${round} of ${rounds}: ${name}`);
      const location = `s3://${BUCKET}/csv-${name.toLowerCase()}-${round}`;
      const usage = await measure(bench, await command(bench, location, file));
      await assertOrders(bench, location, rows);
      const { storedBytes } = await inspectTable(bench, location);
      await removeTable(bench, location);
      return { ...usage, storedBytes };
    });
    await rm(file);
    const metrics: Metric<Sample>[] = [
      { label: 'MB per CPU second', decimals: 1, of: ({ cpuSeconds }) => megabytes / cpuSeconds },
      { label: 'CPU seconds', decimals: 1, of: ({ cpuSeconds }) => cpuSeconds },
      { label: 'Seconds', decimals: 1, of: ({ wallSeconds }) => wallSeconds },
      { label: 'Peak MiB', decimals: 0, of: ({ peakRssBytes }) => peakRssBytes / MIB },
      { label: 'Stored MiB', decimals: 1, of: ({ storedBytes }) => storedBytes / MIB },
    ];
    console.log(`
A CSV file of ${formatNumber(megabytes)} MB and ${formatNumber(rows)} rows into a new table. Polars and DuckDB stream it into deltalake.
Rounds: ${rounds}; medians, with ranges. Every figure includes start-up. DuckDB's Delta reader checked every value.

${compare(samples, metrics)}`);
  },
};

async function assertOrders(bench: Bench, location: string, rows: number): Promise<void> {
  const expected = { rows, ids: rows, first: 0, last: rows - 1, wrongRows: 0 };
  const found = await output(bench, [bench.python, programPath('check_orders.py'), location]);
  if (isDeepStrictEqual(found, expected)) return;
  const message = `${location} holds ${JSON.stringify(found)}, not ${JSON.stringify(expected)}`;
  throw new WeirError('failed', 'wrong_table', message);
}
