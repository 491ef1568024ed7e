/** The ingester's status page: is data flowing, fresh and complete? */

import { selectorOf } from '@weir/config';
import type { TableStats } from '@weir/maintenance';
import {
  ago,
  card,
  chart,
  empty,
  type Html,
  html,
  meter,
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
import type { TableStatus } from '../progress.ts';

const COMMITS_SHOWN = 8;

export interface Commit {
  readonly pipeline: string;
  readonly atMs: number;
  readonly version: number;
  readonly rows: number;
  readonly deadLetters: number;
  readonly files: number;
  readonly bytes: number;
  readonly durationMs: number;
  readonly traceId: string | undefined;
}

export interface IngesterView {
  readonly nowMs: number;
  /** Of all pipelines. The rest is of the chosen one, if one is. */
  readonly names: readonly string[];
  readonly chosen: string | undefined;
  readonly statuses: readonly TableStatus[];
  readonly throughput: readonly Point[];
  readonly lag: readonly Point[];
  /** Newest first. */
  readonly commits: readonly Commit[];
  readonly stats: ReadonlyMap<string, TableStats>;
}

export function ingesterPage(view: IngesterView): PageBody {
  const { statuses, stats } = view;
  const locations = new Set(statuses.map(({ config }) => config.table.location));
  const counted = [...locations].flatMap((location) => stats.get(location) ?? []);
  const content = html`${chooser(view)}
    <div class="tiles">${tiles(view)}</div>
    ${card('Pipelines', '', pipelines(view))}
    ${rescuedCard(statuses)}
    <div class="pair">
      ${card('Throughput', 'records a second, over 30s', chart(view.throughput, 'first', 'Throughput'))}
      ${card('Lag', 'records not yet in the table', chart(view.lag, 'second', 'Lag'))}
    </div>
    <div class="pair wide">
      ${card('Recent commits', 'by this process', commits(view))}
      <div class="stack">
        ${partitionsCard(counted, locations.size, "Not counted yet. The compactor's page counts large tables.")}
        ${card('Dead letters', 'by reason', deadLetters(statuses))}
      </div>
    </div>`;
  return { verdict: verdictOf(statuses, 'pipeline'), content };
}

function chooser({ names, chosen }: IngesterView): Html | undefined {
  if (names.length < 2) return undefined;
  const link = (name: string | undefined): Html =>
    html`<a href="?${name && `pipeline=${encodeURIComponent(name)}`}" aria-current="${String(name === chosen)}">${name ?? 'All'}</a>`;
  return html`<nav>${[undefined, ...names].map(link)}</nav>`;
}

function tiles({ statuses, throughput, nowMs }: IngesterView): Html[] {
  const total = (count: (totals: TableStatus['totals']) => number): number =>
    sum(statuses, ({ totals }) => count(totals));
  const measured = statuses.filter(({ lagRecords }) => lagRecords !== undefined);
  const lagMs = Math.max(0, ...measured.map((status) => status.lagMs ?? 0));
  const throughMs = Math.min(...statuses.map(({ completeThroughMs }) => completeThroughMs ?? Number.NaN));
  return [
    tile(
      'Rows written',
      formatCount(total(({ rows }) => rows)),
      `${formatSize(total(({ outputBytes }) => outputBytes))}, ${formatCount(total(({ skippedRecords }) => skippedRecords))} records skipped`,
    ),
    tile('Throughput', formatCount(throughput.at(-1)?.value ?? 0), 'records a second'),
    measured.length === 0
      ? tile('Lag', UNKNOWN, 'not known yet')
      : tile(
          'Lag',
          formatCount(measured.reduce((records, { lagRecords }) => records + lagRecords!, 0n)),
          lagMs === 0 ? 'caught up' : `records, up to ${formatDuration(lagMs)} old`,
        ),
    Number.isFinite(throughMs)
      ? tile('Complete through', ago(throughMs, nowMs), new Date(throughMs).toUTCString())
      : tile('Complete through', UNKNOWN, 'not known yet'),
  ];
}

function pipelines({ statuses, nowMs }: IngesterView): Html {
  return table(
    ['Pipeline', 'State'],
    ['Rows', 'Dead letters', 'Lag', 'Complete through', 'Retention left', 'Version'],
    worstFirst(statuses).map((status) => [
      nameCell(selectorOf(status.config), status.config.table.location, status.cause),
      statePill(status.state),
      formatCount(status.totals.rows),
      formatCount(status.totals.deadLetters),
      status.lagRecords === undefined ? UNKNOWN : formatCount(status.lagRecords),
      ago(status.completeThroughMs, nowMs),
      status.retentionLeftMs === undefined ? UNKNOWN : formatDuration(status.retentionLeftMs),
      status.version ?? UNKNOWN,
    ]),
  );
}

function rescuedCard(statuses: readonly TableStatus[]): Html | undefined {
  const rows = statuses
    .flatMap(({ config, rescued }) => rescued.map((each) => ({ ...each, pipeline: selectorOf(config) })))
    .sort((a, b) => b.count - a.count)
    .map(({ pipeline, column, reason, command, count }) => [
      pipeline,
      html`<div class="name"><b>${column || 'Further columns'}</b><p>${reason}</p></div>`,
      html`<div class="name"><code>${command ?? UNKNOWN}</code></div>`,
      formatCount(count),
    ]);
  if (rows.length === 0) return undefined;
  const columns = table(['Pipeline', 'Column', 'To move them into it'], ['Values'], rows);
  return card('Rescued values', 'kept in _rescued, and missing from their column', columns);
}

function commits({ commits, nowMs }: IngesterView): Html {
  if (commits.length === 0) return empty('Nothing has been committed yet.');
  return table(
    ['When', 'Pipeline'],
    ['Version', 'Rows', 'Dead letters', 'Files', 'Size', 'Took'],
    commits
      .slice(0, COMMITS_SHOWN)
      .map((commit) => [
        ago(commit.atMs, nowMs),
        commit.pipeline,
        commit.version,
        formatCount(commit.rows),
        formatCount(commit.deadLetters),
        formatCount(commit.files),
        formatSize(commit.bytes),
        formatDuration(commit.durationMs),
      ]),
  );
}

function deadLetters(statuses: readonly TableStatus[]): Html {
  const byCode = new Map<string, number>();
  for (const [code, count] of statuses.flatMap(({ totals }) => Object.entries(totals.deadLettersByCode))) {
    byCode.set(code, (byCode.get(code) ?? 0) + count);
  }
  const reasons = [...byCode].sort(([, a], [, b]) => b - a);
  if (reasons.length === 0) return empty('None since this process started.');
  return html`<dl class="reasons">${reasons.map(
    ([code, count]) =>
      html`<div><dt><code>${code}</code></dt><dd>${formatCount(count)}</dd>${meter([['warn', count]], reasons[0]![1])}</div>`,
  )}</dl>`;
}
