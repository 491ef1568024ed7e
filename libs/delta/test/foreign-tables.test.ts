import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { openStore } from '@weir/store';
import { keyOfPath, parseStats } from '@weir/table';
import { describe, expect, test } from 'vitest';
import { collect, openTable } from './tables.ts';

const shared = fileURLToPath(new URL('../../../../shared/delta-tables', import.meta.url));
const isPresent = existsSync(shared);
const expected = isPresent ? JSON.parse(readFileSync(`${shared}/expected.json`, 'utf8')) : { absent: {} };
const open = (name) => openTable(openStore(`${shared}/tables/${name}`));

describe.skipIf(!isPresent)('tables that other engines wrote', () => {
  test.each(Object.entries(expected))('%s', async (name, { refused, version, files }) => {
    const table = open(name);
    if (refused) return expect(table.load()).rejects.toMatchObject({ kind: 'stop' });
    const snapshot = await table.load();
    const live = await collect(snapshot.liveFiles());
    expect({ version: snapshot.version, files: live.length }).toEqual({ version, files });
    for (const add of live) expect(await table.store.head(keyOfPath(table.store, add.path))).toBeDefined();
  });

  test('txn values survive a foreign checkpoint', async () => {
    const { txns } = await open('app-txn-checkpoint').load();
    expect(Object.fromEntries(txns)).toEqual({ 'my-app': 3n, 'my-app2': 2n });
  });

  test('statistics kept only as a struct equal those in the commits', async () => {
    const table = open('v1-single-part-struct-stats-only');
    const fromCheckpoint = await collect((await table.load()).liveFiles());
    const fromCommits = await collect((await table.loadVersion(4)).liveFiles());
    expect(fromCommits).toHaveLength(4);
    for (const { path, stats } of fromCommits) {
      const rebuilt = fromCheckpoint.find((add) => add.path === path);
      expect(JSON.parse(rebuilt.stats)).toMatchObject(JSON.parse(stats));
      expect(parseStats(rebuilt).numRecords).toBe(1);
    }
  });
});
