import fc from 'fast-check';
import { expect, it } from 'vitest';
import { PlainRows } from '../src/csv/plain-rows.ts';
import { csvRecords, RecordParser } from '../src/csv/records.ts';

const ODD_PIECES = [
  '"',
  '""',
  ' ',
  '\t',
  '\n',
  ',',
  ';',
  'a',
  'é',
  '\u00a0',
  '\ufeff',
  '\0',
  '\f',
  '\u0085',
  '🌲',
];

async function byParserAlone(bytes, dialect) {
  const parser = new RecordParser(dialect);
  const first = await parser.feed(bytes);
  const { records, error } = first.error ? { ...first, records: [] } : await parser.feed();
  return {
    records: [...first.records, ...records],
    place: error && `line ${parser.line}, column ${error.index + 1}`,
  };
}

async function inChunks(bytes, dialect, size) {
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  }
  const records = [];
  try {
    for await (const more of csvRecords('f', chunks(), dialect)) records.push(...more);
    return { records };
  } catch (error) {
    return { records, place: /line \d+, column \d+/.exec(error.message)[0] };
  }
}

it.each([',', '\t'])(
  'gives the rows, lines and faults that csv-parse alone gives (%j)',
  async (delimiter) => {
    const odd = fc.string({ unit: fc.constantFrom(...ODD_PIECES), maxLength: 4 });
    const quoted = odd.map((text) => `"${text.replaceAll('"', '""')}"`);
    const cell = fc.oneof(fc.constantFrom('', 'a', 'a b', '1.5'), fc.constant('é'), quoted, quoted, odd);
    const row = fc.array(cell, { maxLength: 3 }).map((cells) => cells.join(delimiter));
    const dialect = { delimiter, firstLine: 1 };
    await fc.assert(
      fc.asyncProperty(fc.array(row, { maxLength: 6 }), fc.constantFrom(1, 3, 1000), async (rows, size) => {
        const bytes = Buffer.from(rows.join('\n'));
        const expected = await byParserAlone(bytes, dialect);
        expect(await inChunks(bytes, dialect, size)).toEqual({
          ...expected,
          place: expected.place ?? undefined,
        });
      }),
      { seed: 1, numRuns: 1500 },
    );
  },
);

it('splits strict rows itself, and gives up at the first that is not', () => {
  const plain = new PlainRows({ delimiter: ',', firstLine: 1 });
  expect(plain.feed('a,"b\n""c"""\n\n,1\n5" disk,2\nx\n')).toEqual([
    { line: 1, cells: ['a', 'b\n"c"'] },
    { line: 4, cells: ['', '1'] },
  ]);
  expect([plain.hasGivenUp, plain.line, plain.takeRest()]).toEqual([true, 5, '5" disk,2\nx\n']);
});

it.each([';', '|'])(
  'reads damaged UTF-8 as csv-parse does, wherever a chunk ends (%j)',
  async (delimiter) => {
    const dialect = { delimiter, firstLine: 1 };
    for (const damage of ['\x80', '\xc2', '\xe2\x82', '\xed\xa0\x80', '\xf0\x9f\x8c', '\xff']) {
      const row = `${damage}${delimiter}"${damage}"${delimiter}a${damage}`;
      const bytes = Buffer.from(`${row}\n b\n${row}`, 'latin1');
      const { records } = await byParserAlone(bytes, dialect);
      for (const size of [1, 2, 1000]) expect(await inChunks(bytes, dialect, size)).toEqual({ records });
    }
  },
);

it('leaves out the lines above the first', async () => {
  const { records } = await inChunks(Buffer.from('title\na,b\n'), { delimiter: ',', firstLine: 2 }, 4);
  expect(records).toEqual([{ line: 2, cells: ['a', 'b'] }]);
});

it('gives up at a quote that stays open, rather than hold the rest of the file', () => {
  const plain = new PlainRows({ delimiter: ',', firstLine: 1 });
  plain.feed(`a\n"${'x\n'.repeat(1 << 20)}`);
  expect([plain.hasGivenUp, plain.line]).toEqual([true, 2]);
});
