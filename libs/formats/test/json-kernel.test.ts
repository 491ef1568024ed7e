import { parseColumnDeclaration, parseColumnType, valueAt } from '@weir/columns';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { kernelSourceDigest } from '../../../tools/build/kernel-sources.ts';
import { SOURCE_DIGEST } from '../src/json/kernel/compiled.ts';
import { decoderFor, feed } from './decoding.ts';

/** Between messages: bytes that would complete one that is cut short. */
const GLUE = Buffer.from('1"}]}');

function listOf(messages, glue = GLUE) {
  const parts = messages.map((message) => (message === null ? Buffer.alloc(0) : Buffer.from(message)));
  const bytes = new Uint8Array(Buffer.concat(parts.flatMap((part) => [part, glue])));
  const [starts, ends] = [new Int32Array(parts.length), new Int32Array(parts.length)];
  let at = 0;
  for (const [i, part] of parts.entries()) {
    [starts[i], ends[i]] = messages[i] === null ? [-1, -1] : [at, at + part.length];
    at += part.length + glue.length;
  }
  return { bytes: parts.map(() => bytes), starts, ends };
}

function decodeAll(decoder, list, { inRuns, chosen = Int32Array.from(list.starts.keys()) }) {
  const faults = [];
  let takenInRuns = 0;
  for (let i = 0; i < chosen.length; i++) {
    const taken = inRuns ? decoder.decodeRun(list, chosen, i) : 0;
    takenInRuns += taken;
    i += taken;
    const message = chosen[i];
    if (i === chosen.length || list.starts[message] < 0) continue;
    const fault = decoder.decode(list.bytes[message], list.starts[message], list.ends[message]);
    if (fault) faults.push([i, fault]);
  }
  const { length, columns, rescued, rowsWithIgnoredFields } = decoder.finish();
  const contents = [...columns, ...(rescued ? [rescued] : [])].map((column) => ({
    nullCount: column.nullCount,
    values: Array.from({ length: column.length }, (_, row) => valueAt(column, row)),
  }));
  return { takenInRuns, result: { length, contents, faults, rowsWithIgnoredFields } };
}

/** Checks that runs change nothing but the speed, and returns how many messages they took. */
function takenInRuns(inputs, messages, options, glue) {
  const list = listOf(messages, glue);
  const before = Buffer.from(list.bytes[0]);
  const fast = decodeAll(decoderFor(inputs, options), list, { inRuns: true });
  expect(before.equals(list.bytes[0])).toBe(true);
  expect(fast.result).toEqual(decodeAll(decoderFor(inputs, options), list, { inRuns: false }).result);
  return fast.takenInRuns;
}

/** Each message in a run of its own, since after a few that are declined the kernel is given a rest. */
function takenAmongPlain(inputs, messages, options, plain = '{}') {
  const runOf = (message) => [...Array(15).fill(plain), message, plain];
  return messages.filter((message) => takenInRuns(inputs, runOf(message), options) === 17).length;
}

const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 1, numRuns });

it('is compiled from its present source (`npm run kernel` compiles it)', () => {
  expect(SOURCE_DIGEST).toBe(kernelSourceDigest());
});

describe('a value in a run is what it is alone', () => {
  const limits = [31n, 63n, 64n].flatMap((bits) => [-1n, 0n, 1n].map((step) => 2n ** bits + step));
  const NUMBERS = [
    ...limits.flatMap((limit) => [`${limit}`, `-${limit}`]),
    ...'0 -0 -0.0 00 01 - -- 1. .5 1e 1e+ 1E-2 1e38 1e39 1e308 1e309 1e-46 1e-400 0.1e1 1.0 +1 1x'.split(' '),
    ...['1.00000005960464478', '16777217.0000000001', '0.30000000000000004', `0.${'0'.repeat(30)}1`],
    ...sample(fc.stringMatching(/^-?\d{0,20}$/), 150),
    ...sample(fc.stringMatching(/^-?[0-9]{1,10}\.[0-9]{0,12}([eE][-+]?\d{1,2})?$/), 350),
  ];
  it.each(['int', 'long', 'float', 'double'])('a %s', (type) => {
    const messages = NUMBERS.map((text) => `{"v":${text}}`);
    expect(takenAmongPlain({ v: type }, messages)).toBeGreaterThan(30);
  });

  it.each(['int', 'long', 'float', 'double'])('a %s in quotes', (type) => {
    const odd = [
      '""',
      '"',
      '"1',
      '1"',
      '" 1"',
      '"1 "',
      '""1""',
      '"null"',
      '"NaN"',
      '"\\u0031"',
      '"1,"w":2',
      '"1}',
    ];
    const messages = [...NUMBERS.map((text) => `"${text}"`), ...odd].map((text) => `{"v":${text}}`);
    expect(takenAmongPlain({ v: type, w: 'int' }, messages)).toBeGreaterThan(30);
  });

  it.each(['timestamp', 'timestamp_ntz'])('a %s', (type) => {
    const dates = fc.stringMatching(
      /^(0000|0001|1900|1969|2000|2024|2026|9999)-(00|01|02|02|03|11|12|13)-(00|01|28|29|30|31|32)$/,
    );
    const times = fc.stringMatching(
      /^(00|00|23|24):(00|59|59|60)(:|:|:|-)(00|59|59|60|5x)(\.\d{0,7})?(Z|Z|\+00:00|\+01:00|z)?$/,
    );
    const messages = [
      ...sample(dates, 250).map((date) => `${date}T23:59:59.5Z`),
      ...sample(times, 350).map((time) => `1969-12-31T${time}`),
    ].map((text) => `{"v":"${text}"}`);
    expect(takenAmongPlain({ v: type }, messages, { timeZone: 'Asia/Tokyo' })).toBeGreaterThan(100);
  });

  it('a string, with escapes and any bytes', () => {
    const pieces = [
      ...[
        'a',
        'x'.repeat(13),
        'y'.repeat(40),
        'é',
        '€',
        '🌲',
        '\x7f',
        '\\n',
        '\\"',
        '\\\\',
        '\\/',
        '\\b\\f\\r\\t',
      ],
      ...['\\u0000', '\\u007F', '\\u00e9', '\\u07ff\\u0800', '\\uFFFF', '\\ud83c\\udf32', '\\udbff\\udfff'],
    ].map((text) => Buffer.from(text));
    const damage = [
      ...[
        '\\x',
        '\\u12',
        '\\u12g4',
        '\\ud83c',
        '\\udf32',
        '\\ud83c\\u0041',
        '\\ud83c\\ud83c',
        '\n',
        '\0',
        '"',
      ].map((text) => Buffer.from(text)),
      ...['80', 'c1bf', 'c2', 'e09fbf', 'e282', 'eda080', 'f08fbfbf', 'f4908080', 'f5808080', 'f09f8c'].map(
        (hex) => Buffer.from(hex, 'hex'),
      ),
    ];
    const sound = sample(fc.array(fc.constantFrom(...pieces), { maxLength: 6 }), 300);
    const texts = [...sound, ...damage.flatMap((bad) => [[bad], [pieces[7], bad, pieces[0]]])];
    const messages = texts.map((text) =>
      Buffer.concat([Buffer.from('{"v":"'), ...text, Buffer.from('","w":"z"}')]),
    );
    expect(takenAmongPlain({ v: 'string', w: 'string' }, messages)).toBe(sound.length);
    expect(takenAmongPlain({ w: 'string' }, messages, { unknownFields: 'ignore' })).toBe(sound.length);
  });

  it('a key, whatever its length and case', () => {
    for (const length of [1, 13, 15, 16, 17, 29, 30, 32, 33, 128]) {
      const name = 'a'.repeat(length);
      const others = Array.from(name, (_, at) => `${name.slice(0, at)}b${name.slice(at + 1)}`);
      const keys = [name.toUpperCase(), `${name}a`, name.slice(1), ...others].flatMap((key) => [name, key]);
      const messages = Array(16)
        .fill(keys.map((key) => `{"${key}":1}`))
        .flat();
      expect(takenInRuns({ [name]: 'int' }, messages, { unknownFields: 'ignore' })).toBeGreaterThan(
        messages.length - 18,
      );
    }
    const messages = ['{"\u212a":1}', '{"\\u006b":1}', '{"k":1,"K":2}', '{"@":1,"[":2}', '{"`":1,"{":2}'];
    expect(takenAmongPlain({ k: 'int', '`': 'int', '{': 'int' }, messages, { unknownFields: 'ignore' })).toBe(
      2,
    );
  });
});

describe('a message in a run is what it is alone', () => {
  const INPUTS = {
    id: 'long not null',
    on: 'boolean',
    'meta.host': 'string',
    'meta.deep.n': 'int',
    item: 'struct<price: double, tags: array<string not null>, size: struct<w: int not null>>',
    lines: 'array<struct<at: timestamp, counts: array<array<float>>>>',
  };
  const WHOLE = parseColumnType(
    `struct<id: long not null, on: boolean, meta: struct<host: string, deep: struct<n: int>>, item: ${INPUTS.item}, lines: ${INPUTS.lines}>`,
  );
  const PLAIN = '{"id":1}';
  const space = fc.constantFrom('', '', '', '', ' ', '\r\n\t');
  const unknown = fc.jsonValue({ maxDepth: 2 }).map((value) => `"other":${JSON.stringify(value)}`);

  function textOf(type) {
    const spaced = (text) => fc.tuple(space, text, space).map((parts) => parts.join(''));
    const orNull = (child) =>
      fc.oneof({ arbitrary: textOf(child), weight: 8 }, { arbitrary: fc.constant('null'), weight: 1 });
    if (type.kind === 'array')
      return fc.array(spaced(orNull(type.element)), { maxLength: 3 }).map((items) => `[${items}]`);
    if (type.kind === 'string') return fc.string({ unit: 'grapheme' }).map((text) => JSON.stringify(text));
    if (type.kind === 'timestamp') return fc.constant('"2026-03-01T10:00:00.25Z"');
    if (type.kind !== 'struct') return (type.kind === 'boolean' ? fc.boolean() : fc.integer()).map(String);
    const members = type.fields.map(({ name, type }) =>
      fc.option(
        spaced(orNull(type)).map((value) => `"${name}":${value}`),
        { freq: 8 },
      ),
    );
    return fc
      .tuple(
        ...members,
        fc.oneof({ arbitrary: fc.constant(null), weight: 9 }, { arbitrary: unknown, weight: 1 }),
      )
      .map((all) => all.filter(Boolean))
      .chain((kept) => fc.shuffledSubarray(kept, { minLength: kept.length }))
      .map((kept) => `{${kept}}`);
  }
  const MESSAGES = sample(textOf(WHOLE), 300);

  it.each(['rescue', 'ignore', 'reject'])('with nulls, gaps, and unknown fields to %s', (unknownFields) => {
    expect(takenAmongPlain(INPUTS, MESSAGES, { unknownFields }, PLAIN)).toBeGreaterThan(100);
  });

  it('after any other', () => {
    const general = decoderFor(INPUTS, { unknownFields: 'ignore' });
    const sound = MESSAGES.filter((message) => feed(general, message) === undefined);
    expect(takenInRuns(INPUTS, sound, { unknownFields: 'ignore' })).toBe(sound.length);
  });

  it('with a byte changed, added or lost, or cut short', () => {
    const edits = sample(
      fc.tuple(fc.nat(), fc.constantFrom(...'{}[],:" \\0-.en\0\v', ''), fc.constantFrom(0, 1, 1, 9999)),
      900,
    );
    const messages = edits.map(([place, put, dropped], i) => {
      const message = MESSAGES[i % MESSAGES.length];
      const at = place % (message.length + 1);
      return message.slice(0, at) + put + message.slice(at + dropped);
    });
    const odd = [
      '',
      ' ',
      'null',
      '[]',
      '{"id":1,}',
      '{"id":1}{}',
      '\ufeff{"id":1}',
      '{"id":1,"lines":[null,]}',
      null,
    ];
    expect(
      takenAmongPlain(INPUTS, [...messages, ...odd], { unknownFields: 'ignore' }, PLAIN),
    ).toBeGreaterThan(30);
  });

  it('when a path is missing or null, and leads to a field that must have a value', () => {
    const messages = ['{}', '{"a":null}', '{"a":{}}', '{"a":1}', '{"a":{"b":null}}'];
    expect(takenAmongPlain({ 'a.b': 'int not null' }, messages, {}, '{"a":{"b":1}}')).toBe(0);
  });

  it('beyond the room of the kernel, in rows, bytes, elements or depth', () => {
    const inputs = { s: 'string', l: 'array<int>' };
    const many = Array.from(
      { length: 5000 },
      (_, n) => `{"s":"${'x'.repeat(n % 700)}","l":[${n},${n},1,2,3,4]}`,
    );
    expect(takenInRuns(inputs, many, {}, Buffer.alloc(0))).toBeGreaterThan(4900);
    const large = [
      `{"s":"${'x'.repeat(600_000)}"}`,
      `{"l":[${Array(9000).fill(7)}]}`,
      `{"x":${'['.repeat(200)}${']'.repeat(200)}}`,
    ];
    expect(takenAmongPlain(inputs, large, { unknownFields: 'ignore' })).toBe(0);
  });

  it('when its list ends at, or just beyond, the room for elements', () => {
    for (let shift = 0; shift < 5; shift++) {
      const messages = [`{"l":[${Array(shift).fill(0)}]}`, ...Array(2000).fill('{"l":[1,2,null,4,5]}')];
      expect(takenInRuns({ l: 'array<long>' }, messages)).toBe(2000);
    }
  });

  it('when its neighbour lies at the same place in another buffer', () => {
    const lists = [1, 2].map((id) => listOf(Array(20).fill(`{"id":${id}}`)));
    const list = { ...lists[0], bytes: lists[0].bytes.map((_, n) => lists[n % 2].bytes[n]) };
    const { takenInRuns, result } = decodeAll(decoderFor({ id: 'int' }), list, { inRuns: true });
    expect([takenInRuns, result.contents[0].values]).toEqual([20, Array(10).fill([1, 2]).flat()]);
  });

  it('in a table of many columns, and when two decoders take turns', () => {
    const names = Array.from({ length: 2000 }, (_, n) => `sensor_reading_number_${n}`);
    const messages = Array.from({ length: 200 }, (_, n) => `{"${names[n * 7]}":${n},"v":"${n}"}`);
    const wide = Object.fromEntries(names.map((name) => [name, 'long']));
    const list = listOf(messages);
    const decoders = [wide, { v: 'string' }].map((inputs) => decoderFor(inputs, { unknownFields: 'ignore' }));
    const chosen = Int32Array.from(messages.keys());
    for (const first of [0, 100]) {
      for (const decoder of decoders)
        expect(decoder.decodeRun(list, chosen.subarray(0, first + 100), first)).toBe(100);
    }
    const [{ columns }, { columns: texts }] = decoders.map((decoder) => decoder.finish());
    expect(messages.map((_, n) => [valueAt(columns[n * 7], n), valueAt(texts[0], n)])).toEqual(
      messages.map((_, n) => [BigInt(n), `${n}`]),
    );
    expect(columns.reduce((sum, column) => sum + column.length - column.nullCount, 0)).toBe(200);
  });

  it.each([
    [{ v: 'decimal(5,2)' }],
    [{ v: 'map<string, int>' }],
    [{ '': 'string' }],
    [
      [
        ['v', 'int'],
        ['V', 'string'],
      ],
    ],
  ])('for %j, which the kernel cannot read', (inputs) =>
    expect(takenInRuns(inputs, Array(40).fill('{"v":null}'))).toBe(0),
  );
});

it('reads any schema, from messages in any buffers and order, batch after batch', () => {
  let state = 1;
  const below = (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (choices) => choices[below(choices.length)];
  const some = (most, make) => Array.from({ length: below(most + 1) }, make);
  const TIMES = ['"0001-01-01T00:00:00Z"', '"2024-02-29T23:59:59.000001+00:00"', '"1969-12-31T23:59:59.9Z"'];
  const TEXTS = {
    string: ['""', '"a"', '"\\"é\\u20ac\\n"', `"${'long '.repeat(9)}"`],
    integer: ['0', '-0', '-2147483648', '2147483647', '12345678'],
    long: ['-1', '-9223372036854775808', '9223372036854775807', '9007199254740993'],
    float: ['-0.0', '0.1', '3.4028235e38', '16777217'],
    double: ['-0', '0.1', '5e-324', '123456.789012345678'],
    boolean: ['true', 'false'],
    timestamp: TIMES,
    timestamp_ntz: TIMES,
  };
  const namesOf = () =>
    Array.from({ length: 1 + below(4) }, (_, n) => `${'n'.repeat(pick([1, 15, 28]))}${n}`);
  function declaration(depth) {
    const fields = () => namesOf().map((name) => `${name}: ${declaration(depth - 1)}`);
    const nested = [() => `array<${declaration(depth - 1)}>`, () => `struct<${fields()}>`];
    return (
      (depth > 0 && below(2) ? pick(nested)() : pick(Object.keys(TEXTS))) + (below(4) ? '' : ' not null')
    );
  }
  function textOf({ type, nullable }) {
    if (below(nullable ? 6 : 600) === 0) return 'null';
    if (below(900) === 0) return pick(['"7"', '1.5', '[]', '{}', 'nul']);
    if (type.kind === 'array')
      return `[${some(3, () => textOf({ type: type.element, nullable: type.containsNull }))}]`;
    if (type.kind !== 'struct') return pick(TEXTS[type.kind]);
    const members = type.fields
      .filter((field) => !field.nullable || below(8))
      .flatMap((field) => (below(900) ? [field] : [field, field]))
      .map(
        (field) =>
          `"${below(9) ? field.name : field.name.toUpperCase()}":${pick(['', '', ' '])}${textOf(field)}`,
      );
    if (below(200) === 0) members.push('"other":{"n0":["\\t"]}');
    return `{${below(5) ? members : members.reverse()}}`;
  }

  let [taken, offered] = [0, 0];
  for (let round = 0; round < 60; round++) {
    const [own, inner] = [namesOf(), namesOf()].map((names) => names.map((name) => [name, declaration(3)]));
    const inputs = [...own, ...inner.map(([name, declared]) => [`in.${name}`, declared])];
    const structOf = (pairs) => `struct<${pairs.map((pair) => pair.join(': '))}>`;
    const whole = parseColumnDeclaration(`${structOf([...own, ['in', structOf(inner)]])} not null`);
    const options = { unknownFields: pick(['rescue', 'ignore', 'reject']), timeZone: 'Asia/Tokyo' };
    const [fast, general] = [decoderFor(inputs, options), decoderFor(inputs, options)];
    for (let batch = 0; batch < 2; batch++) {
      const lists = [GLUE, Buffer.alloc(0)].map((glue) =>
        listOf(
          Array.from({ length: 40 }, () => (below(80) ? textOf(whole) : pick([null, '']))),
          glue,
        ),
      );
      const [bytes, starts, ends] = ['bytes', 'starts', 'ends'].map((part) =>
        lists.flatMap((list) => [...list[part]]),
      );
      const list = { bytes, starts: Int32Array.from(starts), ends: Int32Array.from(ends) };
      let at = 0;
      const chosen = Int32Array.from({ length: 80 }, () => {
        at += pick([1, 1, 1, 1, 0, 2, 41, 79]);
        return at % 80;
      });
      const { takenInRuns, result } = decodeAll(fast, list, { inRuns: true, chosen });
      expect(result).toEqual(decodeAll(general, list, { inRuns: false, chosen }).result);
      [taken, offered] = [taken + takenInRuns, offered + chosen.length];
    }
  }
  expect(taken).toBeGreaterThan(offered / 4);
});
