/** Finds a checked message's unknown fields by a walk of its own: slow, but right in every case. */
import { decodeUtf8 } from '@weir/columns';
import { type Claims, claimsOfElement, claimsOfField, foldCase, isTakenWhole } from '../claims.ts';
import { OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import type { JsonSource } from './source.ts';
import { elementsAt, membersAt } from './walk.ts';

export interface Leftover {
  readonly json: string;
  /** Of the first unknown field. */
  readonly path: (string | number)[];
}

export function leftoverAt(source: JsonSource, at: number, claims: Claims): Leftover | undefined {
  const first = source.bytes[at];
  if ((first !== OPEN_BRACE && first !== OPEN_BRACKET) || isTakenWhole(claims)) return undefined;
  return first === OPEN_BRACE ? leftoverOfObject(source, at, claims) : leftoverOfArray(source, at, claims);
}

function leftoverOfObject(source: JsonSource, start: number, claims: Claims): Leftover | undefined {
  const isMap = claims.some((type) => type.kind === 'map');
  const leftovers = new Map<string, Leftover>();
  for (const { name, keyStart, valueStart, valueEnd } of membersAt(source, start)) {
    const own = claimsOfField(claims, name);
    if (own.length === 0) {
      leftovers.set(name, { json: decodeUtf8(source.bytes, keyStart, valueEnd), path: [name] });
      continue;
    }
    // A repeated field replaces the earlier one, and what was unknown inside it.
    const identity = isMap ? name : foldCase(name);
    const inner = leftoverAt(source, valueStart, own);
    if (!inner) leftovers.delete(identity);
    else
      leftovers.set(identity, {
        json: `${JSON.stringify(name)}:${inner.json}`,
        path: [name, ...inner.path],
      });
  }
  const all = [...leftovers.values()];
  return all[0] && { json: `{${all.map(({ json }) => json).join(',')}}`, path: all[0].path };
}

/** Elements with nothing unknown become null, so that the others keep their positions. */
function leftoverOfArray(source: JsonSource, start: number, claims: Claims): Leftover | undefined {
  const own = claimsOfElement(claims);
  const all = elementsAt(source, start).map((at) => leftoverAt(source, at, own));
  const index = all.findIndex((leftover) => leftover !== undefined);
  if (index < 0) return undefined;
  while (all.at(-1) === undefined) all.pop();
  return {
    json: `[${all.map((item) => item?.json ?? 'null').join(',')}]`,
    path: [index, ...all[index]!.path],
  };
}
