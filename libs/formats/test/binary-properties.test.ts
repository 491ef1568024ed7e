import { formatValueAsJson, parseColumnDeclaration, valueAt } from '@weir/columns';
import avsc from 'avsc';
import fc from 'fast-check';
import protobuf from 'protobufjs';
import { describe, expect, it } from 'vitest';
import { createJsonDecoder } from '../src/json/json-decoder.ts';
import { parseSchemaFile } from '../src/schemas/framing.ts';
import { createSchemaDecoder, jsonOfMessage } from '../src/schemas/schema-decoder.ts';

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
const AVRO = record('R', {
  n: 'int',
  text: 'string',
  ratio: 'double',
  flag: 'boolean',
  tags: { type: 'array', items: 'string' },
  counts: { type: 'map', values: 'int' },
  inner: ['null', record('I', { n: 'int', next: ['null', 'I'] })],
  at: { type: 'long', logicalType: 'timestamp-millis' },
  price: { type: 'bytes', logicalType: 'decimal', precision: 20, scale: 2 },
});
const PROTO = `syntax = "proto3";
  message R { sint32 n = 1; string text = 2; double ratio = 3; bool flag = 4; repeated string tags = 5;
    map<string, int32> counts = 6; I inner = 7; message I { int32 n = 1; I next = 2; } }`;

const schemaOf = (format, text) =>
  parseSchemaFile({ format, text, references: [], label: 'test' }, undefined);
const avroType = avsc.Type.forSchema(structuredClone(AVRO));
const protoType = protobuf.parse(PROTO).root.lookupType('R');
const FORMATS = {
  avro: { schema: schemaOf('avro', JSON.stringify(AVRO)), encode: (value) => avroType.toBuffer(value) },
  protobuf: {
    schema: schemaOf('protobuf', PROTO),
    encode: (value) => Buffer.from(protoType.encode(value).finish()),
  },
};

const text = fc.string({ unit: 'binary', maxLength: 6 });
const inner = (next) => fc.option(fc.record({ n: fc.integer(), next }));
const values = fc.record({
  n: fc.integer(),
  text,
  ratio: fc.double({ noNaN: true, noDefaultInfinity: true }).map((x) => x + 0),
  flag: fc.boolean(),
  tags: fc.array(text, { maxLength: 3 }),
  counts: fc.dictionary(fc.constantFrom('a', 'b', 'é'), fc.integer()),
  inner: inner(inner(fc.constant(null))),
  at: fc.integer({ min: -1e13, max: 1e14 }),
  price: fc.uint8Array({ minLength: 1, maxLength: 8 }).map((bytes) => Buffer.from(bytes)),
});

function rowsOf({ columns, rescued, length }) {
  const all = rescued ? [...columns, rescued] : columns;
  expect(all.map((column) => column.length)).toEqual(all.map(() => length));
  return Array.from({ length }, (_, row) =>
    all.map((column) => formatValueAsJson(column.type, valueAt(column, row))),
  );
}

const planOf = (fields, unknownFields = 'rescue') => ({
  inputs: fields.map(({ name, ...rest }) => ({ path: name.split('.'), ...rest })),
  unknownFields,
  timeZone: 'Asia/Tokyo',
});
const declared = (columns) =>
  Object.entries(columns).map(([name, type]) => ({ name, ...parseColumnDeclaration(type) }));

describe.each(Object.entries(FORMATS))('%s', (_, { schema, encode }) => {
  it('reads what another implementation writes', () => {
    const decoder = createSchemaDecoder(planOf(schema.fields.slice(0, 7)));
    const property = fc.property(values, (value) => {
      const bytes = encode(value);
      expect(decoder.decode(bytes, 0, bytes.length, schema)).toBeUndefined();
      const { n, text, ratio, flag, tags, counts, inner } = value;
      const link = inner && { n: inner.n, next: inner.next && JSON.stringify(inner.next) };
      expect(
        rowsOf(decoder.finish())[0]
          .slice(0, 7)
          .map((json) => JSON.parse(json)),
      ).toEqual([n, text, ratio, flag, tags, counts, link]);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  const converted = declared({
    n: 'smallint',
    text: 'string not null',
    ratio: 'string',
    at: 'date',
    price: 'decimal(9,2)',
    'inner.n': 'bigint',
    counts: 'map<string, double>',
  });
  it.each([
    ['its own columns', planOf(schema.fields)],
    ['other columns', planOf(converted)],
    ['ignored fields', planOf(converted.slice(1), 'ignore')],
  ])('gives damaged messages the row or fault of their JSON, and no trace, with %s', (_, plan) => {
    const damage = fc.record({
      cut: fc.option(fc.nat(), { freq: 2 }),
      edits: fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }),
    });
    const [decoder, judge] = [createSchemaDecoder(plan), createJsonDecoder(plan)];
    const outcomes = new Set();
    const property = fc.property(fc.array(fc.tuple(values, damage)), (messages) => {
      for (const [value, { cut, edits }] of messages) {
        const whole = encode(value);
        for (const [at, byte] of edits) whole[at % whole.length] = byte;
        const end = cut === null ? whole.length : cut % (whole.length + 1);
        const fault = decoder.decode(whole, 0, end, schema);
        const json = jsonOfMessage(schema, Uint8Array.from(whole.subarray(0, end)), 0, end);
        expect(fault).toEqual(json instanceof Uint8Array ? judge.decode(json, 0, json.length) : json);
        outcomes.add(fault?.code);
      }
      expect(rowsOf(decoder.finish())).toEqual(rowsOf(judge.finish()));
    });
    fc.assert(property, { seed: 2, numRuns: 300 });
    expect([...outcomes]).toEqual(expect.arrayContaining([undefined, 'invalid_encoding', 'invalid_utf8']));
  });
});

function decodeHex(format, text, hex) {
  const schema = schemaOf(format, text);
  const decoder = createSchemaDecoder(planOf(schema.fields));
  const bytes = Buffer.from(hex, 'hex');
  return decoder.decode(bytes, 0, bytes.length, schema)?.code ?? rowsOf(decoder.finish())[0].join(' ');
}

it.each([
  ['a trillion nulls', { type: 'array', items: 'null' }, 'feffffffff3f00', 'invalid_encoding'],
  ['a string of 2 GiB', 'string', 'feffffff0f61', 'invalid_encoding'],
  ['an endless record', record('E', { e: 'E' }), '', 'nesting_too_deep'],
  ['the least long', 'long', 'ffffffffffffffffff01', '-9223372036854775808 null'],
  ['a block with its size', { type: 'array', items: 'int' }, '0304020400', '[1,2] null'],
  ['a repeated key', { type: 'map', values: 'int' }, '0402610202610400', '{"a":2} null'],
  ['names that differ by case', record('C', { id: 'int', ID: 'int' }), '0204', '1 2 null'],
])('Avro: %s', (_, type, hex, expected) => {
  expect(decodeHex('avro', JSON.stringify(type), hex)).toBe(expected);
});

it.each([
  ['packed and unpacked items', 'repeated int32 a = 1;', '0a0201020803', '[1,2,3] null'],
  ['the last of a oneof', 'oneof o { int32 a = 1; int32 b = 2; }', '10020801', '1 null null'],
  [
    'a message in pieces',
    'N n = 1; message N { int32 a = 1; int32 b = 2; }',
    '0a0208010a021002',
    '{"a":1,"b":2} null',
  ],
  ['an enum value with no name', 'E e = 1; enum E { A = 0; }', '0807', '"7" null'],
  ['a field that the schema lacks', 'int32 a = 1;', '1005', '0 "{\\"(unknown fields)\\":\\"EAU=\\"}"'],
  ['endless groups', 'int32 a = 1;', '13'.repeat(20_000), 'nesting_too_deep'],
])('Protobuf: %s', (_, body, hex, expected) => {
  expect(decodeHex('protobuf', `syntax = "proto3"; message M { ${body} }`, hex)).toBe(expected);
});
