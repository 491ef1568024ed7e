/** The paths of `get_json_object`, such as `$.items[*].id`. */

import { formatJson, type Json, wellFormed } from './syntax.ts';

const EVERY = Symbol('[*]');
/** `.*`, which Spark reads but never matches. */
const ANY_NAME = Symbol('.*');

/** A name, an index or a wildcard. */
export type Step = string | number | typeof EVERY | typeof ANY_NAME;

const STEP = /(\.\*|\['\*'\])|\.([^.[]+)|\['([^']+)'\]|\[(\d+|\*)\]/gy;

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

/** The texts of the values that a path selects. An empty list is written even where nothing was found. */
interface Selection {
  readonly texts: readonly string[];
  readonly isFound: boolean;
}

const NOTHING: Selection = { texts: [], isFound: false };

export function textAtPath(json: Json, path: readonly Step[]): string | null {
  const { texts, isFound } = select(json, path, 0, 'bare');
  return isFound ? texts.join(' ') : null;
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

function select(json: Json, path: readonly Step[], at: number, style: Style): Selection {
  const step = path[at];
  if (step === undefined) {
    if (json.kind === 'array' && style === 'flat') {
      return joined(json.items.map((item) => select(item, path, at, style)));
    }
    const isBare = json.kind === 'string' && style === 'bare';
    return { texts: [isBare ? wellFormed(json.text) : formatJson(json)], isFound: true };
  }
  if (json.kind === 'object') {
    for (const [name, value] of json.members) {
      const selection = name === step && value.kind !== 'null' ? select(value, path, at + 1, style) : NOTHING;
      if (selection.isFound) return selection;
    }
  }
  if (json.kind !== 'array') return NOTHING;
  if (typeof step === 'number') {
    const item = json.items[step];
    return item ? select(item, path, at + 1, path[at + 1] === EVERY ? 'listed' : style) : NOTHING;
  }
  if (step !== EVERY) return NOTHING;
  if (path[at + 1] === EVERY)
    return asList(joined(json.items.map((item) => select(item, path, at + 2, 'flat'))));
  const each = json.items.map((item) => select(item, path, at + 1, style === 'flat' ? style : 'listed'));
  if (style === 'listed') return asList(joined(each));
  // An outermost wildcard that finds one value gives it with no list around it.
  const count = each.filter(({ isFound }) => isFound).length;
  if (count === 0) return NOTHING;
  return count === 1 ? joined(each) : asList(joined(each));
}
