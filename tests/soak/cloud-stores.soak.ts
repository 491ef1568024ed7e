/** The stores for Azure and Google Cloud on their emulators, from the contract up to the commands. */

import { randomBytes } from 'node:crypto';
import { systemClock } from '@weir/runtime';
import { openStore, PART_BYTES } from '@weir/store';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { append, commitNow, define, openTable, pathsOf } from '../../libs/delta/test/tables.ts';
import { bytesOf, describeStoreContract, keysOf, textOf } from '../../libs/store/test/store-contract.ts';
import {
  AZURE_ACCOUNT,
  AZURE_KEY,
  installAzurite,
  installFakeGcs,
  startAzurite,
  startFakeGcs,
} from '../../tools/stack/clouds.ts';
import { BUCKET } from '../../tools/stack/minio.ts';
import { queryIceberg } from '../iceberg/judge.ts';
import { runChaos } from '../ingest/chaos.ts';
import {
  createTopic,
  describeWith,
  produce,
  readTable,
  runWeir,
  startS3Proxy,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { describeWithInstalled } from '../support/installed.ts';

const CLOUDS = [
  {
    name: 'Azurite',
    scheme: 'az',
    install: installAzurite,
    start: startAzurite,
    settings: (origin, rest) => ({ azure: { endpoint: `${origin}/${AZURE_ACCOUNT}`, ...rest } }),
    write: { method: 'PUT' },
  },
  {
    name: 'fake-gcs-server',
    scheme: 'gs',
    install: installFakeGcs,
    start: startFakeGcs,
    settings: (endpoint, rest) => ({ gcs: { endpoint, ...rest } }),
    write: { method: 'POST' },
  },
];

for (const { name, scheme, install, start, settings, write } of CLOUDS) {
  await describeWithInstalled([install()], name, (program) => {
    let server;
    let origin;
    beforeAll(async () => {
      server = await start(program);
      origin = new URL(server.url).origin;
      // For delta-rs.
      vi.stubEnv('AZURE_STORAGE_ACCOUNT_NAME', AZURE_ACCOUNT);
      vi.stubEnv('AZURE_STORAGE_ACCOUNT_KEY', AZURE_KEY);
      vi.stubEnv('AZURE_STORAGE_ENDPOINT', server.url);
      vi.stubEnv('AZURE_ALLOW_HTTP', 'true');
    });
    afterAll(async () => {
      vi.unstubAllEnvs();
      await server?.stop();
    });
    const open = (location = `${scheme}://${BUCKET}/${uniqueName()}`, endpoint = origin, rest = {}) =>
      openStore(location, settings(endpoint, rest));

    async function createdBehindProxy(rest = {}) {
      const proxy = await startS3Proxy(origin);
      const direct = openTable(open(), { clock: systemClock });
      await commitNow(direct, { operation: 'CREATE TABLE', ...define() });
      const store = open(direct.store.location, proxy.endpoint, rest);
      return { proxy, direct, table: openTable(store, { clock: systemClock }) };
    }

    describeStoreContract(scheme, () => open());

    test('awkward names, in a folder with one too, are kept as they are', async () => {
      const store = open(`${scheme}://${BUCKET}/${uniqueName()}/a b+%41`);
      const keys = ['7%25', "é(1)*!'", 'a=b&c?d#e', '~$,;:@', ' 007 ', '{x}']
        .map((each) => `p=${each}/f`)
        .sort();
      for (const key of keys) await store.put(key, bytesOf(key));
      expect(await keysOf(store)).toEqual(keys);
      for (const key of keys) expect(textOf(await store.get(key))).toBe(key);
    });

    test.each([0, 5])(
      'an upload of two parts and %i bytes appears whole, and only at the end',
      async (extra) => {
        const store = open();
        const bytes = randomBytes(2 * PART_BYTES + extra);
        const upload = await store.startUpload('big');
        for (let index = 0; index * PART_BYTES < bytes.length; index++)
          await upload.putPart(index, bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES));
        expect(await keysOf(store)).toEqual([]);
        await upload.complete();
        expect(bytes.equals(await store.get('big'))).toBe(true);
      },
    );

    test('a missing bucket is one clear line, and not an empty table', async () => {
      const refusal = { kind: 'failed', code: 'no_such_bucket' };
      await expect(openTable(open(`${scheme}://no-such-bucket/t`)).load()).rejects.toMatchObject(refusal);
    });

    test.each(['drop-reply', '500-after-saving', 'drop-request', '503'])(
      'a commit that meets %s lands once',
      async (fault) => {
        const { proxy, direct, table } = await createdBehindProxy();
        const injection = proxy.inject(write, fault);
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

    /** delta-rs speaks an API of Google's that the emulator lacks, so there it judges a copy. */
    async function judged(location) {
      if (scheme === 'az') return location;
      const [store, copy] = [open(location), openStore(tempFolder())];
      for (const key of await keysOf(store)) await copy.put(key, await store.get(key));
      return copy.location;
    }

    describeWith(['kafka', 'python'], 'through the command', () => {
      test('a table is ingested, loaded, compacted, vacuumed, verified and published to Iceberg', async () => {
        const [store, drop] = [open(), open()];
        const topic = await createTopic({ partitions: 1 });
        const table = {
          location: store.location,
          columns: { id: 'long', firm: 'string' },
          partitionBy: ['firm'],
          properties: { 'weir.iceberg.maxSnapshots': '1' },
        };
        const pipelines = [{ name: uniqueName(), source: { topic: topic.name }, table, iceberg: true }];
        const config = writeConfig({ storage: settings(origin), pipelines });
        const weir = async (...args) => {
          const exit = await runWeir([...args, '-c', config]);
          expect(exit).toMatchObject({ code: 0 });
          return exit.stdout;
        };
        const rows = [1, 2, 3].map((id) => ({ id, firm: 'a+b 7% Inc.' }));
        await produce(topic, [{ value: rows[0] }, { value: rows[1] }, { value: 'not JSON' }]);
        await weir('check');
        await weir('ingest', '--until-caught-up');
        await drop.put('in/rows.json', bytesOf(JSON.stringify(rows[2])));
        await weir('load', `${drop.url}/*/*.json`);
        const dataFiles = () => keysOf(store, 'firm=');
        expect(await dataFiles()).toHaveLength(2);
        await weir('table', 'optimize', store.location);
        await weir('compact', '--once');
        await weir('table', 'vacuum', '--retain', '0s', '--force');
        expect(await dataFiles()).toHaveLength(1);
        await weir('verify');
        expect(await weir('table', 'head', store.url)).toContain('Inc.');
        expect(
          await readTable(await judged(store.location), 'delta-rs', 'select id, firm from t order by id'),
        ).toEqual(rows);
        const published = (await keysOf(store, '_iceberg/metadata/v')).find((key) => key.endsWith('.json'));
        expect(JSON.parse(textOf(await store.get(published))).location).toBe(`${store.url}/_iceberg`);
        expect(store.url).toMatch(/^(gs:|abfss:\/\/\w+@weirtest\.dfs\.core\.windows\.net\/)/);
      });

      test('a native Iceberg table is upserted, compacted, vacuumed and verified', async () => {
        const store = open();
        const topic = await createTopic({ partitions: 1 });
        const table = {
          format: 'iceberg',
          location: store.location,
          columns: { id: 'long', firm: 'string' },
          partitionBy: ['bucket(2, id)'],
        };
        const pipelines = [
          { name: uniqueName(), source: { topic: topic.name }, table, write: { mode: 'upsert', key: 'id' } },
        ];
        const config = writeConfig({ storage: settings(origin), pipelines });
        const weir = async (...args) =>
          expect(await runWeir([...args, '-c', config])).toMatchObject({ code: 0 });
        const rows = Array.from({ length: 50 }, (_, id) => ({ id, firm: 'a' }));
        for (const values of [rows, [{ id: 1, firm: 'b' }, 'not JSON'], [{ id: 2, firm: 'c' }]]) {
          await produce(
            topic,
            values.map((value) => ({ value })),
          );
          await weir('ingest', '--until-caught-up');
          if (values.length === 2) await weir('table', 'optimize');
        }
        await weir('table', 'vacuum', '--retain', '0s', '--force');
        await weir('verify');

        // PyIceberg reads a copy, under the URLs that the metadata has.
        const copy = openStore(tempFolder());
        for (const key of await keysOf(store)) await copy.put(key, await store.get(key));
        const sql = "select count(*) as n, string_agg(firm, '' order by id) filter (id < 4) as firms from t";
        expect(await queryIceberg({ location: copy.location, copiedFrom: store.url }, sql)).toEqual([
          { n: 50, firms: 'abca' },
        ]);
      });

      if (scheme === 'az') {
        test('kills, a freeze, outages and lost replies leave every record exactly once', () =>
          runChaos({ seed: 1, rounds: 1, store: { location: open().location, server: origin, settings } }));
      }
    });
  });
}
