/** Checks and edits a whole JSON message, for work off the fast path. */
import type { RowFault } from '@weir/columns';
import { toRowFault } from './faults.ts';
import { FAILED, type JsonSource } from './json/source.ts';
import type { JsonMember } from './json/walk.ts';
import { MAX_RECORD_BYTES } from './limits.ts';

export type JsonSpan = Pick<JsonMember, 'valueStart' | 'valueEnd'>;

/** Returns where the one valid value starts. */
export function loadDocument(source: JsonSource, message: Uint8Array): number | RowFault {
  if (message.length > MAX_RECORD_BYTES) {
    const problem = `has ${message.length} bytes; the limit is ${MAX_RECORD_BYTES}`;
    return toRowFault({ code: 'record_too_large', problem, path: [] });
  }
  source.load(message);
  const hasByteOrderMark = message[0] === 0xef && message[1] === 0xbb && message[2] === 0xbf;
  const start = source.skipSpace(hasByteOrderMark ? 3 : 0);
  const end = source.skipValue(start, 0);
  if (end !== FAILED && source.skipSpace(end) === source.end) return start;
  if (end !== FAILED) source.failSyntax(source.skipSpace(end), 'nothing more after the value');
  return toRowFault(source.fault);
}

/** A copy of a value, with other JSON in place of some of its parts, which must be given in order. */
export function withValues(
  source: JsonSource,
  whole: JsonSpan,
  values: ReadonlyMap<JsonSpan, string>,
): Uint8Array {
  const parts: Uint8Array[] = [];
  let at = whole.valueStart;
  for (const [{ valueStart, valueEnd }, json] of values) {
    parts.push(source.bytes.subarray(at, valueStart), Buffer.from(json));
    at = valueEnd;
  }
  return Buffer.concat([...parts, source.bytes.subarray(at, whole.valueEnd)]);
}
