/** One figure over time, as an area chart. */
import { formatDuration } from '@weir/runtime';
import { type Html, html } from './html.ts';

const WIDTH = 600;
const HEIGHT = 100;
/** Each has a round half, for the middle line. */
const ROUND_FACTORS = [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10];

export interface Point {
  readonly atMs: number;
  readonly value: number;
}

export function chart(points: readonly Point[], colour: 'first' | 'second', label: string): Html {
  if (points.length < 2) return html`<p class="empty chart-space">Collecting the first samples.</p>`;
  const startMs = points[0]!.atMs;
  const spanMs = Math.max(1000, points.at(-1)!.atMs - startMs);
  const top = roundAbove(Math.max(4, ...points.map(({ value }) => value)));
  const line = points
    .map(({ atMs, value }) => [((atMs - startMs) / spanMs) * WIDTH, (1 - value / top) * HEIGHT])
    .map((pair) => pair.map((each) => each.toFixed(1)).join(','))
    .join(' ');
  const before = (share: number): string =>
    `${formatDuration(Math.round((spanMs * share) / 1000) * 1000)} ago`;
  return html`<figure class="chart chart-space ${colour}">
    <div class="values">${[top, top / 2, 0].map((value) => html`<span>${brief(value)}</span>`)}</div>
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${label} over time">
      <path class="grid" d="${[0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`)}"/>
      <polygon points="0,${HEIGHT} ${line} ${WIDTH},${HEIGHT}"/>
      <polyline points="${line}"/>
    </svg>
    <div class="times"><span>${before(1)}</span><span>${before(0.5)}</span><span>now</span></div>
  </figure>`;
}

function roundAbove(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * (ROUND_FACTORS.find((factor) => power * factor >= value) ?? 10);
}

function brief(value: number): string {
  return value.toLocaleString('en-US', { notation: 'compact', maximumFractionDigits: 1 });
}

/** The last few of something, oldest first. */
export class Recent<T> {
  private readonly kept: T[] = [];

  constructor(private readonly capacity: number) {}

  get items(): readonly T[] {
    return this.kept;
  }

  add(item: T): void {
    if (this.kept.push(item) > this.capacity) this.kept.shift();
  }
}
