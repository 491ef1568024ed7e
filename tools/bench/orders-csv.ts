/** CSV files of orders, whose every value follows from the row's id. */
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Bench } from './bench.ts';

export const SHOPS = 10;
const ROWS_PER_WRITE = 2000;
export const COLUMNS: Readonly<Record<string, string>> = {
  id: 'long',
  shop: 'long',
  version: 'long',
  ts: 'timestamp',
  amount: 'double',
  note: 'string',
};
const FIRST_TIME_MS = Date.UTC(2026, 2, 1);

export function csvRow(id: number, version: number): string {
  const time = new Date(FIRST_TIME_MS + id * 7).toISOString();
  const code = (Math.imul(id, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0');
  return `${id},${id % SHOPS},${version},${time},${(100 + (id % 89_999) / 100).toFixed(2)},"Order ${code}, packed and sent by the usual way"\n`;
}

export async function writeCsv(
  bench: Bench,
  name: string,
  rows: number,
  idAt: (row: number) => number,
  version: number,
): Promise<string> {
  const path = join(bench.folder, `${name}.csv`);
  function* text(): Generator<string> {
    yield `${Object.keys(COLUMNS).join()}\n`;
    for (let first = 0; first < rows; first += ROWS_PER_WRITE) {
      const length = Math.min(ROWS_PER_WRITE, rows - first);
      yield Array.from({ length }, (_, row) => csvRow(idAt(first + row), version)).join('');
    }
  }
  await pipeline(text, createWriteStream(path));
  return path;
}
