import { formatColumnType, parseColumnType, valueAt } from '@weir/columns';
import { createJsonDecoder, inferFields } from '@weir/formats';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { feed } from './decoding.ts';

function rescue(fields, messages) {
  const inputs = fields.map(({ name, type, nullable }) => ({ path: [name], type, nullable }));
  const decoder = createJsonDecoder({ inputs, unknownFields: 'rescue', timeZone: 'UTC' });
  expect(messages.flatMap((message) => feed(decoder, message) ?? [])).toEqual([]);
  return decoder.finish().rescued;
}

/** Also checks that the messages fit the new fields, and that a second look adds nothing. */
function infer(messages, { existing, maxColumns = 1000 } = {}) {
  const before = existing ? parseColumnType(`struct<${existing}>`).fields : [];
  const fields = inferFields(before, rescue(before, messages), { maxColumns });
  const rescued = rescue(fields, messages);
  expect(inferFields(fields, rescued, { maxColumns })).toBe(fields);
  return {
    columns: formatColumnType({ kind: 'struct', fields }).slice('struct<'.length, -1),
    left: messages.flatMap((_, row) => valueAt(rescued, row) ?? []),
  };
}

it.each([
  [['true', 'null'], 'boolean'],
  [['1', '9007199254740993'], 'bigint'],
  [['1', '2.5'], 'double'],
  [['18446744073709551615'], 'decimal(38,0)'],
  [['9007199254740993', '0.5'], 'string'],
  [['"2026-03-01T12:00:00+01:00"'], 'timestamp'],
  [['"2026-03-01T12:00:00Z"', '"soon"'], 'string'],
  [['"2026-03-01"'], 'string'],
  [['1', '"a"', '{}'], 'string'],
  [['[]', '[{"a":1},{"b":[true]}]'], 'array<struct<a: bigint, b: array<boolean>>>'],
  [['{"17":1,"2026-03-01":2}'], 'map<string, bigint>'],
  [Array.from({ length: 60 }, (_, i) => `{"user${i}":true}`), 'map<string, boolean>'],
])('types %j', (values, type) => {
  expect(infer(values.map((value) => `{"v":${value}}`))).toEqual({ columns: `v: ${type}`, left: [] });
});

it('never makes two columns of names that differ by case', () => {
  expect(infer(['{"lotId":1}', '{"LOTID":2}']).columns).toBe('lotId: bigint');
});

it('leaves in _rescued what has no type yet, or a name that Delta forbids', () => {
  const message = '{"a":null,"b":[],"c":{},"d e":1,"":1,"_Rescued":1}';
  expect(infer([message])).toEqual({ columns: '', left: [message] });
});

it('extends structs at any depth, up to maxColumns', () => {
  const existing = 'l: array<struct<a: int>>, s: struct<a: int not null>';
  expect(infer(['{"l":[{},{"b":"x"}],"S":{"a":1,"c":1,"d":2},"e":3}'], { existing, maxColumns: 4 })).toEqual({
    columns: 'l: array<struct<a: int, b: string>>, s: struct<a: int not null, c: bigint>',
    left: ['{"S":{"d":2},"e":3}'],
  });
});

it('gives fields that hold the messages they came from', () => {
  const message = fc.dictionary(fc.constantFrom('a', 'A', 'b', 'c'), fc.jsonValue({ maxDepth: 3 }));
  const property = fc.property(fc.array(message, { maxLength: 4 }), fc.nat(20), (messages, maxColumns) => {
    const texts = messages.map((value) => JSON.stringify(value));
    infer(texts, { maxColumns });
  });
  fc.assert(property, { seed: 3, numRuns: 200 });
});
