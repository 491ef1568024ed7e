import type { RescuedValues } from '@weir/ledger';
import type { Loaded, LoadProgress, LoadReport } from '@weir/loads';
import { alterCommand } from '@weir/maintenance';
import { formatCount, formatSize } from '../../output/amounts.ts';
import { counted } from '../table/wording.ts';

const BAR_WIDTH = 20;
const PHASES = { hashing: 'Checking', loading: 'Loading', committing: 'Committing' } as const;

export function progressText({ phase, doneBytes, totalBytes, rows }: LoadProgress): string {
  const share = totalBytes === 0 ? 1 : doneBytes / totalBytes;
  const bar = '#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
  const amount = `${Math.floor(100 * share)}% of ${formatSize(totalBytes)}`;
  return `${PHASES[phase]} [${bar}] ${amount}${rows > 0 ? ` | ${counted(rows, 'row')}` : ''}`;
}

function filesText(names: readonly string[]): string {
  return names.length === 1 ? names[0]! : counted(names.length, 'file');
}

export function reportText(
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
