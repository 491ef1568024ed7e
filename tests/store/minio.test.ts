import { createHash } from 'node:crypto';
import { systemClock } from '@weir/runtime';
import { openStore } from '@weir/store';
import { expect, test } from 'vitest';
import { append, commitNow, define, openTable, pathsOf } from '../../libs/delta/test/tables.ts';
import { bytesOf, describeStoreContract, keysOf } from '../../libs/store/test/store-contract.ts';
import { COMMIT_PUT, describeWith, s3Endpoint, s3Location, startS3Proxy } from '../support/index.ts';

const open = (location = s3Location(), s3 = {}) =>
  openStore(location, { s3: { endpoint: s3Endpoint(), ...s3 } });

async function createdBehindProxy(s3 = {}) {
  const proxy = await startS3Proxy();
  const direct = openTable(open(), { clock: systemClock });
  await commitNow(direct, { operation: 'CREATE TABLE', ...define() });
  const store = open(direct.store.location, { endpoint: proxy.endpoint, ...s3 });
  return { proxy, direct, table: openTable(store, { clock: systemClock }) };
}

describeWith(['minio'], 'MinIO', () => {
  describeStoreContract('S3', () => open());

  test('listing and deleting go on past one page', async () => {
    const store = open();
    const keys = Array.from({ length: 1020 }, (_, i) => `k${String(i).padStart(4, '0')}`);
    for (let i = 0; i < keys.length; i += 20)
      await Promise.all(keys.slice(i, i + 20).map((key) => store.put(key, bytesOf(''))));
    expect(await keysOf(store, 'k', 'k0001')).toEqual(keys.slice(2));
    expect(await store.delete(keys)).toEqual([]);
    expect(await keysOf(store)).toEqual([]);
  });

  test('data files with awkward names are signed with the hash that their writer gives', async () => {
    const proxy = await startS3Proxy();
    const direct = open();
    const store = open(direct.location, { endpoint: proxy.endpoint });
    const put = (key, text) => store.put(key, bytesOf(text), createHash('sha256').update(text).digest());
    const keys = ['north dock', 'x+y', '7%25', "é(1)*!'", 'a=b&c?d#e', '~$,;:@'].map(
      (name) => `p=${name}/f.parquet`,
    );
    await put('first.parquet', 'first');
    for (const key of keys) {
      await put(key, key);
      expect(await store.get(key, { start: 1, end: 100 })).toEqual(bytesOf(key.slice(1)));
      expect(await direct.get(key)).toEqual(bytesOf(key));
    }
    expect(proxy.requests).toHaveLength(1 + 2 * keys.length);
    expect(await keysOf(direct, 'p=')).toEqual(keys.toSorted());
    expect(await keysOf(store, 'p=', 'p=x+y')).toEqual(keys.toSorted().slice(-3));
    const wrongHash = createHash('sha256').update('other').digest();
    await expect(direct.put('damaged', bytesOf('x'), wrongHash)).rejects.toThrow('XAmzContentSHA256Mismatch');
  });

  test('a missing bucket is one clear line, and not an empty table', async () => {
    const refusal = { kind: 'failed', code: 'no_such_bucket' };
    await expect(openTable(open('s3://no-such-bucket/t')).load()).rejects.toMatchObject(refusal);
  });

  test.each(['drop-reply', '500-after-saving', 'drop-request', '409', '503'])(
    'a commit that meets %s lands once',
    async (fault) => {
      const { proxy, direct, table } = await createdBehindProxy();
      const injection = proxy.inject(COMMIT_PUT, fault);
      expect(await commitNow(table, append('a'))).toMatchObject({
        kind: 'committed',
        version: 1,
        lostRaces: 0,
      });
      expect(injection.hits).toBe(1);
      expect((await direct.load()).version).toBe(1);
    },
  );

  test('half a log file and then nothing is read again', async () => {
    const { proxy, direct, table } = await createdBehindProxy({ requestTimeoutMs: 1000 });
    await commitNow(direct, append('a'));
    const injection = proxy.inject({ method: 'GET', path: /1\.json/ }, 'stall-body');
    expect(await pathsOf(await table.load())).toEqual(['a']);
    expect(injection.hits).toBe(1);
  });
});
