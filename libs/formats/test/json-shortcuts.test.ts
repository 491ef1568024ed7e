import { formatValue, parseColumnType, parseValue, valueAt } from '@weir/columns';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decoderFor, feed } from './decoding.ts';

const RUNS = { seed: 1, numRuns: 1500 };

/** The value, or undefined if the message is refused. */
function decoded(decoder, message) {
  return feed(decoder, message) ? undefined : valueAt(decoder.finish().columns[0], 0);
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

it.each(['int', 'long', 'float', 'double'])('reads a bare %s as the general rules do', (name) => {
  const decoder = decoderFor({ v: name });
  const edges = fc.constantFrom('2147483647', '2147483648', '-2147483648', '-2147483649', '9007199254740993');
  const texts = fc.oneof(fc.stringMatching(/^-?\d{0,18}(\.\d{0,9})?([eE]-?\d)?$/), edges);
  fc.assert(
    fc.property(texts, (text) => {
      const expected = isJson(text) ? parseValue(parseColumnType(name), text) : undefined;
      expect(decoded(decoder, `{"v":${text}}`)).toBe(expected);
    }),
    RUNS,
  );
});

it.each(['timestamp', 'timestamp_ntz'])('reads a %s as the general rules do, after any other', (name) => {
  const decoder = decoderFor({ v: name });
  const texts = fc.stringMatching(
    /^(0001|1700|1969|2024|2026|2243|9999)-(02|12|13)-(01|29|30)T(00|23|24):(00|59|60):(00|59|60|5x)(\.\d{0,8})?(Z|Z|\+01:00)$/,
  );
  fc.assert(
    fc.property(texts, (text) => {
      expect(decoded(decoder, `{"v":"${text}"}`)).toBe(parseValue(parseColumnType(name), text));
    }),
    RUNS,
  );
});

it('tells apart keys of any length that differ in one byte', () => {
  for (const length of [1, 4, 5, 13, 14, 21, 22, 40, 124, 125, 300]) {
    const name = 'a'.repeat(length);
    const decoder = decoderFor({ [name]: 'int' });
    for (let at = 0; at < length; at++) {
      const other = `${name.slice(0, at)}b${name.slice(at + 1)}`;
      const messages = [`{"${name}":1}`, `{"${name}":1}`, `{"${other}":1}`, `{"${name}": 1}`];
      expect(messages.map((message) => decoded(decoder, message))).toEqual([1, 1, null, 1]);
    }
  }
});

it('reads a message among others as it does alone, and leaves their bytes as they were', () => {
  const inputs = { id: 'long', at: 'timestamp', ok: 'boolean', text: 'string', 'deep.price': 'double' };
  const whole = Buffer.from(
    '\ufeff{"id":12,"at":"2026-03-01T10:00:00.5Z","ok":false,"text":"é\\n","deep":{"price":1.25,"extra":[1]}} ',
  );
  const fetched = Buffer.concat([whole, whole, whole, whole]);
  const before = Buffer.from(fetched);
  const [alone, amongOthers] = [decoderFor(inputs), decoderFor(inputs)];
  const outcome = (decoder, fault) => {
    const { columns, rescued } = decoder.finish();
    return fault ?? [...columns, rescued].map((column) => formatValue(column.type, valueAt(column, 0)));
  };
  for (let length = whole.length; length >= 0; length--) {
    const found = outcome(amongOthers, amongOthers.decode(fetched, whole.length, whole.length + length));
    expect(found).toEqual(outcome(alone, feed(alone, whole.subarray(0, length))));
    expect(fetched.equals(before)).toBe(true);
  }
});
