import type { Meter } from '../aging.ts';
import type { Bench, Section } from '../bench.ts';
import { compare, formatNumber, interleave, type Metric } from '../comparison.ts';
import { KeyedTable, type KeyType } from '../keyed-table.ts';
import { showLogGrowth } from '../log-growth.ts';
import { removeTable } from '../stored-table.ts';
import { Dice } from '../workloads/dice.ts';

const MIB = 2 ** 20;
const BATCH_KEYS = 500;
const RECORDS_PER_SMALL_ROW = 5;
/** Fewer records than this shorten the ageing in proportion. */
const FULL_SIZE_RECORDS = 1_000_000;

interface Load {
  readonly title: string;
  /** Of a batch's keys, those that the table has not seen. */
  readonly added: number;
  /** The updates fall on so many of the newest rows, given those of the small table. */
  span(smallRows: number): number;
  /** The least number of batches that the table has had before the first sample, at full size. */
  readonly age: number;
  /** Batches in each sample. */
  readonly window: number;
}

const RECENT: Load = {
  title: 'Recent keys: half are new, and half among the newest rows, as many as a fifth of the small table',
  added: BATCH_KEYS / 2,
  span: (smallRows) => smallRows / 5,
  age: 60,
  window: 20,
};

/** After the unsealed hour, and the first pass that finds files to merge. */
const RECENT_LATER: Load = { ...RECENT, title: 'The same, with an hour of unsealed files', age: 390 };

const RANDOM: Load = {
  title: 'Random keys: updates of any row of the same tables',
  added: 0,
  span: () => Infinity,
  age: 0,
  window: 2,
};

const RECENT_UNORDERED: Load = {
  title: 'Recent keys with no order, as UUIDs are: half are new, and half among the newest 5,000 rows',
  added: BATCH_KEYS / 2,
  span: () => 5000,
  age: 60,
  window: 10,
};

type Cost = Meter['cost'] & { readonly logBytes: number };

/** What a batch of upserts costs in a large table beside a small one, and how the log grows. */
export const upsertScaling: Section = {
  name: 'upsert-scaling',

  async run(bench) {
    console.log(`
Upserts of ${BATCH_KEYS} keys, for each batch: its file, merge, commit and share of checkpoints, on MinIO, without Kafka or JSON.
Default settings, on a clock that skips 10 s a batch. The compactor's passes come between batches and are not counted.
pyarrow writes the first rows, of three columns, in files and row groups of the compactor's sizes.
Rounds: ${bench.rounds}; medians, with ranges. delta-rs checks each table at the end.`);
    await compareSizes(bench, 'long', 100, [RECENT, RECENT_LATER, RANDOM]);
    await compareSizes(bench, 'string', 10, [RECENT_UNORDERED]);
    await showLogGrowth(bench);
  },
};

async function compareSizes(
  bench: Bench,
  keyType: KeyType,
  factor: number,
  loads: readonly Load[],
): Promise<void> {
  const smallRows = Math.max(10 * BATCH_KEYS, Math.ceil(bench.records / RECORDS_PER_SMALL_ROW));
  const tables: { name: string; table: KeyedTable }[] = [];
  for (const rows of [factor * smallRows, smallRows]) {
    console.error(`Writing a table of ${formatNumber(rows)} rows`);
    tables.push({ name: `${formatNumber(rows)} rows`, table: new KeyedTable(bench, keyType) });
    await tables.at(-1)!.table.create(rows);
  }
  const dice = new Dice(1);
  for (const { title, added, span, age, window } of loads) {
    const sample = async (table: KeyedTable, batches: number): Promise<Cost> => {
      table.meter.cost = { wallMs: 0, cpuMs: 0, requests: 0, bytes: 0 };
      for (let done = 0; done < batches; done++) {
        const choices = Math.min(table.rows, Math.floor(span(smallRows)));
        const updated = new Set<number>();
        while (updated.size < BATCH_KEYS - added) updated.add(table.rows - 1 - dice.below(choices));
        await table.upsert(updated, added);
      }
      return { ...table.meter.cost, logBytes: await table.logBytes() };
    };
    // One batch at least, so that the cache has what this load needs.
    const { batches } = tables[0]!.table;
    const before = Math.max(batches + 1, Math.ceil(age * Math.min(1, bench.records / FULL_SIZE_RECORDS)));
    console.error(`Making ${before - batches} batches`);
    for (const { table } of tables) await sample(table, before - batches);
    const samples = await interleave(tables, bench.rounds, ({ table }) => sample(table, window));
    console.log(`
${title}. A sample is the mean of ${window} batches, after ${before}.

${compare(samples, metricsOf(window))}`);
  }
  for (const { table } of tables) {
    await table.check();
    await removeTable(bench, table.location);
  }
}

function metricsOf(window: number): Metric<Cost>[] {
  return [
    { label: 'CPU milliseconds', decimals: 0, of: ({ cpuMs }) => cpuMs / window },
    { label: 'Milliseconds', decimals: 0, of: ({ wallMs }) => wallMs / window },
    { label: 'Requests', decimals: 1, of: ({ requests }) => requests / window },
    { label: 'MiB read and written', decimals: 2, of: ({ bytes }) => bytes / MIB / window },
    { label: 'The whole log so far, MiB', decimals: 1, of: ({ logBytes }) => logBytes / MIB },
  ];
}
