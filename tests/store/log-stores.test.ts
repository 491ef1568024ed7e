import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteItemCommand, PutItemCommand, QueryCommand } from '@aws-sdk/client-dynamodb';
import { systemClock } from '@weir/runtime';
import { commitKey, openLogStore, openStore } from '@weir/store';
import { beforeAll, describe, expect, test } from 'vitest';
import { watched } from '../../libs/delta/test/tables.ts';
import { MemoryStore } from '../../libs/store/test/memory-store.ts';
import { bytesOf, keysOf, textOf } from '../../libs/store/test/store-contract.ts';
import {
  CLAIM_TABLE,
  dynamoDbClientFor,
  freePort,
  portOf,
  startDynalite,
  startRclone,
  startValkey,
} from '../../tools/stack/index.ts';
import { describeWith, s3Endpoint, s3Location, tempFolder, uniqueName } from '../support/index.ts';
import { describeLogStoreContract, interfered } from './log-store-contract.ts';
import { describeWithWeakStores, urlOf } from './servers.ts';

const nameOf = (version) => commitKey(version).split('/')[1];

/** Like the stores that these log stores are for, it lets every create win. */
function weakStore() {
  const store = new MemoryStore(systemClock, s3Location());
  return Object.assign(store, { create: (key, bytes) => store.put(key, bytes).then(() => 'created') });
}

/** Claims a version, and dies before the copy. */
async function claimAndDie(logStore, store, version, text) {
  const { spy } = interfered(store, 1, () => Promise.reject(new Error('killed')));
  await expect(logStore.claim(spy, version, bytesOf(text))).rejects.toThrow('killed');
}

describeWith(['minio'], 'MinIO', () => {
  describeLogStoreContract(
    'conditional-put',
    () => openStore(s3Location(), { s3: { endpoint: s3Endpoint() } }),
    () => openLogStore({ type: 'conditional-put' }),
  );
});

await describeWithWeakStores('stores with no atomic create', () => {
  const options = {};
  let rclone = '';
  beforeAll(async () => {
    rclone = await urlOf(startRclone(tempFolder()));
    options.redis = { type: 'redis', url: await urlOf(startValkey(tempFolder())) };
    options.dynamodb = {
      type: 'dynamodb',
      scheme: 's3',
      table: CLAIM_TABLE,
      endpoint: await urlOf(startDynalite()),
    };
  });
  const onRclone = () => openStore(s3Location(), { s3: { endpoint: rclone } });

  describe.each(['dynamodb', 'redis'])('%s', (type) => {
    describeLogStoreContract(type, weakStore, () => openLogStore(options[type]));

    test("a dead writer's claim is copied by the next reader, and keeps its version", async () => {
      const store = onRclone();
      await claimAndDie(openLogStore(options[type]), store, 0, 'dead');
      expect(await store.get(commitKey(0))).toBeUndefined();
      await openLogStore(options[type]).recover(store);
      expect(await openLogStore(options[type]).claim(store, 0, bytesOf('other'))).toBe('taken');
      expect(textOf(await store.get(commitKey(0)))).toBe('dead');
    });

    test('a claim whose staged entry the store has dropped is left to its owner', async () => {
      const store = weakStore();
      const [owner, reader] = [watched(store), watched(store)];
      let recovered;
      const looksAgain = new Promise((resolve) => {
        reader.hooks.get = (proceed) => {
          if (reader.keysFor('get').length > 1) resolve(undefined);
          return proceed();
        };
      });
      owner.hooks.get = async (proceed) => {
        if (!recovered) {
          await store.delete(await keysOf(store));
          recovered = openLogStore(options[type]).recover(reader);
          await Promise.race([looksAgain, recovered]);
        }
        return proceed();
      };
      expect(await openLogStore(options[type]).claim(owner, 0, bytesOf('entry'))).toBe('claimed');
      await expect(recovered).resolves.toBeUndefined();
    });

    test('a copy that was cut short is made again', async () => {
      const store = weakStore();
      await claimAndDie(openLogStore(options[type]), store, 0, 'whole entry');
      await store.put(commitKey(0), bytesOf('whole'));
      await openLogStore(options[type]).recover(store);
      expect(textOf(await store.get(commitKey(0)))).toBe('whole entry');
    });

    test('the claims of a deleted table stop a new one, with what to delete', async () => {
      const store = weakStore();
      await openLogStore(options[type]).claim(store, 0, bytesOf('old'));
      await store.delete(await keysOf(store));
      await expect(openLogStore(options[type]).claim(store, 0, bytesOf('new'))).rejects.toMatchObject({
        kind: 'stop',
        hint: expect.stringContaining(store.location),
      });
    });
  });

  test('rclone serves ranges, though it answers them with 200', async () => {
    const store = onRclone();
    await store.put('f', bytesOf('0123456789'));
    expect(textOf(await store.get('f', { start: 2, end: 5 }))).toBe('234');
  });

  test('rclone gives a whole listing from a start, though it pages by age', async () => {
    const folder = tempFolder();
    const keys = Array.from({ length: 1030 }, (_, i) => `log/${String(i).padStart(4, '0')}.json`);
    mkdirSync(join(folder, 'data/lake/log'), { recursive: true });
    for (const key of keys.toReversed()) writeFileSync(join(folder, 'data/lake', key), 'x');
    const store = openStore('s3://lake', { s3: { endpoint: await urlOf(startRclone(folder)) } });
    for (const [start, first] of [
      ['log/0002', 2],
      ['log/1025', 1025],
      ['log/2', 1030],
    ])
      expect(await keysOf(store, 'log/', start)).toEqual(keys.slice(first));
  });

  describe('DynamoDB items', () => {
    const send = (command) => dynamoDbClientFor(options.dynamodb.endpoint).send(command);
    const itemsOf = async (path) => {
      const where = {
        KeyConditionExpression: 'tablePath = :p',
        ExpressionAttributeValues: { ':p': { S: path } },
      };
      return (await send(new QueryCommand({ TableName: CLAIM_TABLE, ...where }))).Items;
    };

    test.each(['s3', 's3a'])("have the attributes of Delta's log store, under %s://", async (scheme) => {
      const store = weakStore();
      const logStore = openLogStore({ ...options.dynamodb, scheme });
      await logStore.claim(store, 0, bytesOf('zero'));
      await claimAndDie(logStore, store, 1, 'one');
      const path = store.location.replace('s3', scheme);
      const item = (version, complete) => ({
        tablePath: { S: path },
        fileName: { S: nameOf(version) },
        tempPath: { S: expect.stringMatching(`^\\.tmp/${nameOf(version)}\\.[0-9a-f-]{36}$`) },
        complete: { S: complete },
      });
      const items = await itemsOf(path);
      expect(items).toEqual([
        { ...item(0, 'true'), expireTime: { N: expect.any(String) } },
        item(1, 'false'),
      ]);
      expect(Math.round((items[0].expireTime.N - Date.now() / 1000) / 3600)).toBe(24);
      expect(textOf(await store.get(`_delta_log/${items[1].tempPath.S}`))).toBe('one');
    });

    test('left unfinished by another engine are recovered', async () => {
      const store = weakStore();
      await store.put('_delta_log/_commit_1.json.tmp', bytesOf('theirs'));
      const Item = {
        tablePath: { S: store.location },
        fileName: { S: nameOf(0) },
        tempPath: { S: '_commit_1.json.tmp' },
        complete: { S: 'false' },
      };
      await send(new PutItemCommand({ TableName: CLAIM_TABLE, Item }));
      expect(await openLogStore(options.dynamodb).claim(store, 1, bytesOf('ours'))).toBe('claimed');
      expect(textOf(await store.get(commitKey(0)))).toBe('theirs');
      expect((await itemsOf(store.location)).map((item) => item.complete.S)).toEqual(['true', 'true']);
    });

    test('that expire while a rival is frozen do not let it overwrite the entry', async () => {
      const store = weakStore();
      const { spy } = interfered(store, 0, async (proceed) => {
        await openLogStore(options.dynamodb).claim(store, 0, bytesOf('winner'));
        const Key = { tablePath: { S: store.location }, fileName: { S: nameOf(0) } };
        await send(new DeleteItemCommand({ TableName: CLAIM_TABLE, Key }));
        return proceed();
      });
      expect(await openLogStore(options.dynamodb).claim(spy, 0, bytesOf('frozen'))).toBe('taken');
      expect(textOf(await store.get(commitKey(0)))).toBe('winner');
    });

    test('need a table', async () => {
      await expect(
        openLogStore({ ...options.dynamodb, table: uniqueName() }).recover(weakStore()),
      ).rejects.toMatchObject({
        kind: 'failed',
        hint: expect.stringContaining('tablePath (HASH)'),
      });
    });
  });

  describe('a Redis server', () => {
    const claimOn = async (settings, acceptLostCommits = false) => {
      const url = await urlOf(startValkey(tempFolder(), settings));
      return openLogStore({ type: 'redis', url, acceptLostCommits }).claim(weakStore(), 0, bytesOf('x'));
    };

    test.each([{ appendonly: 'no' }, { maxmemory: '100mb', 'maxmemory-policy': 'allkeys-lru' }])(
      'with %j is refused',
      (settings) =>
        expect(claimOn(settings, true)).rejects.toMatchObject({ kind: 'stop', code: 'unsafe_log_store' }),
    );

    test.each([{ appendfsync: 'everysec' }, { 'rename-command': 'CONFIG hidden' }])(
      'with %j is refused unless the config accepts lost commits',
      async (settings) => {
        await expect(claimOn(settings)).rejects.toMatchObject({
          hint: expect.stringContaining('acceptLostCommits'),
        });
        expect(await claimOn(settings, true)).toBe('claimed');
      },
    );

    test('that rejects the password is an error which does not repeat it', async () => {
      const port = portOf(await urlOf(startValkey(tempFolder(), { requirepass: 'right' })));
      const logStore = openLogStore({ type: 'redis', url: `redis://:hunter2@127.0.0.1:${port}` });
      await expect(logStore.recover(weakStore())).rejects.toMatchObject({
        kind: 'failed',
        message: expect.not.stringContaining('hunter2'),
      });
    });

    test('that is killed is a passing fault, and comes back with its claims', async () => {
      const [folder, settings, store] = [tempFolder(), { port: String(await freePort()) }, weakStore()];
      const server = await startValkey(folder, settings);
      const logStore = openLogStore({ type: 'redis', url: server.url });
      await claimAndDie(logStore, store, 0, 'first');
      await server.stop();
      for (const _attempt of ['on the old connection', 'on a new one'])
        await expect(logStore.recover(store)).rejects.toMatchObject({ kind: 'transient' });
      await urlOf(startValkey(folder, settings));
      expect(await logStore.claim(store, 0, bytesOf('second'))).toBe('taken');
      expect(textOf(await store.get(commitKey(0)))).toBe('first');
    });
  });
});
