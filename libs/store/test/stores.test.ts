import { mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '@weir/runtime';
import { afterAll, expect, test } from 'vitest';
import { openStore } from '../src/open-store.ts';
import { MemoryStore } from './memory-store.ts';
import { bytesOf, describeStoreContract, keysOf } from './store-contract.ts';

const scratch = mkdtempSync(join(tmpdir(), 'weir-store-'));
const openLocal = () => openStore(join(mkdtempSync(join(scratch, 'case-')), 'table'));
afterAll(() => rmSync(scratch, { recursive: true }));

describeStoreContract('memory', () => new MemoryStore(systemClock));
describeStoreContract('a local folder', openLocal);

test("a killed writer's temporary file is never listed, and goes once it is old", async () => {
  const store = openLocal();
  await store.put('f', bytesOf('x'));
  writeFileSync(join(store.location, '.weir-tmp-old'), 'half');
  writeFileSync(join(store.location, '.weir-tmp-new'), 'half');
  utimesSync(join(store.location, '.weir-tmp-old'), 1, 1);
  expect(await keysOf(store)).toEqual(['f']);
  await store.delete(['f']);
  expect(readdirSync(store.location)).toEqual(['.weir-tmp-new']);
});

test('a key cannot leave the folder', async () => {
  const store = openLocal();
  await expect(store.put('a/../../f', bytesOf('x'))).rejects.toMatchObject({ code: 'bad_key' });
  expect(await store.delete(['../f'])).toHaveLength(1);
});

test('a location that is a file is refused for good', async () => {
  writeFileSync(join(scratch, 'file'), '');
  const write = openStore(join(scratch, 'file')).create('_delta_log/0', bytesOf('x'));
  await expect(write).rejects.toMatchObject({ kind: 'failed', code: 'store_refused' });
});

test.each([
  ['s3://lake/clicks/', 's3://lake/clicks'],
  ['s3a://lake//a b', 's3://lake/a b'],
  ['s3://lake', 's3://lake'],
  ['GS://lake/a/', 'gs://lake/a'],
  ['az://lake', 'az://lake'],
  ['abfs://lake@Acme.dfs.core.windows.net//a', 'abfss://lake@acme.dfs.core.windows.net/a'],
  ['file:///lake/a%20b/', '/lake/a b'],
  ['/lake/7%/', '/lake/7%'],
  ['lake', join(process.cwd(), 'lake')],
])('%s opens as %s', (location, expected) => {
  expect(openStore(location).location).toBe(expected);
});

test.each([
  '',
  'hdfs://lake/x',
  'gs:/lake',
  'abfss://lake/x',
  'az://key:secret@lake',
  's3:///x',
  's3:/lake/x',
  'file://host/x',
  's3://key:secret@lake/x',
])('the location "%s" is a usage error', (location) => {
  const expected = { kind: 'usage', message: expect.not.stringContaining('secret') };
  expect(() => openStore(location)).toThrow(expect.objectContaining(expected));
});
