import { parseColumnDeclaration, parseColumnType, valueAt } from '@weir/columns';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { kernelSourceDigest } from '../../../tools/build/kernel-sources.ts';
import { createJsonDecoder } from '../src/json/json-decoder.ts';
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
  expect(SOURCE_DIGEST).toBe(kernelSourceDigest('formats'));
});

describe('a value in a run is what it is alone', () => {
  const limits = [7n, 15n, 31n, 63n, 64n].flatMap((bits) => [-1n, 0n, 1n].map((step) => 2n ** bits + step));
  const NUMBERS = [
    ...limits.flatMap((limit) => [`${limit}`, `-${limit}`]),
    ...'0 -0 -0.0 00 01 - -- 1. .5 1e 1e+ 1E-2 1e38 1e39 1e308 1e309 1e-46 1e-400 0.1e1 1.0 +1 1x'.split(' '),
    ...['1.00000005960464478', '16777217.0000000001', '0.30000000000000004', `0.${'0'.repeat(30)}1`],
    ...sample(fc.stringMatching(/^-?\d{0,20}$/), 150),
    ...sample(fc.stringMatching(/^-?[0-9]{1,10}\.[0-9]{0,12}([eE][-+]?\d{1,2})?$/), 350),
  ];
  const NUMERIC =
    'tinyint smallint int long float double decimal(12,2) decimal(38,18) decimal(38,0) string'.split(' ');
  it.each(NUMERIC)('a %s', (type) => {
    const messages = NUMBERS.map((text) => `{"v":${text}}`);
    expect(takenAmongPlain({ v: type }, messages)).toBeGreaterThan(5);
  });

  it.each(NUMERIC)('a %s in quotes', (type) => {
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
    expect(takenAmongPlain({ v: type, w: 'int' }, messages)).toBeGreaterThan(5);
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
      3,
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
    expect(takenInRuns(inputs, many, {}, Buffer.alloc(0))).toBe(5000);
    const large = [
      `{"s":"${'x'.repeat(3_000_000)}"}`,
      `{"l":[${Array(9000).fill(7)}]}`,
      `{"x":${'['.repeat(200)}${']'.repeat(200)}}`,
    ];
    expect(takenAmongPlain(inputs, large, { unknownFields: 'ignore' })).toBe(0);
  });

  it('when its list ends at, or just beyond, the room for elements', () => {
    for (let shift = 0; shift < 5; shift++) {
      const messages = [`{"l":[${Array(shift).fill(0)}]}`, ...Array(2000).fill('{"l":[1,2,null,4,5]}')];
      expect(takenInRuns({ l: 'array<long>' }, messages)).toBe(2001);
    }
  });

  it('when most messages lack most fields', () => {
    const values = [
      ['string', '"text"'],
      ['boolean', 'true'],
      ['int', '-1'],
      ['double', '-1.5'],
      ['decimal(38,2)', '-1.25'],
      ['date', '"2026-03-01"'],
      ['array<struct<a: string, b: long>>', '[{"a":"x"},null,{},{"b":-1}]'],
      ['map<string, int>', '{"k":-1}'],
      ['struct<a: int not null, b: array<int>>', '{"a":-1,"b":[1]}'],
    ];
    const inputs = Object.fromEntries(values.map(([type], i) => [`c${i}`, type]));
    const messageOf = (has) => `{${values.flatMap(([, json], i) => (has(i) ? `"c${i}":${json}` : []))}}`;
    const gaps = sample(fc.nat(150), 60).flatMap((gap, n) => [
      ...Array(gap).fill('{}'),
      messageOf((i) => (n + i) % 3 === 0),
    ]);
    // The first run leaves values where the next has nulls.
    const messages = [...Array(2048).fill(messageOf(() => true)), ...gaps, ...Array(70).fill('{}')];
    expect(takenInRuns(inputs, messages)).toBe(messages.length);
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
    [{ v: 'map<int, int>' }],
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

it('gives the same rows, rescued fields and faults for messy messages, declared or inferred', () => {
  const rounds = Number(process.env.KERNEL_ROUNDS ?? 150);
  let state = 2;
  const below = (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (choices) => choices[below(choices.length)];
  const some = (most, make) => Array.from({ length: below(most + 1) }, make);
  const words = (text) => text.split(' ');
  const digits = (most) => some(most, () => pick([0, 9, below(10)])).join('');
  const space = () => (below(12) ? '' : pick([' ', '\n\t']));
  /** Mostly one of the first. */
  const mostly = (usual, odd) => pick(words(below(12) ? usual : odd));

  const number = (whole, fraction) => {
    const text = `${pick(['', '', '-'])}${pick([0, 1 + below(9) + digits(whole)])}${fraction && below(3) ? `.${below(10)}${digits(fraction - 1)}` : ''}`;
    return below(12) ? text : pick([`"${text}"`, `${text}e1`, `${text}00`, `0${text}`, `${text}.`]);
  };
  const date = () =>
    mostly(
      '2026-03-01 2024-02-29 1969-12-31 0001-01-01 9999-12-31',
      '2026-02-29 0000-01-01 20260301 2026-3-1',
    );
  const time = (zones) =>
    `"${date()}${below(9) ? 'T' : pick([' ', 't', '_'])}${mostly('00:00:00 23:59:59 12:30:07', '24:00:00 23:59:60 12:30 12:60:00')}${pick(['', `.${below(10)}${digits(9)}`, `.1${digits(18)}`])}${mostly(zones, '+19:00 +02:60 +02 +02: +2:00 z UTC Z[Etc/UTC] +02:00:00  Z')}"`;
  const PIECES = words(String.raw`a é 日本語 🌲 \n \" \\ \/ \u00e9 \ud83c\udf32 ${'long'.repeat(5)}`);
  const string = () => `"${some(4, () => (below(200) ? pick(PIECES) : '\\ud83c')).join('')}"`;
  const base64 = () =>
    below(9)
      ? `"${Buffer.from(some(7, () => below(256))).toString('base64')}"`
      : `"${pick(words(String.raw`QQ QR== QUJ= Q=== ==== Q=Q= -_-_ \/\/8= QQ==\n`))}"`;
  const LEAVES = {
    string: () => (below(9) ? string() : anything(2)),
    binary: base64,
    boolean: () => mostly('true false', '"true" 1'),
    tinyint: () => mostly('0 -128 127 5', '128 -129 1.0 "7"'),
    smallint: () => mostly('0 -32768 32767', '32768 -32769 "07"'),
    long: () => number(18, 0),
    double: () => number(8, 9),
    'decimal(5,2)': () => number(below(9) ? 2 : 3, below(9) ? 2 : 4),
    'decimal(3,3)': () => `0.${below(10)}${digits(3)}`,
    'decimal(38,18)': () => number(20, 19),
    'decimal(38,0)': () => (below(9) ? number(38, 0) : '-18446744073709551616'),
    date: () => (below(12) ? `"${date()}"` : time('Z')),
    timestamp: () => time('Z +02:00 -18:00 +0530 -00:00 '),
    timestamp_ntz: () => time('    Z +02:00'),
  };
  const NAMES = ['a', 'Key', 'größe', 'Имя', '名前', 'ΟΔΟΣ', 'İ', 'n'.repeat(40)];
  const OTHERS = [...words(String.raw`x y z X u v w Ü ü 他 \u0078 \u0061`), '', 'Ж'.repeat(70)];
  const member = (name, value) => `${space()}"${name}"${space()}:${space()}${value}${space()}`;
  function anything(depth) {
    const kind = below(depth > 0 ? 7 : 5);
    if (kind < 5)
      return [
        string,
        () => number(3, 2),
        () => 'null',
        () => pick(['true', '-0', 'null']),
        () => `[${space()}]`,
      ][kind]();
    return kind === 5
      ? `[${some(2, () => anything(depth - 1))}]`
      : `{${some(2, () => member(pick(OTHERS), anything(depth - 1)))}}`;
  }

  /** A type, and a way to make its values. */
  function column(depth, decodingOf) {
    const kind = depth > 0 ? below(7) : 6;
    if (kind < 2) return struct(depth, decodingOf);
    if (kind > 3) {
      const name = pick(Object.keys(LEAVES));
      return { type: parseColumnType(name), make: LEAVES[name] };
    }
    const inner = column(depth - 1, decodingOf);
    const item = () => (below(7) ? inner.make() : 'null');
    if (kind === 2)
      return {
        type: { kind: 'array', element: inner.type, containsNull: true },
        make: () => `[${some(3, item)}]`,
      };
    const type = { kind: 'map', key: { kind: 'string' }, value: inner.type, valueContainsNull: true };
    return { type, make: () => `{${some(2, () => member(pick([...OTHERS, ...NAMES]), item()))}}` };
  }
  function struct(depth, decodingOf) {
    const names = [...new Set([pick(NAMES), ...some(2, () => pick(NAMES))])];
    const columns = names.map(() => column(depth - 1, decodingOf));
    const fields = names.map((name, i) => ({
      name,
      type: columns[i].type,
      nullable: true,
      decoding: decodingOf(name),
    }));
    const make = () => {
      const members = names.flatMap((name, i) => {
        const key = below(15) ? name : pick([name.toUpperCase(), name.toLowerCase(), pick(NAMES)]);
        return below(6) ? member(key, below(25) ? columns[i].make() : anything(1)) : [];
      });
      for (let more = pick([0, 0, 0, 1, 1, 3]); more > 0; more--)
        members.splice(below(members.length + 1), 0, member(pick(OTHERS), anything(2)));
      return `{${members}}`;
    };
    return { type: { kind: 'struct', fields }, make };
  }
  function damaged(text) {
    const bytes = Buffer.from(text);
    if (below(12) === 0) bytes[below(bytes.length)] = pick([below(256), ...Buffer.from('{}[],:"\\0')]);
    return bytes;
  }

  let [taken, rescued] = [0, 0];
  for (let round = 0; round < rounds; round++) {
    const [isExact, isTyped] = [below(2) === 0, below(5) === 0];
    const decodingOf = (name) =>
      isExact
        ? { names: [name], column: [name], isExact, isTyped, rescues: true, takesAnyText: below(4) === 0 }
        : pick([undefined, { names: [name] }]);
    const { type, make } = struct(3, decodingOf);
    const inputs = type.fields.flatMap(({ name, ...field }) =>
      field.type.kind === 'struct' && below(2)
        ? field.type.fields.map((inner) => ({ ...inner, path: [name, inner.name], via: [field.decoding] }))
        : { ...field, path: [name] },
    );
    const plan = {
      inputs,
      unknownFields: pick(['rescue', 'rescue', 'rescue', 'ignore', 'reject']),
      rescuesVacant: below(5) === 0,
      timeZone: pick(['UTC', 'Asia/Tokyo']),
    };
    // Each group ends with enough plain messages that the kernel is given no rest before the next.
    const groups = Array.from({ length: 25 }, () => [
      ...some(3, () => damaged(make())),
      ...Array(20).fill('{}'),
    ]);
    const list = listOf(groups.flat());
    const [fast, general] = [true, false].map((inRuns) =>
      decodeAll(createJsonDecoder(plan), list, { inRuns }),
    );
    expect(fast.result).toEqual(general.result);
    taken += fast.takenInRuns - 20 * groups.length;
    if (plan.unknownFields === 'rescue')
      rescued += fast.result.length - fast.result.contents.at(-1).nullCount;
  }
  expect(Math.min(taken, rescued)).toBeGreaterThan(5 * rounds);
}, 600_000);

it('takes what real messages have', () => {
  const inputs = {
    d: 'decimal(12,2)',
    t: 'timestamp',
    on: 'date',
    b: 'binary',
    m: 'map<string, tinyint>',
    s: 'string',
    Имя: 'array<struct<n: int>>',
  };
  const messages = [
    '{"d":-12.5,"t":"2026-03-01T12:00:00.123456789+02:00","on":"2026-03-01","b":"QUI="}',
    '{"m":{"a":1,"é":null},"s":{"raw":["\\n"]},"t":"2026-03-01 12:00:00"}',
    '{"ИМЯ":[],"geo":null,"tags":[],"place":{"id":null}}',
    '{"Имя":[{"n":1},{"x":"\\t","y":2},null,{"名":[1]}],"trace":"a"}',
  ];
  expect(takenAmongPlain(inputs, messages)).toBe(messages.length);
});
