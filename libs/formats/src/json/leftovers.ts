/** Finds what a checked message holds beyond its row, by a walk of its own: slow, but right in every case. */
import { decodeUtf8, type Field } from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { type Claims, claimsOfAnyField, claimsOfElement, indexOfClaims, isTakenWhole } from '../claims.ts';
import { OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import type { JsonSource } from './source.ts';
import { elementsAt, isVacant, membersAt } from './walk.ts';

export interface Leftover {
  readonly json: string;
  /** Of the first unknown field. */
  readonly path: (string | number)[];
}

export class Leftovers {
  /** Where the values start that did not fit their columns. */
  readonly misfits: Set<number> = new Set();

  constructor(
    private readonly source: JsonSource,
    private readonly omitsVacant: boolean,
  ) {}

  at(start: number, claims: Claims): Leftover | undefined {
    const { source, misfits } = this;
    needMemory(2 * OBJECT_BYTES);
    if (misfits.has(start)) return { json: source.textAt(start), path: [] };
    if (misfits.size === 0 && isTakenWhole(claims)) return undefined;
    if (source.bytes[start] === OPEN_BRACE) return this.ofObject(start, claims);
    return source.bytes[start] === OPEN_BRACKET ? this.ofArray(start, claims) : undefined;
  }

  private ofObject(start: number, claims: Claims): Leftover | undefined {
    const { source } = this;
    // A repeated field replaces the earlier one, and what was unknown inside it.
    const members = new Map(membersAt(source, start).map((member) => [member.name, member]));
    const takers = new Map<string, Field[]>();
    for (const [field, key] of indexOfClaims(claims).choose(members.keys()))
      takers.set(key, [...(takers.get(key) ?? []), field]);
    const ofAny = claimsOfAnyField(claims);
    const all = [...members.values()].flatMap(({ name, keyStart, valueStart, valueEnd }): Leftover | [] => {
      needMemory(2 * OBJECT_BYTES + valueEnd - keyStart);
      const fields = takers.get(name) ?? [];
      if (fields.length + ofAny.length === 0) {
        if (this.omitsVacant && isVacant(source, valueStart)) return [];
        return { json: decodeUtf8(source.bytes, keyStart, valueEnd), path: [name] };
      }
      const inner = this.at(valueStart, [...ofAny, ...fields.map(({ type }) => type)]);
      const key = fields.flatMap(({ reading }) => reading?.names ?? [])[0] ?? name;
      return inner ? { json: `${JSON.stringify(key)}:${inner.json}`, path: [name, ...inner.path] } : [];
    });
    return all[0] && { json: `{${all.map(({ json }) => json).join(',')}}`, path: all[0].path };
  }

  /** Elements with nothing left over become null, so that the others keep their positions. */
  private ofArray(start: number, claims: Claims): Leftover | undefined {
    const own = claimsOfElement(claims);
    const all = elementsAt(this.source, start).map((at) => this.at(at, own));
    const index = all.findIndex((leftover) => leftover !== undefined);
    if (index < 0) return undefined;
    while (all.at(-1) === undefined) all.pop();
    return {
      json: `[${all.map((item) => item?.json ?? 'null').join(',')}]`,
      path: [index, ...all[index]!.path],
    };
  }
}
