/** Ten `weir load --mode upsert` processes at once on MinIO, with default settings. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readTable, runWeir, s3Location, startWeir, tempFolder, writeConfig } from '../support/index.ts';

export const WRITERS = Array.from({ length: 10 }, (_, writer) => writer);

/** Writer w has the ids that end in w. Each round updates the later half of them and adds as many. */
export async function raceUpserts({ isPartitioned, rowsEach, rounds, compacts }) {
  const folder = tempFolder();
  const location = s3Location();
  const table = {
    location,
    columns: { id: 'long', shop: 'int', round: 'int' },
    partitionBy: isPartitioned ? ['shop'] : [],
  };
  const pipeline = {
    name: 'sales',
    table,
    write: { mode: 'upsert', key: 'id' },
    compaction: { every: '500ms', idleFor: '0s' },
  };
  const config = writeConfig({ pipelines: [pipeline] }, folder);
  const expected = new Map();
  const fileOf = (writer, round) => {
    const ids = Array.from({ length: rowsEach }, (_, row) => 10 * (row + (round * rowsEach) / 2) + writer);
    for (const id of ids) expected.set(id, { id, shop: writer, round });
    const path = join(folder, `${writer}-${round}.csv`);
    writeFileSync(path, `id,shop,round\n${ids.map((id) => `${id},${writer},${round}\n`).join('')}`);
    return path;
  };
  const load = async (files) => {
    const exit = await runWeir(['load', '--mode', 'upsert', '--json', '-c', config, ...files]);
    expect(exit.code, exit.stderr).toBe(0);
    return JSON.parse(exit.stdout);
  };

  await load(WRITERS.map((writer) => fileOf(writer, 0)));
  const compactor = compacts && startWeir(['compact', '-c', config]);
  const reports = [];
  for (let round = 1; round <= rounds; round++)
    reports.push(...(await Promise.all(WRITERS.map((writer) => load([fileOf(writer, round)])))));
  if (compactor) expect((await compactor.stop()).code).toBe(0);

  for (const { merged } of reports)
    expect(merged).toMatchObject({ inserted: rowsEach / 2, updated: rowsEach / 2 });
  const rows = await readTable(location, 'delta-rs', 'select id, shop, round from t order by id');
  expect(rows).toEqual([...expected.values()].sort((a, b) => a.id - b.id));
  return { location, reports };
}
