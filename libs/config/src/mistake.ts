import { WeirError } from '@weir/runtime';
import { distance } from 'fastest-levenshtein';
import type { Setting } from './setting.ts';

export interface Mistake {
  readonly line: number;
  readonly message: string;
}

const MAX_MISTAKES_SHOWN = 50;
const MAX_QUOTED_LENGTH = 60;

export function mistakeAt(setting: Setting, problem: string): Mistake {
  return { line: setting.line, message: `${setting.name}: ${problem}` };
}

export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `${text.slice(0, MAX_QUOTED_LENGTH)}...` : text);
}

/** A setting's text for a message, unless it came from a variable or a file. */
export function quoteSetting(setting: Setting): string {
  return setting.isExpanded ? 'its expanded value' : quote(setting.text ?? '');
}

export function nearestName(name: string, candidates: Iterable<string>): string | undefined {
  const simplify = (text: string): string => text.slice(0, 256).toLowerCase().replace(/[-_.]/g, '');
  const wanted = simplify(name);
  let nearest: string | undefined;
  let least = Math.max(2, Math.floor(wanted.length / 3)) + 1;
  for (const candidate of candidates) {
    const other = simplify(candidate);
    const extendsIt = wanted.length >= 4 && (other.startsWith(wanted) || wanted.startsWith(other));
    const edits = Math.min(distance(wanted, other), extendsIt ? 2 : Number.POSITIVE_INFINITY);
    if (edits < least && edits < wanted.length) [nearest, least] = [candidate, edits];
  }
  return nearest;
}

/** A sentence to append to a message, or nothing. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const nearest = nearestName(name, candidates);
  return nearest === undefined ? '' : `. Did you mean ${quote(nearest)}?`;
}

/** One error for all that is wrong, a line for each mistake, in the order of the file. */
export function configError(mistakes: readonly Mistake[], originOf: (line: number) => string): WeirError {
  const sorted = mistakes.toSorted((a, b) => a.line - b.line);
  const lines = [...new Set(sorted.map(({ line, message }) => `${originOf(line)}: ${message}`))];
  const shown = lines.slice(0, MAX_MISTAKES_SHOWN);
  if (lines.length > shown.length) shown.push(`and ${lines.length - shown.length} more`);
  const heading = lines.length > 1 ? [`The config has ${lines.length} mistakes:`] : [];
  return new WeirError('usage', 'invalid_config', [...heading, ...shown].join('\n  '));
}

export type Mistakes = Generator<Mistake>;

export function* together(section: Setting, one: string, other: string): Mistakes {
  if (section.at(one).isStated === section.at(other).isStated) return;
  const [stated, missing] = section.at(one).isStated ? [one, other] : [other, one];
  yield mistakeAt(section.at(stated), `needs ${missing} beside it`);
}
