/** How a state is shown, and what the states of all tables add up to. */
import type { Cause } from '../monitoring.ts';
import { type Html, html } from './html.ts';

/** Worst first. */
const TONES = {
  stalled: 'bad',
  stopped: 'bad',
  failing: 'bad',
  waiting: 'warn',
  paused: 'warn',
  starting: 'quiet',
  running: 'good',
} as const;

type PipelineState = keyof typeof TONES;

export interface Verdict {
  readonly tone: (typeof TONES)[PipelineState];
  readonly text: string;
}

interface Stated {
  readonly state: PipelineState;
}

export function worstFirst<T extends Stated>(items: readonly T[]): T[] {
  const order = Object.keys(TONES);
  return items.toSorted((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
}

export function verdictOf(items: readonly Stated[], noun: string): Verdict {
  const state = worstFirst(items)[0]?.state;
  if (state === undefined) return { tone: 'quiet', text: `No ${noun} yet` };
  const count = items.filter((item) => item.state === state).length;
  const share = count === items.length ? `All ${count}` : `${count} of ${items.length}`;
  const text = items.length === 1 ? state[0]!.toUpperCase() + state.slice(1) : `${share} ${noun}s ${state}`;
  return { tone: TONES[state], text };
}

export function statePill(state: PipelineState): Html {
  return html`<span class="pill ${TONES[state]}">${state}</span>`;
}

export function nameCell(name: string, location: string, cause: Cause | undefined): Html {
  const why =
    cause && html`<p class="why">${cause.message}${cause.hint && html`<small>${cause.hint}</small>`}</p>`;
  return html`<div class="name"><b>${name}</b><code>${location}</code>${why}</div>`;
}
