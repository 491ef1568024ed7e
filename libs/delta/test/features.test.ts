import { expect, test } from 'vitest';
import { MemoryStore } from '../../store/test/memory-store.ts';
import { removeOf } from '../src/actions.ts';
import { rowRules } from '../src/features.ts';
import { withProperties } from '../src/schema/redefine.ts';
import {
  append,
  appendMany,
  collect,
  commitNow,
  created,
  define,
  FIELDS,
  file,
  keysOf,
  openTable,
  readEntry,
  testClock,
  writeEntry,
} from './tables.ts';

/** A table as another engine would have made it. `idMetadata` goes on the column `id`. */
async function foreign({
  writerFeatures = [],
  readerFeatures,
  configuration = {},
  idMetadata = {},
  actions = [],
}) {
  const clock = testClock();
  const store = new MemoryStore(clock);
  const { metadata } = define();
  const schemaString = metadata.schemaString.replace(
    '"metadata":{}',
    `"metadata":${JSON.stringify(idMetadata)}`,
  );
  await writeEntry(store, 0, [
    {
      protocol: {
        minReaderVersion: readerFeatures ? 3 : 1,
        minWriterVersion: 7,
        readerFeatures,
        writerFeatures,
      },
    },
    { metaData: { ...metadata, schemaString, configuration } },
    ...actions,
  ]);
  return { store, clock, table: openTable(store, { clock }), open: () => openTable(store, { clock }) };
}

const rewrite = (from, to, dataChange) => ({
  operation: dataChange ? 'MERGE' : 'OPTIMIZE',
  removes: [removeOf(from, { nowMs: 0, dataChange })],
  adds: [file(to, { dataChange })],
});

test.each([
  ['catalogManaged', { readerFeatures: ['catalogManaged'] }],
  ['clustering', { writerFeatures: ['clustering', 'domainMetadata'] }],
  ['icebergCompatV2', { writerFeatures: ['icebergCompatV2'] }],
  ['identityColumns', { writerFeatures: ['identityColumns'], idMetadata: { 'delta.identity.start': 0 } }],
  ['allowColumnDefaults', { writerFeatures: ['allowColumnDefaults'], idMetadata: { CURRENT_DEFAULT: '1' } }],
])('%s is refused by name, before anything is written', async (name, definition) => {
  const { table, store } = await foreign(definition);
  const refusal = { kind: 'stop', code: 'unsupported_table', message: expect.stringContaining(name) };
  await expect(commitNow(table, append('a'))).rejects.toMatchObject(refusal);
  await expect(table.cleanUpLog()).rejects.toMatchObject(refusal);
  expect(await keysOf(store)).toHaveLength(1);
});

test('features that are listed but unused, or that ask nothing of an append, are accepted', async () => {
  const readerFeatures = [
    'deletionVectors',
    'timestampNtz',
    'typeWidening',
    'v2Checkpoint',
    'vacuumProtocolCheck',
    'variantType',
  ];
  const writerFeatures = [
    ...readerFeatures,
    'checkpointProtection',
    'identityColumns',
    'generatedColumns',
    'checkConstraints',
  ];
  const { table } = await foreign({ readerFeatures, writerFeatures });
  expect(await commitNow(table, append('a'))).toMatchObject({ kind: 'committed' });
});

test.each([
  ['constraint', 'positive', { configuration: { 'delta.constraints.positive': 'id > 0' } }],
  ['invariant', 'id', { idMetadata: { 'delta.invariants': '{"expression":{"expression":"id > 0"}}' } }],
  ['generated column', 'id', { idMetadata: { 'delta.generationExpression': 'id > 0' } }],
])(
  'with a %s, new rows need a caller that enforces it, and compaction does not',
  async (kind, name, definition) => {
    const { table } = await foreign(definition);
    expect(rowRules(await table.load())).toEqual([{ kind, name, sql: 'id > 0' }]);
    await expect(commitNow(table, append('a'))).rejects.toThrow(`${kind} ${name}`);
    expect(await commitNow(table, append('a', { enforcesRowRules: true }))).toMatchObject({ version: 1 });
    expect(await commitNow(table, rewrite(file('a'), 'b', false))).toMatchObject({ version: 2 });
  },
);

test('a change data feed takes appends, compaction and whole files, and no rewritten rows', async () => {
  const { table } = await created(define({ 'delta.enableChangeDataFeed': 'true' }, FIELDS));
  await commitNow(table, append('a'));
  await commitNow(table, rewrite(file('a'), 'b', false));
  await expect(commitNow(table, rewrite(file('b'), 'c', true))).rejects.toThrow('changeDataFeed');
  const overwrite = { ...rewrite(file('b'), 'c', true), replacesWholeFiles: true };
  expect(await commitNow(table, overwrite)).toMatchObject({ version: 3 });
});

test('in-commit timestamps rise past a lost race, a checkpoint and a clock that is behind', async () => {
  const { table, open, spy, store, snapshot, clock } = await created(
    define({ 'delta.checkpointInterval': '3' }),
  );
  const enabling = withProperties(snapshot, { 'delta.enableInCommitTimestamps': 'true' });
  await table.commitActions(snapshot, { operation: 'SET TBLPROPERTIES', ...enabling });
  const ahead = clock.nowMs() + 3_600_000;
  spy.once('create', (proceed) =>
    writeEntry(store, 2, [{ commitInfo: { inCommitTimestamp: ahead } }]).then(proceed),
  );
  await commitNow(table, append('a'));
  await commitNow(open(), append('b'));
  const history = await collect(table.history());
  expect(history.slice(0, 3).map((entry) => entry.timestampMs)).toEqual([ahead + 2, ahead + 1, ahead]);
  expect((await readEntry(store, 4))[0].commitInfo.inCommitTimestamp).toBe(ahead + 2);
  expect((await table.load()).metadata.configuration).toMatchObject({
    'delta.inCommitTimestampEnablementVersion': '1',
    'delta.inCommitTimestampEnablementTimestamp': String(history[3].timestampMs),
  });
});

test('row ids never overlap, whoever wins and across a checkpoint, which keeps other domains too', async () => {
  const domain = (name, configuration, removed = false) => ({
    domainMetadata: { domain: name, configuration, removed },
  });
  const { table, open, store } = await foreign({
    writerFeatures: ['rowTracking', 'domainMetadata'],
    configuration: { 'delta.checkpointInterval': '2' },
    actions: [
      domain('delta.rowTracking', '{"rowIdHighWaterMark":9007199254740992}'),
      domain('app', 'x'),
      domain('old', '', true),
    ],
  });
  const snapshot = await table.load();
  const other = open();
  await Promise.all([table.commitActions(snapshot, append('a')), other.commitActions(snapshot, append('b'))]);
  await Promise.all([table.idle(), other.idle()]);
  await appendMany(open(), 1);
  const newest = await open().load();
  const files = (await collect(newest.liveFiles())).sort(
    (a, b) => a.defaultRowCommitVersion - b.defaultRowCommitVersion,
  );
  expect(files.map((add) => [add.defaultRowCommitVersion, add.baseRowId - 2n ** 53n])).toEqual([
    [1, 1n],
    [2, 11n],
    [3, 21n],
  ]);
  expect(newest.segment.checkpoint.version).toBe(2);
  expect([...newest.state.domains.keys()]).toEqual(['delta.rowTracking', 'app']);

  await commitNow(table, rewrite(files[2], 'packed', false));
  const preserved = async (version) =>
    (await readEntry(store, version))[0].commitInfo.tags['delta.rowTracking.preserved'];
  expect([await preserved(3), await preserved(4)]).toEqual(['true', 'false']);
  expect((await readEntry(store, 4)).find((action) => action.remove).remove.defaultRowCommitVersion).toBe(3);
});
