import { Parser } from 'csv-parse';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { kernelSourceDigest } from '../../../tools/build/kernel-sources.ts';
import { TypeGuess } from '../src/csv/infer-type.ts';
import { SOURCE_DIGEST } from '../src/csv/kernel/compiled.ts';
import { LONG_FRACTION, LONG_INTEGER, NO_PATTERN } from '../src/csv/kernel/contract.ts';
import { visitRows } from '../src/csv/records.ts';
import { dateReadings, numberReadings } from '../src/csv/spellings.ts';
import { LINE_END } from '../src/readers/text.ts';
import { failure } from './depot.ts';

const ODD_PIECES = [
  ...'" \t\n\r,;|\\aé§\u00a0\ufeff\u2003\u200b\u3000\f\u0085🌲',
  '""',
  '\r\n',
  'longer text',
];

const RUNS = 400;

const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 1, numRuns });

function byCsvParse(text, delimiter) {
  const records = [];
  let line = 1;
  let quoted = [];
  const parser = new Parser({
    delimiter,
    record_delimiter: ['\r\r\n', '\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    trim: true,
    cast: (cell, { quoting }) => quoted.push(quoting) && cell,
  });
  const onRecord = (cells) => {
    if (quoted.includes(true) || cells.some(Boolean)) records.push({ line, cells, quoted });
    line += cells.join().split(LINE_END).length;
    quoted = [];
  };
  const error = parser.api.parse(Buffer.from(text), true, onRecord, () => {});
  return { records, place: error && `line ${line}, column ${error.index + 1}` };
}

async function byKernel(chunks, dialect) {
  const records = [];
  const visit = (cells) => {
    for (let row = 0; row < cells.rowCount; row++) {
      const record = cells.recordOf(row);
      const first = cells.firstOf(row);
      records.push({ ...record, quoted: record.cells.map((_, index) => cells.isQuoted(first + index)) });
      for (const [index, text] of record.cells.entries())
        if (JSON.stringify(text) !== `"${text}"`) expect(cells.needsEscapes(first + index)).toBe(true);
    }
  };
  const place = await visitRows('f', chunks, dialect, visit).catch(
    (error) => /line \d+, column \d+/.exec(error.message)[0],
  );
  return { records, place };
}

it('is compiled from its present source (`npm run kernel` compiles it)', () => {
  expect(SOURCE_DIGEST).toBe(kernelSourceDigest('loads'));
});

it.each([',', '\t', ' ', ', ', '||', '§'])(
  'gives the rows, lines and faults that csv-parse gives (%j)',
  async (delimiter) => {
    const odd = fc.string({ unit: fc.constantFrom(...ODD_PIECES), maxLength: 4 });
    const quoted = odd.map((text) => `"${text.replaceAll('"', '""')}"`);
    const cell = fc.oneof(fc.constantFrom('', 'a', 'a b', '1.5', ' "é" '), quoted, quoted, odd);
    const row = fc.array(cell, { maxLength: 3 }).map((cells) => cells.join(delimiter));
    for (const [rows, size] of sample(
      fc.tuple(fc.array(row, { maxLength: 6 }), fc.constantFrom(1, 3, 1000)),
      RUNS,
    )) {
      const text = rows.join(size === 3 ? '\r\n' : '\n');
      // After a closing quote, csv-parse refuses spaces beyond ASCII, and opens an empty cell again.
      if (/"\s*[^\S\t-\r ]|""[ \t\f]+"/.test(text)) continue;
      const chunks = text.match(new RegExp(`.{1,${size}}(?:(?<=\\r)\\r*\\n?)?`, 'gsu')) ?? [];
      const found = await byKernel(chunks, { delimiter, firstLine: 1 });
      expect(found, JSON.stringify(text)).toEqual(byCsvParse(text, delimiter));
    }
  },
);

it('drops around a cell just what `trim` does', async () => {
  const all = Array.from({ length: 0xffff }, (_, index) => String.fromCharCode(index + 1));
  const edges = all.filter((each) => each.isWellFormed() && !/[",\r\n]/.test(each));
  const cells = edges.map((each) => `${each}a${each}`);
  const { records } = await byKernel([cells.join()], { delimiter: ',', firstLine: 1 });
  expect(records[0].cells.filter((cell, index) => cell !== cells[index].trim())).toEqual([]);
  expect(records[0].cells).toHaveLength(cells.length);
});

it('leaves out the lines above the first', async () => {
  const { records } = await byKernel(['"title\r\n', 'a,b\n'], { delimiter: ',', firstLine: 2 });
  expect(records).toMatchObject([{ line: 2, cells: ['a', 'b'] }]);
});

it.each([
  ['a quote that stays open', '"', 'x\n'],
  ['a line that never ends', '', 'xx'],
])('stops at %s, rather than hold the rest of the file', async (_, opening, filling) => {
  const mebibyte = filling.repeat(1 << 19);
  let count = 0;
  async function* chunks() {
    yield `a\nb,${opening}`;
    while (++count < 40) yield mebibyte;
  }
  await expect(visitRows('f', chunks(), { delimiter: ',', firstLine: 1 }, () => {})).rejects.toMatchObject(
    failure('line 2, column 2: the row is longer than the limit of 16 MiB'),
  );
  expect(count).toBeLessThanOrEqual(17);
});

describe('cells of one pattern', () => {
  const digits = (maxLength) => fc.string({ unit: fc.constantFrom(...'00159'), minLength: 1, maxLength });
  const of = (...texts) => fc.constantFrom(...texts);
  const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
  const often = (usual, ...others) =>
    fc.oneof({ arbitrary: of(usual), weight: 5 }, { arbitrary: of(...others), weight: 1 });
  const number = (size) =>
    joined(often('', '-', '+'), digits(size), of('.', '.', ''), digits(size), often('', 'e3', '.'));
  const date = joined(
    often('2026', '0000', '9999', '202'),
    often('-03', '-00', '-02', '-04', '-13', '/03'),
    often('-25', '-00', '-29', '-31', '-32', '-1'),
  );
  const time = joined(
    date,
    often('T', ' ', 't'),
    often('10', '23', '24', '1x'),
    often(':05', ':59', ':60'),
    often(':06', '', ':60'),
    of('', '.5', '.123456789', '.'),
    of('', 'Z', '+02:00', '-19:00', '+02:60', '+0200', 'ZZ'),
  );
  const cell = fc.oneof(
    number(2),
    number(4),
    number(10),
    date,
    time,
    time,
    of('true', 'FALSE', 'falsy', 'tru'),
  );

  /** All that is ever asked of a cell, but its value. */
  function judged(text, pattern) {
    const changes = (readings) =>
      typeof readings === 'object'
        ? Object.entries(readings).map(([convention, reading]) => [convention, reading === text])
        : readings && readings === text;
    const guesses = ['x', 'version'].map((heading) => {
      const guess = new TypeGuess(heading);
      guess.add(text);
      return guess;
    });
    const isLong = pattern === LONG_INTEGER || pattern === LONG_FRACTION;
    const all = [changes(numberReadings(text)), changes(dateReadings(text)), isLong || guesses];
    return JSON.stringify(all, (_, value) => (value instanceof Set ? [...value] : value));
  }

  it('are spelled alike, and ask the same of a type', async () => {
    const firsts = new Map();
    let repeats = 0;
    const text = sample(cell, 10 * RUNS).join('\n');
    await visitRows('f', [text], { delimiter: ',', firstLine: 1 }, (cells) => {
      for (let cell = 0; cell < cells.rowCount; cell++) {
        const pattern = cells.patternOf(cell);
        if (pattern === NO_PATTERN) continue;
        const verdict = judged(cells.textOf(cell), pattern);
        if (firsts.has(pattern)) repeats++;
        else firsts.set(pattern, verdict);
        expect(verdict, cells.textOf(cell)).toBe(firsts.get(pattern));
      }
    });
    expect(repeats).toBeGreaterThan(1000);
  });
});
