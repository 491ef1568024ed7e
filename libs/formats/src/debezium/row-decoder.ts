/** In JSON with no schema, only a column's declared type can say that a number is a date, or text a decimal. */
import { type ColumnType, formatDate, type RowFault } from '@weir/columns';
import { Malformed } from '../binary/bytes.ts';
import { boundFor, decimalText, isBase64, variableDecimalAt } from '../connect/logical-types.ts';
import { foldCase } from '../field-matching.ts';
import { OPEN_BRACE, OPEN_BRACKET, QUOTE } from '../json/characters.ts';
import { createJsonDecoder } from '../json/json-decoder.ts';
import { JsonSource } from '../json/source.ts';
import { elementsAt, type JsonMember, membersAt, withValues } from '../json/walk.ts';
import type { DecodePlan, RecordDecoder } from '../record-decoder.ts';

const source = new JsonSource();

function isEncoded(type: ColumnType): boolean {
  return type.kind === 'array'
    ? isEncoded(type.element)
    : ['date', 'timestamp', 'decimal', 'double'].includes(type.kind);
}

/** The JSON that means what the value at `at` does. Undefined if that is the value itself. */
function meaningAt(at: number, type: ColumnType): string | undefined {
  const first = source.bytes[at];
  if (type.kind === 'array') {
    if (first !== OPEN_BRACKET) return undefined;
    return `[${elementsAt(source, at).map((start) => meaningAt(start, type.element) ?? source.textAt(start))}]`;
  }
  if (type.kind === 'date') {
    const days = source.textAt(at);
    if (!/^-?\d{1,10}$/.test(days)) return undefined;
    return `"${boundFor('date', BigInt(days)) ?? formatDate(Number(days))}"`;
  }
  if (type.kind === 'timestamp') {
    const bound = first === QUOTE ? boundFor('timestamp', source.stringAt(at)) : undefined;
    return bound && `"${bound}"`;
  }
  if (first === OPEN_BRACE) return variableDecimalAt(source, at);
  const text = first === QUOTE ? source.stringAt(at) : '';
  if (type.kind !== 'decimal' || !isBase64(text)) return undefined;
  if (!/^\+?\d+(e\+?\d+)?$/i.test(text)) return decimalText(text, type.scale);
  throw new Malformed(
    'has a decimal that reads both as base64 and as a number; let Debezium send schemas, or, if it sends ' +
      'decimals as strings, declare the column with "from: trim(...)"',
    'type_mismatch',
  );
}

/** For valid JSON objects, such as the rows of `readChangeEvent`. */
export function createChangeRowDecoder(plan: DecodePlan): RecordDecoder {
  const inner = createJsonDecoder(plan);
  const encoded = plan.inputs.filter(
    ({ path, type, decoding }) =>
      path.length === 1 && isEncoded(type) && (!decoding?.isExact || type.kind === 'timestamp'),
  );
  if (encoded.length === 0) return inner;
  const types = new Map(encoded.map(({ path, type }) => [foldCase(path[0]!), type]));
  const decodeEncoded = (row: Uint8Array): RowFault | undefined => {
    source.load(row);
    const meanings = new Map<JsonMember, string>();
    for (const member of membersAt(source, 0)) {
      const type = types.get(foldCase(member.name));
      try {
        const meaning = type && meaningAt(member.valueStart, type);
        if (meaning) meanings.set(member, meaning);
      } catch (error) {
        if (!(error instanceof Malformed)) throw error;
        return { ...error.fault, message: `${error.message} (field ${JSON.stringify(member.name)})` };
      }
    }
    const plain = withValues(source, { valueStart: 0, valueEnd: row.length }, meanings);
    return inner.decode(plain, 0, plain.length);
  };
  return {
    decode: (bytes, start, end, schema) =>
      schema ? inner.decode(bytes, start, end, schema) : decodeEncoded(bytes.subarray(start, end)),
    finish: () => inner.finish(),
  };
}
