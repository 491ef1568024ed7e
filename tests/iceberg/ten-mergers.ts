/** Ten `weir load --mode upsert` processes at once on one native table, with default settings, beside the sidecar. */
import { expect } from 'vitest';
import { startWeir } from '../support/index.ts';
import { pipelineIn } from './every-command.ts';
import type { Home } from './homes.ts';

const WRITERS = Array.from({ length: 10 }, (_, writer) => writer);

/** The id of a writer's nth row. Under overlapping keys, each shares half of its ids with each neighbour. */
export const LAYOUTS = {
  'separate partitions': { partitionBy: ['shop'], idOf: (writer, row) => 10 * row + writer },
  'different rows of the same files': { partitionBy: [], idOf: (writer, row) => 10 * row + writer },
  'overlapping keys': {
    partitionBy: [],
    idOf: (writer, row) => 10 * (row >> 1) + ((writer + (row % 2)) % 10),
  },
};

export async function raceMergers(home: Home, layout: keyof typeof LAYOUTS, { rowsEach, rounds }) {
  const { partitionBy, idOf } = LAYOUTS[layout];
  const { weir, file, query, config, table } = await pipelineIn(home, {
    table: { columns: { id: 'long', shop: 'int', writer: 'int', round: 'int' }, partitionBy },
    write: { mode: 'upsert', key: 'id' },
    compaction: { every: '500ms', idleFor: '0s' },
  });
  /** Each round updates the later half of the last one's rows, and adds as many. */
  const load = async (writers, round) => {
    const rows = writers.flatMap((writer) =>
      Array.from({ length: rowsEach }, (_, row) => idOf(writer, row + (round * rowsEach) / 2)).map((id) => [
        id,
        id % 10,
        writer,
        round,
      ]),
    );
    return { rows, report: await weir('load', file(`id,shop,writer,round\n${rows.join('\n')}\n`)) };
  };
  const loads = [await load(WRITERS, 0)];
  const sidecar = startWeir(['compact', '-c', config()]);
  for (let round = 1; round <= rounds; round++)
    loads.push(...(await Promise.all(WRITERS.map((writer) => load([writer], round)))));
  expect((await sidecar.stop()).code).toBe(0);

  // The order of their versions is the serial order, for the counts that each reported too.
  const expected = new Map();
  for (const { rows, report } of loads.sort((a, b) => a.report.version - b.report.version)) {
    const before = expected.size;
    for (const row of rows) expected.set(row[0], row);
    expect(report.merged.inserted).toBe(expected.size - before);
  }
  expect(await query('select id, shop, writer, round from t order by id')).toEqual(
    [...expected.values()].sort(([a], [b]) => a - b),
  );
  const sum = (name) => loads.reduce((total, { report }) => total + report[name], 0);
  const operations = JSON.stringify(await weir('table', 'history'));
  return {
    table,
    ids: [...expected.keys()],
    retries: sum('retries'),
    recomputes: sum('recomputes'),
    compactions: operations.split('"OPTIMIZE"').length - 1,
  };
}
