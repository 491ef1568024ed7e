/** What the code above libs/table relies on. Every format must pass it. */
import { randomUUID } from 'node:crypto';
import { columnFromValues, parseColumnType, valueAt } from '@weir/columns';
import { FAMILIES, GENERATION } from '@weir/ledger';
import { FileEncoder } from '@weir/parquet';
import { systemClock, systemRandom } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { generationOf } from '../src/commit.ts';
import { keysOf, liveRowsOf, parseStats } from '../src/data-file.ts';
import { logicalPartitionValues } from '../src/definition.ts';
import { RowRemover } from '../src/edit/remove-rows.ts';
import { RowEdit } from '../src/edit/row-edit.ts';
import { lockTable } from '../src/property-changes.ts';
import { readFileRows } from '../src/read-files.ts';
import type { Table } from '../src/table.ts';
import { uploadDataFiles } from '../src/upload.ts';

const OFFSET = FAMILIES.offset.key({ pipeline: 'p', topic: 't', partition: 0 });
const BEYOND_DOUBLES = 2n ** 63n - 1n;
const field = (name: string, type: string) => ({ name, type: parseColumnType(type), nullable: true });
const once = (request) => request();

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

/** `newPlace` gives a function that opens one place with no table, each time as another process would. */
export function describeTableContract(name: string, newPlace: () => () => Table) {
  const draftOf = (table: Table, shape = {}) =>
    table.format.draft({
      fields: [field('id', 'long'), field('shift', 'string')],
      partitionColumns: ['shift'],
      properties: {},
      id: randomUUID(),
      nowMs: Date.now(),
      ...shape,
    });

  const write = (table: Table, definition, rows, generation = generationOf(definition)) => {
    const { layout } = definition;
    const encoder = new FileEncoder(layout, { compression: 'snappy', maxBufferedBytes: Infinity });
    const columns = layout.fields.map(({ type }, index) =>
      columnFromValues(
        type,
        rows.map((row) => row[index]),
      ),
    );
    encoder.add({ fields: layout.fields, columns, length: rows.length });
    const naming = { batchId: randomUUID(), generation, nowMs: Date.now() };
    return uploadDataFiles(table.store, encoder.finish(), {
      ...naming,
      partitionColumns: layout.partitionColumns,
      retry: once,
    });
  };

  const rowsOf = async (table: Table, version?: number) => {
    const snapshot = version === undefined ? await table.load() : await table.loadVersion(version);
    const rows = [];
    for await (const file of snapshot.liveFiles()) {
      for await (const { columns, length } of readFileRows(table.store, snapshot, file))
        for (let row = 0; row < length; row++) rows.push(columns.map((column) => valueAt(column, row)));
    }
    return rows.sort(([a], [b]) => (a < b ? -1 : 1));
  };

  /** A table with three rows in one file. */
  const filled = async (shape = {}) => {
    const open = newPlace();
    const table = open();
    const draft = draftOf(table, shape);
    const adds = await write(
      table,
      draft,
      [1n, 2n, 3n].map((id) => [id, 'day']),
    );
    const { snapshot } = await table.commit(draft, {
      operation: 'WRITE',
      adds,
      txns: new Map([[OFFSET, 2n]]),
    });
    const [file] = await all(snapshot.liveFiles());
    return { open, table, snapshot, file };
  };

  const nextBatch = async (table: Table, base, id: bigint) => ({
    operation: 'WRITE',
    adds: await write(table, base, [[id, 'day']]),
    expects: new Map([[OFFSET, 2n]]),
    txns: new Map([[OFFSET, 3n]]),
  });

  describe(`${name}, as a Table`, () => {
    it('is created by its first commit, with rows and ledger, and keeps every digit and character', async () => {
      const open = newPlace();
      const table = open();
      expect(await table.load()).toBeUndefined();
      const draft = draftOf(table, { properties: { owner: 'billing' } });
      const rows = [
        [1n, null],
        [BEYOND_DOUBLES, 'late/night 100%'],
      ];
      const change = {
        operation: 'WRITE',
        adds: await write(table, draft, rows),
        txns: new Map([[OFFSET, BEYOND_DOUBLES]]),
      };
      const outcome = await table.commit(draft, change);

      const snapshot = await open().load();
      expect(outcome).toMatchObject({ kind: 'committed', version: snapshot.version });
      // A catalog may add properties of its own.
      expect(snapshot.equals(draft.withProperties(snapshot.properties))).toBe(true);
      expect(snapshot).toMatchObject({
        id: outcome.snapshot.id,
        partitionColumns: ['shift'],
        properties: { owner: 'billing' },
      });
      expect(snapshot.txns.get(OFFSET)).toBe(BEYOND_DOUBLES);
      expect(await rowsOf(open())).toEqual(rows);
      const files = await all(snapshot.liveFiles());
      const last = files.find(
        (file) => logicalPartitionValues(snapshot, file.partitionValues).shift !== null,
      );
      expect(parseStats(last).column([snapshot.storedName(snapshot.fields[0])]).max).toBe(
        String(BEYOND_DOUBLES),
      );
    });

    it('is created once', async () => {
      const open = newPlace();
      const create = (table: Table) => table.commit(draftOf(table), { operation: 'CREATE TABLE' });
      const outcomes = await Promise.all([open(), open(), open()].map(create));
      expect(outcomes.map(({ kind }) => kind).sort()).toEqual(['committed', 'conflict', 'conflict']);
    });

    it('takes one of the changes that expect the same value, and fences the others whole', async () => {
      const { open, table, snapshot } = await filled();
      const changes = await Promise.all([4n, 5n, 6n].map((id) => nextBatch(table, snapshot, id)));
      const outcomes = await Promise.all(
        changes.map(async (change) => {
          const other = open();
          return other.commit(await other.loadVersion(snapshot.version), change);
        }),
      );
      expect(outcomes.map(({ kind }) => kind).sort()).toEqual(['committed', 'fenced', 'fenced']);
      const winner = BigInt(4 + outcomes.findIndex(({ kind }) => kind === 'committed'));
      expect((await rowsOf(open())).map(([id]) => id)).toEqual([1n, 2n, 3n, winner]);
    });

    it('lands an append from an old version on top of unrelated commits', async () => {
      const { open, table, snapshot } = await filled();
      const other = open();
      await other.commit(await other.load(), {
        operation: 'WRITE',
        adds: await write(other, snapshot, [[9n, 'day']]),
      });
      expect(await table.commit(snapshot, await nextBatch(table, snapshot, 4n))).toMatchObject({
        kind: 'committed',
        version: snapshot.version + 2,
      });
      expect(await rowsOf(open())).toHaveLength(5);
    });

    it('fences files that a VACUUM may have listed, though the change expects nothing', async () => {
      const { table, snapshot } = await filled();
      const change = { operation: 'WRITE', adds: await write(table, snapshot, [[4n, 'day']]) };
      const vacuumed = await table.commit(snapshot, {
        operation: 'VACUUM START',
        txns: new Map([[GENERATION, 1n]]),
      });
      expect(await table.commit(snapshot, { operation: 'WRITE' })).toMatchObject({
        kind: 'fenced',
        appId: GENERATION,
      });
      expect(await table.commit(vacuumed.snapshot, change)).toMatchObject({
        kind: 'fenced',
        appId: GENERATION,
      });
      const again = await write(table, vacuumed.snapshot, [[4n, 'day']]);
      expect(await table.commit(vacuumed.snapshot, { operation: 'WRITE', adds: again })).toMatchObject({
        kind: 'committed',
      });
    });

    it('refuses a change whose files or definition another has changed', async () => {
      const { table, snapshot, file } = await filled();
      const removal = { operation: 'DELETE', removes: [file], read: { files: [file] } };
      const removed = await table.commit(snapshot, removal);
      expect(await table.commit(snapshot, removal)).toMatchObject({ kind: 'conflict' });
      const definition = removed.snapshot.withFields([field('note', 'string')]);
      await table.commit(removed.snapshot, { operation: 'ADD COLUMNS', definition });
      expect(await table.commit(removed.snapshot, await nextBatch(table, snapshot, 4n))).toMatchObject({
        kind: 'conflict',
      });
      expect(await rowsOf(table)).toEqual([]);
    });

    it('refuses a serializable change that missed a new file in what it read', async () => {
      const { table, snapshot } = await filled();
      await table.commit(snapshot, await nextBatch(table, snapshot, 4n));
      const read = { files: [], wholeTable: true };
      const outcome = await table.commit(snapshot, {
        operation: 'MERGE',
        read,
        isolationLevel: 'Serializable',
      });
      expect(outcome).toMatchObject({ kind: 'conflict' });
    });

    it('reads old files under a new definition, which can cross to another thread', async () => {
      const { open, table, snapshot } = await filled();
      const wider = snapshot.withFields([field('at', 'timestamp_ntz')]);
      const definition = table.format.revive(structuredClone(wider.toJSON()));
      expect([definition.equals(wider), definition.equals(snapshot)]).toEqual([true, false]);
      const adds = await write(table, definition, [[4n, 'day', 7n]], 0n);
      await table.commit(snapshot, { operation: 'WRITE', definition, adds });
      expect((await rowsOf(open())).map(([, , at]) => at)).toEqual([null, null, null, 7n]);
      expect((await open().load()).rewoundTo(snapshot).fields).toEqual(snapshot.fields);
    });

    it.each([true, false])(
      'deletes rows and keeps the older version, with deletion vectors %s',
      async (prefersDeletionVectors) => {
        const { open, table, snapshot, file } = await filled({ prefersDeletionVectors });
        expect(snapshot.usesDeletionVectors).toBe(prefersDeletionVectors);
        const context = {
          store: table.store,
          clock: systemClock,
          random: systemRandom,
          retry: once,
          compression: 'snappy',
        };
        const remover = new RowRemover(new RowEdit(context, snapshot, generationOf(snapshot)));
        const files = await remover.remove([{ file, rowCount: 3, positions: [1] }]);
        await table.commit(snapshot, { operation: 'DELETE', ...files });

        expect((await rowsOf(open())).map(([id]) => id)).toEqual([1n, 3n]);
        expect(await rowsOf(open(), snapshot.version)).toHaveLength(3);
        const now = await open().load();
        const live = await all(now.liveFiles());
        expect(live.map(liveRowsOf)).toEqual([2]);
        const keysAt = async (cutoffMs) =>
          new Set(
            (await all(now.retainedFiles(cutoffMs)))
              .flatMap((each) => keysOf(table, each))
              .filter((key) => !key.startsWith(`${table.format.logFolder}/`)),
          );
        expect(await keysAt(Infinity)).toEqual(new Set(keysOf(table, live[0])));
        expect(await keysAt(0)).toEqual(new Set([file, ...live].flatMap((each) => keysOf(table, each))));
      },
    );

    it('tells what each version did, newest first', async () => {
      const { open, table, snapshot, file } = await filled();
      await table.commit(snapshot, { operation: 'DELETE', removes: [file], txns: new Map([[OFFSET, 5n]]) });
      const { version } = snapshot;
      expect((await all(open().history())).slice(0, 2)).toMatchObject([
        { version: version + 1, commitInfo: { operation: 'DELETE' }, txns: new Map([[OFFSET, 5n]]) },
        { version, commitInfo: { operation: 'WRITE' }, txns: new Map([[OFFSET, 2n]]) },
      ]);
      expect(await open().filesOf(version + 1)).toMatchObject({ adds: [], removes: [{ path: file.path }] });
    });

    it('keeps others out under a maintenance lock', async () => {
      const { open, table, snapshot } = await filled();
      await lockTable(open(), { owner: 'repair', reason: 'a backfill', untilMs: undefined });
      await expect(table.commit(snapshot, await nextBatch(table, snapshot, 4n))).rejects.toMatchObject({
        code: 'table_locked',
      });
      expect(await rowsOf(table)).toHaveLength(3);
    });
  });
}
