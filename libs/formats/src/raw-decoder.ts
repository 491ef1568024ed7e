import { isUtf8 } from 'node:buffer';
import { createBuilder, createTextAppender, type RowFault, timeZoneNamed } from '@weir/columns';
import { foldCase } from './field-matching.ts';
import {
  type DecodePlan,
  type Fault,
  MAX_RECORD_BYTES,
  type RecordDecoder,
  textFault,
  tooLarge,
  toRowFault,
} from './record-decoder.ts';
import { LONE_VALUE } from './schemas/message-schema.ts';

/** A raw message has one field, `value`: its bytes, or what they spell as text. Nothing in it is unknown. */
export function createRawDecoder(plan: DecodePlan): RecordDecoder {
  const timeZone = timeZoneNamed(plan.timeZone);
  const rescued = plan.unknownFields === 'rescue' ? createBuilder({ kind: 'string' }) : undefined;
  const builders = plan.inputs.map(({ type }) => createBuilder(type));
  const readers = plan.inputs.map(({ path, type, nullable }, i) => {
    const append = createTextAppender(builders[i]!, { timeZone });
    const isValue = path.length === 0 || foldCase(path.join('.')) === LONE_VALUE;
    return (bytes: Uint8Array, start: number, end: number): Fault | undefined => {
      if (!isValue) {
        builders[i]!.appendNull();
        return nullable
          ? undefined
          : { code: 'missing_value', problem: 'is not in a raw message', path: [...path] };
      }
      if (type.kind === 'string' && !isUtf8(bytes.subarray(start, end))) {
        return { code: 'invalid_utf8', problem: 'is not valid UTF-8', path: [] };
      }
      const fault = append(bytes, start, end);
      return fault && textFault(type, fault, 'raw text');
    };
  });
  let length = 0;
  return {
    decode(bytes, start, end): RowFault | undefined {
      if (end - start > MAX_RECORD_BYTES) return toRowFault(tooLarge(end - start));
      for (const read of readers) {
        const fault = read(bytes, start, end);
        if (!fault) continue;
        for (const builder of builders) builder.truncate(length);
        return toRowFault(fault);
      }
      rescued?.appendNull();
      length++;
      return undefined;
    },
    finish() {
      const columns = builders.map((builder) => builder.finish());
      const decoded = { length, columns, rescued: rescued?.finish(), rowsWithIgnoredFields: 0 };
      length = 0;
      return decoded;
    },
  };
}
