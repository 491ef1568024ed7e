import { DeltaTable } from '@weir/delta';
import { completeThroughMs } from '@weir/ledger';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { cleanUpLog } from '@weir/sink';
import { keyOfPath } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { withProperties } from '../../delta/src/schema/redefine.ts';
import { confirmOffsets } from '../src/offsets/repairs.ts';
import { holdCommit, killBetweenTables, killed, span, Workshop } from './workshop.ts';

/** Every third record is a dead letter. */
const STRICT = { checks: { no_thirds: 'id % 3 <> 0' } };
const rowsUpTo = (last) => span(0, last).filter((id) => id % 3 !== 0);
const deadUpTo = (last) => span(0, last).filter((id) => id % 3 === 0);

/** Ten records in two runs. `version` is the one after the first five. */
async function twoRuns() {
  const shop = new Workshop();
  shop.append(span(0, 4));
  await shop.catchUp(STRICT);
  const version = await shop.version();
  shop.append(span(5, 9));
  await shop.catchUp(STRICT);
  return { shop, version };
}

describe('restoreTable', () => {
  it('keeps rows that a new leader lacks, before and after the reset that follows it', async () => {
    const { shop, version } = await twoRuns();
    const restore = (to) => shop.restore(to, { refillFrom: { cluster: shop.kafka, upserting: [] } });
    shop.log().electLeader(5n);
    shop.append(span(100, 109));
    await expect(restore(version)).rejects.toMatchObject({ code: 'restore_not_refillable' });
    const reset = await shop.reset({ offsets: new Map([[0, 5n]]) });
    await shop.catchUp(STRICT);
    await expect(restore(version)).rejects.toMatchObject({ code: 'restore_not_refillable' });
    expect(await restore(reset.version)).toMatchObject({ offsets: [{ from: 15n, to: 5n }] });
  });

  it('takes rows, offsets, times and dead letters back, and ingestion refills the table once', async () => {
    const { shop, version } = await twoRuns();
    const then = await shop.open().loadVersion(version);
    const before = await shop.version();
    expect(await shop.restore(version, { dryRun: true })).toMatchObject({ version: null, filesRemoved: 1 });
    expect(await shop.restore(version)).toMatchObject({
      version: before + 1,
      offsets: [{ from: 10n, to: 5n }],
    });
    await shop.expectToHold(rowsUpTo(4), deadUpTo(4));
    expect(completeThroughMs(await shop.txns())).toBe(completeThroughMs(then.txns));
    expect(await shop.keys('_weir/corrections/')).toEqual([]);
    await shop.catchUp();
    await shop.expectToHold([1, 2, 4, ...span(5, 9)], [0, 3]);
  });

  it('reads a partition that came later from its start, and forgets later loads and skips', async () => {
    const { shop, version } = await twoRuns();
    shop.kafka.growTopic(shop.topic, 2);
    shop.append([100, 101], 1);
    await shop.reset('latest');
    await shop.commit({
      txns: new Map([
        ['weir:load/main/forced-abc', 1n],
        ['another-engine', 7n],
      ]),
    });
    await shop.restore(version);
    const txns = await shop.txns();
    expect([txns.get('weir:load/main/forced-abc'), txns.get('another-engine')]).toEqual([-1n, 7n]);
    expect(completeThroughMs(txns)).toBeUndefined();
    await shop.catchUp(STRICT);
    await shop.expectToHold([...rowsUpTo(9), 100, 101], deadUpTo(9));
  });

  it('restores the schema and the properties, but not those that writers coordinate by', async () => {
    const { shop, version } = await twoRuns();
    shop.log().append([{ value: '{"id":10,"extra":"x"}' }]);
    await shop.catchUp({ table: { unknownFields: 'add' } });
    const { metadata } = await shop.open().load();
    await shop.commit({
      metadata: { ...metadata, configuration: { team: 'a', 'weir.note': 'kept' } },
    });
    expect(metadata.schemaString).toContain('extra');
    await shop.restore(version);
    const restored = (await shop.open().load()).metadata;
    expect(restored.schemaString).not.toContain('extra');
    expect(restored.configuration).toEqual({ 'weir.note': 'kept' });
  });

  it('undoes compaction of both tables, and can itself be undone', async () => {
    const { shop, version } = await twoRuns();
    await shop.optimize('main');
    await shop.optimize('deadLetters');
    const latest = await shop.version();
    await shop.restore(version);
    await shop.expectToHold(rowsUpTo(4), deadUpTo(4));
    await shop.catchUp();
    await shop.restore(latest);
    await shop.expectToHold(rowsUpTo(9), deadUpTo(9));
    await shop.restore(0);
    expect([await shop.ids(), await shop.deadOffsets()]).toEqual([[], []]);
  });

  it("keeps an old topic's dead letters, whatever their offsets", async () => {
    const { shop } = await twoRuns();
    shop.kafka.createTopic(shop.topic, 1);
    const { version } = await shop.reset('earliest');
    shop.append([30, 31]);
    await shop.catchUp(STRICT);
    await shop.restore(version);
    expect(await shop.deadOffsets()).toEqual(deadUpTo(9));
  });

  it('keeps dead letters that were published only together with later ones', async () => {
    const shop = new Workshop(2);
    const unpublished = { deadLetterStore: { put: () => Promise.reject(killed()) } };
    shop.append([0, 1]);
    await expect(shop.catchUp(STRICT, unpublished)).rejects.toMatchObject({ code: 'killed' });
    const version = await shop.version();
    // The other partition's slot takes a file too, before anyone publishes.
    const slot = 'weir:main:events:1:outbox';
    const file = (await shop.txns()).get('weir:main:events:0:outbox-file');
    await shop.commit({
      txns: new Map([
        [slot, 1n],
        [`${slot}-file`, file],
      ]),
    });
    await shop.pair().outbox.publish();
    expect(await shop.deadOffsets()).toEqual([0, 0]);
    await shop.restore(version);
    await shop.expectToHold([1], [0]);
  });

  it('is finished by the next ingester if it is killed between the tables, even after VACUUM', async () => {
    const { shop, version } = await twoRuns();
    await expect(shop.restore(version, { hook: killBetweenTables })).rejects.toMatchObject({
      code: 'killed',
    });
    expect([await shop.ids(), await shop.deadOffsets()]).toEqual([rowsUpTo(4), deadUpTo(9)]);
    await shop.optimize('deadLetters');
    await shop.vacuum('deadLetters');
    await shop.vacuum('main');
    await shop.catchUp(STRICT);
    await shop.expectToHold(rowsUpTo(9), deadUpTo(9));
  });

  it('is not undone by a publisher that was frozen before it', async () => {
    const { shop, version } = await twoRuns();
    shop.append([10, 11, 12]);
    const frozen = holdCommit();
    const ingester = shop.start(STRICT, { deadLetterStore: frozen.store });
    await frozen.reached;
    await shop.restore(version);
    frozen.open();
    await shop.reaches(13);
    await ingester.stop();
    await shop.expectToHold(rowsUpTo(12), deadUpTo(12));
  });

  it('does not void the refill when it wakes after another has finished it', async () => {
    const { shop, version } = await twoRuns();
    const frozen = holdCommit('deadLetters');
    const restoring = shop.restore(version, { hook: frozen.hook });
    await frozen.reached;
    await shop.catchUp(STRICT);
    frozen.open();
    await restoring;
    await shop.expectToHold(rowsUpTo(9), deadUpTo(9));
  });

  it('plans again when a batch of a partition that it never saw lands first', async () => {
    const { shop, version } = await twoRuns();
    const held = holdCommit('main');
    const restoring = shop.restore(version, { hook: held.hook });
    await held.reached;
    // Another pipeline, and no data file: nothing that the restore could have named has changed.
    const other = { ...STRICT, name: 'other', source: { topic: 'more', startFrom: 'earliest' } };
    shop.kafka.createTopic('more', 1);
    shop.kafka.partition({ topic: 'more', partition: 0 }).append([{ value: '{"id":30}' }]);
    await shop.catchUp(other);
    held.open();
    await restoring;
    await shop.catchUp(other);
    expect(await shop.verify(other)).toMatchObject({ result: 'ok', deadLetters: 1 });
  });

  it('refuses once a VACUUM has started, although the files are still there', async () => {
    const { shop, version } = await twoRuns();
    await shop.optimize('main');
    const held = holdCommit('main');
    const restoring = shop.restore(version, { hook: held.hook });
    await held.reached;
    await shop.vacuum('main');
    held.open();
    await expect(restoring).rejects.toMatchObject({ code: 'version_not_spared' });
    await shop.expectToHold(rowsUpTo(9), deadUpTo(9));
  });

  it.each(['main', 'deadLetters'])('refuses a version of which %s has lost a file', async (which) => {
    const { shop, version } = await twoRuns();
    const table = shop.tables[which];
    const old = await table.load();
    await shop.optimize(which);
    for await (const { path } of old.liveFiles()) await table.store.delete([keyOfPath(table.store, path)]);
    await expect(shop.restore(version)).rejects.toMatchObject({ code: 'restore_files_missing' });
    await shop.expectToHold(rowsUpTo(9), deadUpTo(9));
  });

  it.each([
    ['Weir', false, undefined],
    ['Weir', true, 'foreign_restore'],
    ['another engine', false, 'log_gap'],
    ['another engine', true, 'log_gap'],
  ])(
    'once %s has cleaned up the log, with a RESTORE: %s, stops with %s',
    async (engine, isRestored, code) => {
      const { shop, version } = await twoRuns();
      if (isRestored) await shop.restoreAsAnotherEngine(version);
      const nowMs = Date.now() + 40 * 86_400_000;
      const clock = { ...systemClock, nowMs: () => nowMs };
      const table = new DeltaTable({
        store: shop.store,
        clock,
        random: systemRandom,
        retry: { retries: 0 },
        logger: silentLogger,
      });
      const snapshot = await table.load();
      const often = withProperties(snapshot, { 'delta.checkpointInterval': '1' });
      await table.commitActions(snapshot, { operation: 'SET TBLPROPERTIES', ...often });
      await table.idle();
      const { deletedKeys } = await (engine === 'Weir' ? cleanUpLog(table, nowMs) : table.cleanUpLog());
      expect(deletedKeys.length).toBeGreaterThan(version);
      if (code) {
        await expect(shop.catchUp(STRICT)).rejects.toMatchObject({ kind: 'stop', code });
        await confirmOffsets(table, 'main');
      }
      await shop.catchUp(STRICT);
    },
  );

  it("cures another engine's RESTORE, and refuses the version that it made", async () => {
    const { shop, version } = await twoRuns();
    await shop.restoreAsAnotherEngine(version);
    await expect(shop.catchUp(STRICT)).rejects.toMatchObject({ code: 'foreign_restore' });
    await expect(shop.restore(await shop.version())).rejects.toMatchObject({ code: 'foreign_restore' });
    await shop.restore(version);
    await shop.catchUp(STRICT);
    await shop.expectToHold(rowsUpTo(9), deadUpTo(9));
  });
});
