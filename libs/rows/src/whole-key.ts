import { BytesBuilder } from '@weir/columns';
import { jsonOfMessage, LONE_VALUE } from '@weir/formats';
import type { Step } from './program.ts';

const WRAPPING = `{"${LONE_VALUE}":`.length;

/** `$key` as text: a lone value's own text, a record's JSON, or the bytes of a key that names no schema. */
export function readWholeKey(slot: number): Step {
  const builder = new BytesBuilder({ kind: 'binary' });
  return ({ chunk, records, columns, onFault }) => {
    const { schemas, starts, ends } = chunk.bodies('keys')!;
    for (const [row, record] of records.entries()) {
      const schema = schemas[record];
      const bytes = chunk.bytes[record]!;
      if (chunk.keys.isAbsent(record)) builder.appendNull();
      else if (!schema) builder.append(bytes, starts[record]!, ends[record]!);
      else {
        const json = 'code' in schema ? schema : jsonOfMessage(schema, bytes, starts[record]!, ends[record]!);
        if (json instanceof Uint8Array) builder.appendValue('isLoneValue' in schema ? loneText(json) : json);
        else {
          builder.appendNull();
          onFault(row, { ...json, message: `$key: ${json.message}` });
        }
      }
    }
    columns[slot] = builder.finish();
  };
}

function loneText(json: Uint8Array): string | null {
  const text = Buffer.from(json.subarray(WRAPPING, -1)).toString();
  return text.startsWith('"') || text === 'null' ? JSON.parse(text) : text || null;
}
