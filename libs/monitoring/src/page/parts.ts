/** The pieces that both services' pages are made of. */
import type { TableStats } from '@weir/maintenance';
import { formatCount, formatDuration } from '@weir/runtime';
import { type Content, type Html, html } from './html.ts';

export const UNKNOWN = '–';
const MAX_ROWS = 50;

export function sum<T>(items: readonly T[], count: (item: T) => number): number {
  return items.reduce((total, item) => total + count(item), 0);
}

export function ago(thenMs: number | undefined, nowMs: number): string {
  if (thenMs === undefined) return UNKNOWN;
  const seconds = Math.round((nowMs - thenMs) / 1000);
  return seconds < 1 ? 'just now' : `${formatDuration(seconds * 1000)} ago`;
}

export function tile(label: string, value: string, note: string): Html {
  return html`<section class="tile"><h2>${label}</h2><strong>${value}</strong><p>${note}</p></section>`;
}

export function card(title: string, note: string, body: Html): Html {
  return html`<section class="card" aria-label="${title}"><header><h2>${title}</h2><p>${note}</p></header>${body}</section>`;
}

export function empty(text: string): Html {
  return html`<p class="empty">${text}</p>`;
}

/** The columns of words come first, then those of figures. */
export function table(
  words: readonly string[],
  figures: readonly string[],
  rows: readonly Content[][],
): Html {
  const kind = (column: number): string => (column < words.length ? 'word' : 'figure');
  const head = [...words, ...figures].map((name, column) => html`<th class="${kind(column)}">${name}</th>`);
  const body = rows
    .slice(0, MAX_ROWS)
    .map(
      (cells) =>
        html`<tr>${cells.map((cell, column) => html`<td class="${kind(column)}">${cell}</td>`)}</tr>`,
    );
  const rest =
    rows.length > MAX_ROWS
      ? empty(`And ${formatCount(rows.length - MAX_ROWS)} more: see status.json.`)
      : undefined;
  return html`<div class="scroll"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>${rest}`;
}

/** A bar of coloured shares. It is SVG because the page's policy allows no style attributes. */
export function meter(shares: readonly (readonly [colour: string, amount: number])[], whole: number): Html {
  const bars = shares.map(([colour, amount], index) => {
    const start = sum(shares.slice(0, index), ([, earlier]) => earlier);
    return html`<rect class="${colour}" x="${start}" width="${amount}" height="1"/>`;
  });
  return html`<svg class="meter" viewBox="0 0 ${whole || 1} 1" preserveAspectRatio="none" aria-hidden="true">${bars}</svg>`;
}

export function partitionsCard(stats: readonly TableStats[], tableCount: number, ifNone: string): Html {
  if (stats.length === 0) return card('Table partitions', '', empty(ifNone));
  const shares = (['compacted', 'sealed', 'open'] as const).map(
    (state) => [state, sum(stats, ({ partitions }) => partitions[state])] as const,
  );
  const legend = shares.map(
    ([state, count]) => html`<div class="${state}"><dt>${state}</dt><dd>${formatCount(count)}</dd></div>`,
  );
  const files = `${formatCount(sum(stats, (census) => census.files))} files`;
  return card(
    'Table partitions',
    stats.length < tableCount ? `${files} in ${stats.length} of ${tableCount} tables` : files,
    html`${meter(
      shares,
      sum(shares, ([, count]) => count),
    )}<dl class="legend">${legend}</dl>`,
  );
}
