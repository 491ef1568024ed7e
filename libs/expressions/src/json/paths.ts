/** The paths of `get_json_object`, such as `$.items[*].id`. */

import { formatJson, formatJsonEscaped, type Json, wellFormed } from './syntax.ts';

const EVERY = Symbol('[*]');
/** `.*`, which Spark reads but never matches. */
const ANY_NAME = Symbol('.*');

/** A name, an index or a wildcard. */
export type Step = string | number | typeof EVERY | typeof ANY_NAME;

/** Spark skips blanks before a name or an index. */
const STEP = /(\.\*|\['\*'\])|\.\s*([^\s.[][^.[]*)|\['\s*([^\s'][^']*)'\]|\[(\s*\d+|\*)\]/gy;

/** Undefined if it is no path. */
export function parsePath(path: string): Step[] | undefined {
  const rest = path.slice(1);
  const matches = [...rest.matchAll(STEP)];
  if (path[0] !== '$' || matches.map(([text]) => text).join('') !== rest) return undefined;
  return matches.map(([, anyName, name, quotedName, index]) => {
    if (anyName) return ANY_NAME;
    return name ?? quotedName ?? (index === '*' ? EVERY : Number(index));
  });
}

/** `bare` leaves a string unquoted, `listed` is inside a wildcard's list, and `flat` also spreads arrays. */
type Style = 'bare' | 'listed' | 'flat';
type Format = (json: Json) => string;

/** The texts of the values that a path selects. An empty list is written even where nothing was found. */
interface Selection {
  readonly texts: readonly string[];
  readonly isFound: boolean;
}

const NOTHING: Selection = { texts: [], isFound: false };

export function textAtPath(json: Json, path: readonly Step[]): string | null {
  const { texts, isFound } = select(json, path, 0, 'bare', formatJsonEscaped);
  return isFound ? texts.join(',') : null;
}

function joined(selections: readonly Selection[]): Selection {
  return {
    texts: selections.flatMap(({ texts }) => texts),
    isFound: selections.some(({ isFound }) => isFound),
  };
}

function asList({ texts, isFound }: Selection): Selection {
  return { texts: [`[${texts.join(',')}]`], isFound };
}

function select(json: Json, path: readonly Step[], at: number, style: Style, format: Format): Selection {
  const step = path[at];
  if (step === undefined) {
    if (json.kind === 'array' && style === 'flat') {
      return joined(json.items.map((item) => select(item, path, at, style, format)));
    }
    if (json.kind !== 'string' || style !== 'bare') return { texts: [format(json)], isFound: true };
    return wellFormed(json.text) === json.text ? { texts: [json.text], isFound: true } : NOTHING;
  }
  if (json.kind === 'object') {
    const tried: Selection[] = [];
    for (const [name, value] of json.members) {
      if (name !== step || value.kind === 'null' || tried.at(-1)?.isFound) continue;
      tried.push(select(value, path, at + 1, style, format));
    }
    return joined(tried);
  }
  if (json.kind !== 'array') return NOTHING;
  if (typeof step === 'number') {
    const item = json.items[step];
    return item ? select(item, path, at + 1, path[at + 1] === EVERY ? 'listed' : style, format) : NOTHING;
  }
  if (step !== EVERY) return NOTHING;
  const inEach = (next: number, inner: Style, innerFormat: Format): Selection[] =>
    json.items.map((item) => select(item, path, next, inner, innerFormat));
  if (path[at + 1] === EVERY) return asList(joined(inEach(at + 2, 'flat', format)));
  if (style === 'listed') return asList(joined(inEach(at + 1, style, format)));
  // An outermost wildcard escapes no surrogates, and puts no list around a single value.
  const each = inEach(at + 1, style === 'flat' ? style : 'listed', formatJson);
  const count = each.filter(({ isFound }) => isFound).length;
  if (count === 0) return NOTHING;
  return count === 1 ? joined(each) : asList(joined(each));
}
