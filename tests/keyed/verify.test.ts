import { readCommitFiles } from '@weir/delta';
import { Deletion, deleteRows, vacuumTable } from '@weir/maintenance';
import { systemClock, systemRandom } from '@weir/runtime';
import { commitKey } from '@weir/store';
import { changeProperties } from '@weir/table';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { removeOf } from '../../libs/delta/src/actions.ts';
import { absenceRules } from '../../libs/operations/src/verify/rules.ts';
import { findRepeatedKeys, keyText } from '../../libs/operations/src/verify/stored-keys.ts';
import { verifyPipeline } from '../../libs/operations/src/verify/verify.ts';
import { verdictText } from '../../services/cli/src/commands/verify.ts';
import { memoryWorld, span } from '../../services/ingester/test/world.ts';

const chore = { clock: systemClock, random: systemRandom, retry: { retries: 0, minWaitMs: 1, maxWaitMs: 1 } };
const table = { columns: { id: 'long', v: 'int', gone: 'boolean' } };
const APPEND = { table };
const DEDUPE = { table, write: { mode: 'dedupe', key: ['id'] } };
const UPSERT = { table, write: { mode: 'upsert', key: ['id'], orderBy: ['v'], deleteWhen: 'gone' } };

const finding = (kind, first, last = first) => ({ kind, ranges: [[BigInt(first), BigInt(last)]] });
const rowsOf = (ids) => ids.map((id) => ({ id, v: 1 }));

/** A pipeline whose every `ingest` is one commit. A bare number among the records is that key's tombstone. */
function pipelineOf(settings, partitions = 1) {
  const world = memoryWorld(partitions);
  const { main, deadLetters } = world.tables;
  const produce = (records, partition = 0) =>
    world.log(partition).append(
      records.map((record) => ({
        key: JSON.stringify({ id: record.id ?? record }),
        value: typeof record === 'number' ? null : JSON.stringify(record),
      })),
    );
  return {
    world,
    produce,
    async ingest(records = [], partition = 0) {
      if (records.length > 0) produce(records, partition);
      const before = (await main.load())?.version ?? 0;
      await world.catchUp(settings);
      const newest = (await main.load()).version;
      const commits = await Promise.all(
        span(before + 1, newest).map((at) => readCommitFiles(main.store, at)),
      );
      return commits.find(({ adds, removes }) => adds.length + removes.length > 0);
    },
    remove: (where, from = main) => deleteRows(from, { ...chore, where }),
    removeDeadLetters: (where) => deleteRows(deadLetters, { ...chore, where }),
    vacuum: () => vacuumTable(main, { ...chore, retainMs: 0, force: true }),
    tamper: async (change) => main.commitActions(await main.load(), { operation: 'WRITE', ...change }),
    /** Takes rows out as a bug would, with no mark of a delete. */
    async lose(where) {
      const context = { ...chore, store: main.store, retry: main.retry, compression: 'snappy' };
      const { adds, removes } = (await new Deletion(context, { where }).plan(await main.load())).change;
      await this.tamper({ adds, removes });
    },
    /** Leaves the offsets of a commit, and undoes what it did to the rows. */
    undo({ adds, removes }) {
      return this.tamper({
        adds: removes.map((remove) => ({ ...remove, modificationTime: 0 })),
        removes: adds.map((add) => removeOf(add, { nowMs: 0, dataChange: true })),
      });
    },
    verify: (options = {}) =>
      verifyPipeline({
        pipeline: 'main',
        tables: world.tables,
        cluster: world.kafka,
        rulesFor: (snapshot) => absenceRules({ config: world.config(settings) }, snapshot, Date.now()),
        retry: (request) => request(),
        ...options,
      }),
  };
}

describe('verify, with deleted rows', () => {
  async function withDeletes() {
    const pipeline = pipelineOf(APPEND);
    await pipeline.ingest([...rowsOf(span(0, 9)), { id: 'bad' }]);
    await pipeline.remove('id between 2 and 4');
    return pipeline;
  }

  it('names the deleted rows and dead letters, and still finds a loss beside them', async () => {
    const pipeline = await withDeletes();
    const verdict = await pipeline.verify();
    expect(verdict).toMatchObject({ result: 'ok', notChecked: [finding('deleted', 2, 4)] });
    expect(verdictText(verdict)).toContain(
      'not checked: 3 removed by a DELETE or an overwrite: events-0 offsets 2-4',
    );
    await pipeline.removeDeadLetters('_kafka_offset = 10');
    await pipeline.lose('id = 5');
    expect(await pipeline.verify()).toMatchObject({
      faults: [finding('missing', 5)],
      notChecked: [{ kind: 'deleted', count: 4n }],
    });
  });

  it('goes by their number once the files are gone, and excuses no later record', async () => {
    const pipeline = await withDeletes();
    await pipeline.vacuum();
    expect(await pipeline.verify()).toMatchObject({
      result: 'ok',
      notChecked: [finding('presumed-deleted', 2, 4)],
    });
    await pipeline.lose('id = 5');
    expect((await pipeline.verify()).faults).toMatchObject([finding('missing', 2, 5)]);
    pipeline.world.log().deleteBefore(6n);
    await pipeline.ingest(rowsOf([11]));
    await pipeline.lose('id = 11');
    expect((await pipeline.verify()).faults).toMatchObject([finding('missing', 11)]);
  });

  it('remembers a delete after the log has been cleaned up', async () => {
    const pipeline = await withDeletes();
    const { main } = pipeline.world.tables;
    await changeProperties(main, { 'delta.checkpointInterval': '1' });
    await main.idle();
    await main.store.delete(span(0, (await main.load()).version - 1).map(commitKey));
    expect(await pipeline.verify()).toMatchObject({
      faults: [],
      notChecked: [finding('presumed-deleted', 2, 4)],
    });
  });

  it('has checked nothing when every row is deleted', async () => {
    const pipeline = pipelineOf(APPEND);
    await pipeline.ingest(rowsOf([0, 1]));
    await pipeline.remove('true');
    expect(await pipeline.verify()).toMatchObject({
      result: 'unchecked',
      notChecked: [finding('deleted', 0, 1)],
    });
  });

  it("excuses another engine's delete only when told to", async () => {
    const pipeline = pipelineOf(APPEND);
    const { adds } = await pipeline.ingest(rowsOf([0, 1]));
    await pipeline.undo(await pipeline.ingest(rowsOf([2])));
    const { version } = await pipeline.world.tables.main.load();
    const actions = [
      { commitInfo: { operation: 'DELETE' } },
      { remove: removeOf(adds[0], { nowMs: 0, dataChange: true }) },
    ];
    const key = commitKey(version + 1);
    await pipeline.world.store.put(
      key,
      Buffer.from(actions.map((action) => JSON.stringify(action)).join('\n')),
    );
    expect((await pipeline.verify()).faults).toMatchObject([finding('missing', 0, 2)]);
    expect(await pipeline.verify({ trustsOtherEngines: true })).toMatchObject({
      faults: [finding('missing', 2)],
      notChecked: [finding('deleted', 0, 1)],
    });
  });
});

describe('verify, on a keyed table', () => {
  it('accounts for superseded records, deletes and dead letters', async () => {
    const pipeline = pipelineOf(UPSERT);
    await pipeline.ingest(rowsOf([1, 2, 3, 4]));
    await pipeline.ingest([
      { id: 1, v: 2 },
      { id: 2, v: 0 },
      3,
      { id: 4, v: 1, gone: true },
      { id: 1, v: 'x' },
    ]);
    expect(await pipeline.verify()).toMatchObject({
      result: 'ok',
      records: 9,
      rows: 2,
      deadLetters: 1,
      keys: { compared: 4, undecided: 0, share: 1, superseded: 4, deletes: 2 },
      notChecked: [],
    });
  });

  it.each([
    ['an update', { id: 1, v: 1 }],
    ['a delete', { id: 1, v: 1, gone: true }],
    ['a tombstone', 1],
  ])('finds the row that %s should have replaced', async (_, record) => {
    const pipeline = pipelineOf(UPSERT);
    await pipeline.ingest(rowsOf([0, 1]));
    await pipeline.undo(await pipeline.ingest([record]));
    expect(await pipeline.verify()).toMatchObject({ result: 'faults', faults: [finding('stale', 1)] });
  });

  describe.each([
    ['dedupe', DEDUPE],
    ['upsert', UPSERT],
  ])('under %s', (_, settings) => {
    it('tells a lost row from a deleted one, also when a later record has taken its place', async () => {
      const pipeline = pipelineOf(settings);
      await pipeline.ingest(rowsOf(span(0, 4)));
      await pipeline.lose('id in (0, 1)');
      await pipeline.remove('id in (2, 3)');
      await pipeline.ingest([1, 3].map((id) => ({ id, v: 0 })));
      expect(await pipeline.verify()).toMatchObject({
        faults: [finding('missing', 0, 1)],
        notChecked: [finding('deleted', 2, 3)],
      });
    });

    it('finds a key and an offset that are held twice', async () => {
      const pipeline = pipelineOf(settings);
      const [add] = (await pipeline.ingest(rowsOf([7]))).adds;
      await pipeline.world.store.put('copy.parquet', await pipeline.world.store.get(add.path));
      await pipeline.tamper({ adds: [{ ...add, path: 'copy.parquet' }] });
      const verdict = await pipeline.verify();
      expect(verdict.faults).toMatchObject([finding('repeated', 0), { kind: 'repeated-key', keys: [['7']] }]);
      expect(verdictText(verdict)).toContain('FAULT: 1 key repeated: "7"');
    });
  });

  it('compares a sample of too many keys, and says so', async () => {
    const pipeline = pipelineOf(DEDUPE);
    await pipeline.ingest(rowsOf(span(0, 199)));
    const sampled = await pipeline.verify({ maxKeys: 40 });
    expect(sampled).toMatchObject({ result: 'ok', keys: { share: expect.toSatisfy((share) => share < 1) } });
    expect(verdictText(sampled)).toMatch(/not checked: all but 1 in \d+ keys/);
    await pipeline.lose('true');
    const { faults, keys } = await pipeline.verify({ maxKeys: 40 });
    expect(keys.compared).toBeLessThanOrEqual(40);
    expect(faults).toMatchObject([{ kind: 'missing', count: BigInt(keys.compared) }]);
  });

  it('finds every repeated key when the table takes several passes', async () => {
    const rows = [...span(0, 499), ...span(100, 149)].map((id) => ({ key: keyText([id]) }));
    const stored = async function* () {
      yield rows;
    };
    expect(await findRepeatedKeys(stored, rows.length, 64)).toMatchObject({ count: 50n, isComplete: true });
  });

  it('finds no fault in any honest history, with keys that span partitions and records that expire', async () => {
    const id = fc.integer({ min: 0, max: 3 });
    const record = fc.oneof(
      {
        arbitrary: fc.record({ id, v: fc.option(fc.nat(2)), gone: fc.constantFrom(false, false, true) }),
        weight: 5,
      },
      id,
    );
    const step = fc.record({
      records: fc.array(record, { minLength: 1, maxLength: 5 }),
      partition: fc.constantFrom(0, 0, 0, 1),
      deleted: fc.option(id, { freq: 2 }),
    });
    const steps = fc.array(step, { minLength: 2, maxLength: 4 });
    const property = fc.asyncProperty(
      fc.constantFrom(DEDUPE, UPSERT, UPSERT),
      steps,
      fc.nat(2),
      async (settings, history, expired) => {
        const pipeline = pipelineOf(settings, 2);
        for (const { records, partition, deleted } of history) {
          await pipeline.ingest(records, partition);
          if (deleted !== null) await pipeline.remove(`id = ${deleted}`);
        }
        expect((await pipeline.verify()).faults).toEqual([]);
        await pipeline.vacuum();
        pipeline.world
          .log(history[0].partition)
          .deleteBefore(BigInt(Math.min(expired, history[0].records.length)));
        expect((await pipeline.verify()).faults).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 8, numRuns: 15 });
  });
});
