import {
  alterCommand,
  counted,
  formatCount,
  formatSize,
  type Loaded,
  type LoadOptions,
  type LoadProgress,
  type LoadReport,
  load,
  type RescuedValues,
  WeirError,
} from '@weir/weir';
import { collect } from '../command.ts';
import type { AddCommand } from '../shell.ts';

const REDRAW_EVERY_MS = 100;

type LoadFlags = Omit<LoadOptions, 'set' | 'key'> & { readonly set?: string[]; readonly key?: string };

export const addLoad: AddCommand = (parent, shell): void => {
  parent
    .command('load')
    .description('Load CSV, JSON or Parquet files through a pipeline, as one commit')
    .argument(
      '<files...>',
      'paths, folders, globs, s3://, gs://, az://, abfss:// or sftp:// URLs, or - for standard input',
    )
    .option(
      '--mode <mode>',
      'append, dedupe, upsert, overwrite, error-if-exists or ignore (default: write.mode)',
    )
    .option('--replace-where <condition>', 'the rows that an overwrite replaces; true for all')
    .option('--set <column=value>', 'give a column this value in every row; may be repeated', collect)
    .option('--key <column,...>', 'what identifies a row, in place of write.key')
    .option('--encoding <name>', 'of text files with no byte-order mark (default: source.encoding, or utf-8)')
    .option('--force', 'also load files whose content the table has already')
    .option('--allow-no-files', 'a glob or folder with no files is not a mistake')
    .option('--success-marker', "write _SUCCESS in the table's folder after the commit")
    .examples(
      'weir load orders.csv',
      "weir load -p orders 'sftp://acme@files.example.com/drop/*.csv' --set customer=acme",
      `weir load march.parquet --mode overwrite --replace-where "month = '2026-03'"`,
    )
    .action(async (files: string[], flags: LoadFlags) => {
      let drawnAtMs = 0;
      const onProgress = (progress: LoadProgress): void => {
        if (progress.phase !== 'committing' && performance.now() - drawnAtMs < REDRAW_EVERY_MS) return;
        drawnAtMs = performance.now();
        shell.progress.update(progressText(progress));
      };
      const key = flags.key?.split(',').map((name) => name.trim());
      const options = { ...flags, ...shell.call, files, key, set: parseSet(flags.set ?? []), onProgress };
      await shell.show(
        load(await shell.config(), options),
        (report) => `${report.pipeline}: ${reportText(report, report.location)}`,
        ({ commit, location, ...summary }) => ({ ...summary, rows: 0, ...commit }),
      );
    });
};

function parseSet(pairs: readonly string[]): Map<string, string> {
  const values = new Map<string, string>();
  for (const pair of pairs) {
    const [, name, value] = /^\s*([^=]*[^=\s])\s*=(.*)$/s.exec(pair) ?? [];
    if (name === undefined)
      throw new WeirError('usage', 'bad_flags', `--set takes COLUMN=VALUE, not ${JSON.stringify(pair)}`);
    if ([...values.keys()].some((other) => other.toLowerCase() === name.toLowerCase()))
      throw new WeirError('usage', 'bad_flags', `--set names ${name} twice`);
    values.set(name, value!);
  }
  return values;
}

const BAR_WIDTH = 20;
const PHASES = { hashing: 'Checking', loading: 'Loading', committing: 'Committing' } as const;

function progressText({ phase, doneBytes, totalBytes, rows }: LoadProgress): string {
  const share = totalBytes === 0 ? 1 : doneBytes / totalBytes;
  const bar = '#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
  const amount = `${Math.floor(100 * share)}% of ${formatSize(totalBytes)}`;
  return `${PHASES[phase]} [${bar}] ${amount}${rows > 0 ? ` | ${counted(rows, 'row')}` : ''}`;
}

function filesText(names: readonly string[]): string {
  return names.length === 1 ? names[0]! : counted(names.length, 'file');
}

function reportText(
  { outcome, files, skippedFiles, grownFiles, commit }: LoadReport,
  location: string,
): string {
  if (outcome === 'ignored') return 'the table exists, so nothing was loaded';
  if (outcome === 'no-files') return 'there are no files, so nothing was loaded';
  const skipped = filesText(skippedFiles);
  if (!commit) return `already loaded, so nothing changed: skipped ${skipped} (--force loads again)`;
  const lines = [
    `loaded ${counted(commit.rows, 'row')} from ${counted(files.length, 'file')} as version ${commit.version}`,
  ];
  if (skippedFiles.length > 0) lines.push(`Skipped as already loaded: ${skipped}`);
  if (grownFiles.length > 0) lines.push(`Grown, so only the new rows were loaded: ${filesText(grownFiles)}`);
  return [...lines, ...detailsOf(commit), ...commit.rescued.map((each) => rescuedText(each, location))].join(
    '\n',
  );
}

function rescuedText({ column, type, count }: RescuedValues, location: string): string {
  const kept = `Kept in _rescued: ${counted(count, 'value')}`;
  if (column === '') return `${kept} that table.maxColumns leaves no column for`;
  return `${kept} that the column ${column} cannot hold. To move them there: ${alterCommand(location, column, type)}`;
}

function detailsOf({ merged, firstBadRow, ...commit }: Loaded): string[] {
  const counts = Object.entries({
    Inserted: merged?.inserted,
    Updated: merged?.updated,
    Deleted: merged?.rowsDeleted,
    'Gave way to another row of their key': merged?.superseded,
    Replaced: commit.rowsReplaced,
    'Left out by the filter': commit.filtered,
    'Rows with fields that were dropped': commit.rowsWithIgnoredFields,
    'Dead letters': commit.deadLetters,
  });
  const lines = counts.flatMap(([label, count]) => (count ? `${label}: ${formatCount(count)}` : []));
  return firstBadRow ? [...lines, `The first is ${firstBadRow.place}: ${firstBadRow.fault.message}`] : lines;
}
