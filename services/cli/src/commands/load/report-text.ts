import type { Loaded, LoadProgress, LoadReport } from '@weir/loads';
import { formatCount, formatSize } from '../../output/index.ts';
import { counted } from '../table/wording.ts';

const BAR_WIDTH = 20;
const PHASES = { hashing: 'Checking', loading: 'Loading', committing: 'Committing' } as const;

export function progressText({ phase, doneBytes, totalBytes, rows }: LoadProgress): string {
  const share = totalBytes === 0 ? 1 : doneBytes / totalBytes;
  const bar = '#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '-');
  const amount = `${Math.floor(100 * share)}% of ${formatSize(totalBytes)}`;
  return `${PHASES[phase]} [${bar}] ${amount}${rows > 0 ? ` | ${counted(rows, 'row')}` : ''}`;
}

export function reportText({ outcome, files, skippedFiles, commit }: LoadReport): string {
  if (outcome === 'ignored') return 'the table exists, so nothing was loaded';
  if (outcome === 'no-files') return 'there are no files, so nothing was loaded';
  const skipped = skippedFiles.length === 1 ? skippedFiles[0] : counted(skippedFiles.length, 'file');
  if (!commit) return `already loaded, so nothing changed: skipped ${skipped} (--force loads again)`;
  const lines = [
    `loaded ${counted(commit.rows, 'row')} from ${counted(files.length, 'file')} as version ${commit.version}`,
  ];
  if (skippedFiles.length > 0) lines.push(`Skipped as already loaded: ${skipped}`);
  return [...lines, ...detailsOf(commit)].join('\n');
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
