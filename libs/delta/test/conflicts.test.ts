import { expect, test } from 'vitest';
import { removeOf } from '../src/actions.ts';
import { withFields, withProperties } from '../src/schema/redefine.ts';
import {
  append,
  appendMany,
  commitNow,
  created,
  define,
  field,
  file,
  pathsOf,
  writeEntry,
} from './tables.ts';

const F = file('k=a%20b/F');
const G = file('G', { partitionValues: { day: 'tue' } });
const removing = (add, dataChange = true) => [removeOf(add, { nowMs: 0, dataChange })];
const readsMonday = { files: [F], partitions: (values) => values.day === 'mon' };
const generation = { expects: new Map([['generation', undefined]]) };

const CHANGES = {
  append: (name) => append(name),
  'append on tuesday': (name) => ({ operation: 'WRITE', adds: [{ ...G, path: name }], read: { files: [] } }),
  'append that read': (name) => append(name, { read: { files: [] } }),
  optimize: (name) => ({
    operation: 'OPTIMIZE',
    adds: [file(name, { dataChange: false })],
    removes: removing(F, false),
    read: readsMonday,
    ...generation,
  }),
  merge: (name) => ({ operation: 'MERGE', adds: [file(name)], removes: removing(F), read: readsMonday }),
  'serializable merge': (name) => ({ ...CHANGES.merge(name), isolationLevel: 'Serializable' }),
  'drop F': () => ({ operation: 'DELETE', removes: removing(F) }),
  'drop F, spelled otherwise': () => ({
    operation: 'DELETE',
    removes: removing({ ...F, path: 'k%3Da%20b/F' }),
  }),
  'drop G': () => ({ operation: 'DELETE', removes: removing(G) }),
  'read everything': (name) => append(name, { read: { files: [], wholeTable: true } }),
  'add column': (name, snapshot) => ({
    operation: 'ADD COLUMNS',
    ...withFields(snapshot, [field(name, 'long')]),
  }),
  upgrade: () => ({ operation: 'UPGRADE PROTOCOL', protocol: { minReaderVersion: 1, minWriterVersion: 4 } }),
  downgrade: () => ({ operation: 'DROP FEATURE', protocol: { minReaderVersion: 1, minWriterVersion: 1 } }),
};

test.each([
  ['Serializable', 'append', 'append', undefined],
  ['Serializable', 'append', 'optimize', undefined],
  ['Serializable', 'optimize', 'append', undefined],
  ['Serializable', 'append', 'merge', 'ConcurrentAppendException'],
  ['Serializable', 'append on tuesday', 'merge', undefined],
  ['Serializable', 'append on tuesday', 'read everything', 'ConcurrentAppendException'],
  ['WriteSerializable', 'append', 'merge', undefined],
  ['WriteSerializable', 'append that read', 'merge', 'ConcurrentAppendException'],
  ['SnapshotIsolation', 'append that read', 'merge', undefined],
  ['SnapshotIsolation', 'append', 'serializable merge', 'ConcurrentAppendException'],
  ['SnapshotIsolation', 'optimize', 'merge', 'ConcurrentDeleteReadException'],
  ['WriteSerializable', 'optimize', 'optimize', 'ConcurrentDeleteReadException'],
  ['WriteSerializable', 'merge', 'optimize', 'ConcurrentDeleteReadException'],
  ['WriteSerializable', 'drop G', 'optimize', undefined],
  ['WriteSerializable', 'drop G', 'read everything', 'ConcurrentDeleteReadException'],
  ['WriteSerializable', 'drop F, spelled otherwise', 'drop F', 'ConcurrentDeleteDeleteException'],
  ['WriteSerializable', 'add column', 'append', 'MetadataChangedException'],
  ['WriteSerializable', 'append', 'add column', undefined],
  ['WriteSerializable', 'upgrade', 'append', undefined],
  ['WriteSerializable', 'upgrade', 'upgrade', 'ProtocolChangedException'],
  ['WriteSerializable', 'downgrade', 'append', 'ProtocolChangedException'],
])('%s: after "%s", "%s" meets %s', async (level, winner, loser, name) => {
  const { table, other } = await created(define({ 'delta.isolationLevel': level }));
  const { snapshot } = await commitNow(table, { operation: 'WRITE', adds: [F, G] });
  await other.commitActions(snapshot, CHANGES[winner]('winner', snapshot));
  const outcome = await table.commitActions(snapshot, CHANGES[loser]('loser', snapshot));
  expect(outcome).toMatchObject(name ? { kind: 'conflict', name } : { kind: 'committed', version: 3 });
  expect((await other.load()).version).toBe(name ? 2 : 3);
});

test("a conflict is found among the process's own commits, and behind later checkpoints", async () => {
  const { table } = await created();
  const { snapshot } = await commitNow(table, { operation: 'WRITE', adds: [F] });
  await commitNow(table, CHANGES.optimize('first'));
  await appendMany(table, 25);
  const outcome = await table.commitActions(snapshot, CHANGES.optimize('second'));
  expect(outcome).toMatchObject({
    name: 'ConcurrentDeleteReadException',
    message: expect.stringContaining('Version 2'),
  });
  expect(await pathsOf(outcome.snapshot)).not.toContain('second');
});

test("another engine's RESTORE is a conflict, and is seen though a checkpoint followed it", async () => {
  const { table, other, store, snapshot } = await created();
  await writeEntry(store, 1, [{ commitInfo: { operation: 'RESTORE' } }]);
  await appendMany(other, 12);
  const outcome = await table.commitActions(snapshot, append('a'));
  expect(outcome).toMatchObject({ kind: 'conflict', snapshot: { foreignRestoreVersion: 1 } });
});

test('support is checked again after a lost race', async () => {
  const { table, store, spy, snapshot } = await created();
  const writerFeatures = ['appendOnly', 'invariants', 'futureFeature'];
  spy.once('create', async (proceed) => {
    await writeEntry(store, 1, [{ protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures } }]);
    return proceed();
  });
  await expect(table.commitActions(snapshot, append('a'))).rejects.toThrow('futureFeature');
  expect((await table.load()).version).toBe(1);
});

test('an append-only table takes appends and compaction, and no deletes', async () => {
  const { table, snapshot } = await created();
  await table.commitActions(snapshot, {
    operation: 'SET TBLPROPERTIES',
    adds: [F, G],
    ...withProperties(snapshot, { 'delta.appendOnly': 'true' }),
  });
  expect(await commitNow(table, CHANGES.optimize('packed'))).toMatchObject({ kind: 'committed' });
  await expect(commitNow(table, CHANGES['drop G']())).rejects.toMatchObject({ code: 'append_only' });
});
