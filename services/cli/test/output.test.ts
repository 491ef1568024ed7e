import { formatCount, formatDuration, formatSize } from '@weir/runtime';
import { expect, it } from 'vitest';
import { ProgressLine } from '../src/progress-line.ts';
import { formatFields, formatTable } from '../src/text-table.ts';

it('aligns a table: numbers right, wide characters counted, control characters escaped', () => {
  const rows = [
    ['東京', 5n, 'a\nb'],
    ['Paris', 12_345, null],
  ];
  expect(formatTable(['city', 'n', 'note'], rows).split('\n')).toEqual([
    'city       n  note',
    '東京       5  a\\nb',
    'Paris  12345  -',
  ]);
  expect(formatFields(Object.entries({ version: 3, rows: 10 }))).toBe('version  3\nrows     10');
});

it('writes amounts for people', () => {
  expect([0, -1234, 2n ** 63n].map(formatCount)).toEqual(['0', '-1,234', '9,223,372,036,854,775,808']);
  expect([1023, 1536, 2 ** 20 - 1].map(formatSize)).toEqual(['1023 B', '1.5 KiB', '1.0 MiB']);
  const durations = [250, 1500, 59_900, 125_000, 90_061_000];
  expect(durations.map(formatDuration)).toEqual(['250ms', '1.5s', '1m', '2m 5s', '1d 1h']);
});

it.each([
  [8, '|1234567|log\n|1234567|'],
  [undefined, 'log\n'],
])('keeps progress below the log, within %s columns', (columns, expected) => {
  const written = [];
  const progress = new ProgressLine({ write: (text) => written.push(text), columns: () => columns });
  progress.update('123456789');
  progress.above(() => written.push('log\n'));
  progress.clear();
  expect(written.join('').replaceAll('\r\u001b[2K', '|')).toBe(expected);
});
