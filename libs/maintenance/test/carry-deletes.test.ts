import fc from 'fast-check';
import { expect, it } from 'vitest';
import { deleteRows } from '../src/delete/delete-rows.ts';
import { Lake } from './lake.ts';

const FILES = 6;
const ROWS_PER_FILE = 20;

const id = fc.nat(FILES * ROWS_PER_FILE - 1);
const someRows = fc.array(id, { minLength: 1, maxLength: 6 }).map((ids) => `id in (${ids})`);
const wholeFile = fc
  .nat(FILES - 1)
  .map((file) => `id >= ${file * ROWS_PER_FILE} and id < ${(file + 1) * ROWS_PER_FILE}`);
const deletes = fc.array(fc.oneof(someRows, someRows, wholeFile), { minLength: 1, maxLength: 3 });

it.each([[[]], [['id']]])(
  'OPTIMIZE by %j changes no row, whatever is deleted before each of its attempts to commit',
  async (zOrderBy) => {
    let carried = 0;
    const property = fc.asyncProperty(
      someRows,
      deletes,
      fc.constantFrom(600, 2 ** 20),
      async (earlier, meanwhile, targetFileSizeBytes) => {
        const lake = await Lake.create({ properties: { 'delta.enableDeletionVectors': 'true' } });
        for (let file = 0; file < FILES; file++)
          await lake.append(
            ...Array.from({ length: ROWS_PER_FILE }, (_, row) => [
              zOrderBy.length > 0 ? row * FILES + file : file * ROWS_PER_FILE + row,
            ]),
          );
        const remove = (where) => deleteRows(lake.open(), { ...lake.context, where });
        await remove(earlier);

        const left = [...meanwhile];
        let expected: number[] = [];
        const table = lake.pausedBeforeCommit(async () => {
          if (left.length > 0) await remove(left.pop());
          expected = await lake.ids();
        }, Infinity);
        const commit = table.commit.bind(table);
        table.commit = async (snapshot, change) => {
          const outcome = await commit(snapshot, change);
          expect(await lake.ids()).toEqual(expected);
          if (outcome.kind === 'committed' && change.adds.some((add) => add.deletionVector)) carried++;
          return outcome;
        };
        await lake.optimize({ targetFileSizeBytes, zOrderBy }, table);
      },
    );
    await fc.assert(property, { seed: 8, numRuns: 15 });
    expect(carried).toBeGreaterThan(0);
  },
);
