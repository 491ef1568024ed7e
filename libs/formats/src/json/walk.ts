/** Lists the parts of JSON that has already been checked, for work off the fast path. */

import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import type { JsonSource } from './source.ts';

export interface JsonMember {
  readonly name: string;
  readonly keyStart: number;
  readonly valueStart: number;
  readonly valueEnd: number;
}

export function membersAt(source: JsonSource, start: number): JsonMember[] {
  const members: JsonMember[] = [];
  for (let at = source.skipSpace(start + 1); source.bytes[at] !== CLOSE_BRACE; ) {
    const valueStart = source.skipColon(source.skipString(at));
    const valueEnd = source.skipValue(valueStart, 0);
    if (valueEnd < 0) throw new Error('Walked JSON that is not valid');
    needMemory(2 * OBJECT_BYTES + valueStart - at);
    members.push({ name: source.stringAt(at), keyStart: at, valueStart, valueEnd });
    at = source.skipSeparator(valueEnd, CLOSE_BRACE);
  }
  return members;
}

/** Where each element starts. */
export function elementsAt(source: JsonSource, start: number): number[] {
  const starts: number[] = [];
  for (let at = source.skipSpace(start + 1); source.bytes[at] !== CLOSE_BRACKET; ) {
    if (at < 0) throw new Error('Walked JSON that is not valid');
    needMemory(OBJECT_BYTES);
    starts.push(at);
    at = source.skipSeparator(source.skipValue(at, 0), CLOSE_BRACKET);
  }
  return starts;
}

/** Whether the value says no more than its absence would, where it has no column: null, `[]`, or an object of such. */
export function isVacant(source: JsonSource, start: number): boolean {
  const { bytes } = source;
  if (bytes[start] === OPEN_BRACKET) return bytes[source.skipSpace(start + 1)] === CLOSE_BRACKET;
  if (bytes[start] !== OPEN_BRACE) return source.isNull(start);
  for (let at = source.skipSpace(start + 1); bytes[at] !== CLOSE_BRACE; ) {
    const valueStart = source.skipColon(source.skipString(at));
    if (!isVacant(source, valueStart)) return false;
    at = source.skipSeparator(source.skipValue(valueStart, 0), CLOSE_BRACE);
  }
  return true;
}
