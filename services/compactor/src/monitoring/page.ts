/** The compactor's status page: are the tables fit to query? */

import {
  ago,
  card,
  chart,
  empty,
  type Html,
  html,
  nameCell,
  type PageBody,
  type Point,
  partitionsCard,
  statePill,
  sum,
  table,
  tile,
  UNKNOWN,
  verdictOf,
  worstFirst,
} from '@weir/monitoring';
import { formatCount, formatDuration, formatSize } from '@weir/runtime';
import type { Run } from '../reports.ts';
import type { TableReadings } from './table-readings.ts';

const RUNS_SHOWN = 8;

export interface NotedRun extends Omit<Run, 'errors'> {
  readonly table: string;
}

export interface CompactorView {
  readonly nowMs: number;
  readonly tables: readonly TableReadings[];
  /** Newest first. */
  readonly runs: readonly NotedRun[];
  readonly files: readonly Point[];
  readonly smallFiles: readonly Point[];
}

export function compactorPage(view: CompactorView): PageBody {
  const stats = view.tables.flatMap(({ census }) => census ?? []);
  const done = (count: (chores: TableReadings['chores']) => number): number =>
    sum(view.tables, ({ chores }) => count(chores));
  const content = html`<div class="tiles">
      ${tile('Live files', formatCount(sum(stats, ({ files }) => files)), formatSize(sum(stats, ({ bytes }) => bytes)))}
      ${tile('Small files', formatCount(sum(stats, ({ smallFiles }) => smallFiles)), 'at most half the target size')}
      ${tile(
        'Files compacted',
        formatCount(done(({ optimize }) => optimize.filesRemoved)),
        `into ${formatCount(done(({ optimize }) => optimize.filesAdded))}`,
      )}
      ${tile(
        'Files vacuumed',
        formatCount(done(({ vacuum }) => vacuum.filesRemoved)),
        formatSize(done(({ vacuum }) => vacuum.bytesRemoved)),
      )}
    </div>
    ${card('Tables', '', tables(view))}
    <div class="pair">
      ${card('Live files', 'as of each pass', chart(view.files, 'first', 'Live files'))}
      ${card('Small files', 'as of each pass', chart(view.smallFiles, 'second', 'Small files'))}
    </div>
    <div class="pair wide">
      ${card('Recent work', 'by this process', runs(view))}
      ${partitionsCard(stats, view.tables.length, 'No table has been read yet.')}
    </div>`;
  return { verdict: verdictOf(view.tables, 'table'), content };
}

function tables({ tables, nowMs }: CompactorView): Html {
  return table(
    ['Table', 'State'],
    ['Files', 'Size', 'Open', 'Sealed', 'Compacted', 'Last pass'],
    worstFirst(tables).map(({ pipelines, table: location, cause, state, census, lastPassMs }) => [
      nameCell(pipelines.join(', '), location, cause),
      statePill(state),
      census ? formatCount(census.files) : UNKNOWN,
      census ? formatSize(census.bytes) : UNKNOWN,
      ...(['open', 'sealed', 'compacted'] as const).map((each) =>
        census ? formatCount(census.partitions[each]) : UNKNOWN,
      ),
      ago(lastPassMs, nowMs),
    ]),
  );
}

function runs({ runs, nowMs }: CompactorView): Html {
  if (runs.length === 0) return empty('There has been nothing to do yet.');
  return table(
    ['When', 'Table', 'Chore'],
    ['Files removed', 'Added', 'Took'],
    runs
      .slice(0, RUNS_SHOWN)
      .map((run) => [
        ago(run.startedAtMs, nowMs),
        `${run.table.split('/').at(-1)}${run.target === 'dead-letters' ? ' (dead letters)' : ''}`,
        run.result === 'failed' ? html`${run.chore} <span class="pill bad">failed</span>` : run.chore,
        formatCount(run.filesRemoved),
        formatCount(run.filesAdded),
        formatDuration(run.durationMs),
      ]),
  );
}
