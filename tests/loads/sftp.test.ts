import { generateKeyPairSync } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { retryTransient, systemClock, systemRandom } from '@weir/runtime';
import ssh2 from 'ssh2';
import { beforeAll, expect, it } from 'vitest';
import { SftpFiles } from '../../libs/loads/src/sources/sftp-files.ts';
import { Child, installProgram, isListening, LOOPBACK, portOf } from '../../tools/stack/index.ts';
import { describeWithWeakStores } from '../store/servers.ts';
import {
  cleanUpLater,
  describeWith,
  eventually,
  freePort,
  readTable,
  runWeir,
  s3Location,
  startTcpProxy,
  tempFolder,
  writeConfig,
} from '../support/index.ts';

const PASSWORD = 'p@ss:word';
const ACME_ROWS = 20_000;

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

function newKey(path) {
  const pem = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
    type: 'sec1',
    format: 'pem',
  });
  const parsed = ssh2.utils.parseKey(pem);
  return { path: write(path, pem), publicKey: `${parsed.type} ${parsed.getPublicSSH().toString('base64')}` };
}

describeWith(['minio', 'python'], 'weir load', () =>
  describeWithWeakStores("from rclone's SFTP server", () => {
    let folder, port, hostKey, userKey;

    beforeAll(async () => {
      folder = tempFolder();
      port = await freePort();
      [hostKey, userKey] = ['host', 'user'].map((name) => newKey(join(folder, name)));
      const acme = Array.from({ length: ACME_ROWS }, (_, id) => `${id},1.50\n`).join('');
      write(join(folder, 'root/acme/1.csv'), `id,amount\n${acme}`);
      write(join(folder, 'root/acme/2.csv'), 'id,amount\n1,2.50\n');
      write(
        join(folder, 'root/müller/März.csv'),
        Buffer.from('\ufeffÜbersicht\r\n\r\nID;Amount\r\n1;1.234,5\r\n', 'utf16le'),
      );
      write(join(folder, 'root/zeta/deep/a.jsonl.gz'), gzipSync('{"id":1,"amount":7}\n'));
      const login = [
        '--user',
        'drop',
        '--pass',
        PASSWORD,
        '--authorized-keys',
        write(join(folder, 'authorized'), userKey.publicKey),
      ];
      const server = new Child(await installProgram('rclone'), [
        ...[
          'serve',
          'sftp',
          join(folder, 'root'),
          '--addr',
          `${LOOPBACK}:${port}`,
          '--key',
          hostKey.path,
          ...login,
        ],
        ...['--config', '', '--cache-dir', join(folder, 'cache'), '--dir-cache-time', '0s', '--read-only'],
      ]);
      cleanUpLater(() => server.stop('SIGKILL'));
      await server.waitUntil(`port ${port}`, () => isListening(port));
    });

    it("takes customers' files in parallel into shared bronze and curated tables, and later only what is new", async () => {
      const [bronze, curated] = [s3Location(), s3Location()];
      const columns = { customer: 'string not null', id: 'long not null', amount: 'decimal(12,2)' };
      const file = { type: 'string', from: '$file' };
      const pipelines = [
        {
          name: 'bronze',
          table: { location: bronze, columns: { ...columns, file }, partitionBy: 'customer' },
        },
        {
          name: 'curated',
          table: { location: curated, columns },
          write: { mode: 'upsert', key: ['customer', 'id'] },
        },
      ];
      const knownHosts = write(join(folder, 'known_hosts'), `[${LOOPBACK}]:${port} ${hostKey.publicKey}\n`);
      const configs = {
        bronze: writeConfig({
          storage: { sftp: { username: 'drop', privateKey: userKey.path, knownHosts } },
          pipelines,
        }),
        curated: writeConfig({
          storage: { sftp: { username: 'drop', password: PASSWORD, hostKey: hostKey.publicKey } },
          pipelines,
        }),
      };
      const load = async (pipeline, customer) => {
        const url = `sftp://${LOOPBACK}:${port}/${customer}/**/*.{csv,gz}`;
        const exit = await runWeir([
          'load',
          url,
          '-c',
          configs[pipeline],
          '-p',
          pipeline,
          '--set',
          `customer=${customer}`,
        ]);
        expect(exit.code, exit.stderr).toBe(0);
        return exit.stdout;
      };

      await Promise.all(
        ['acme', 'müller', 'zeta'].flatMap((customer) => [
          load('bronze', customer),
          load('curated', customer),
        ]),
      );
      write(join(folder, 'root/acme/3.csv'), 'id,amount\n2,3.50\n');
      for (const stdout of await Promise.all([load('bronze', 'acme'), load('curated', 'acme')]))
        expect(stdout).toMatch(/loaded 1 row from 1 file.*\nSkipped as already loaded: 2 files/);

      const sums = 'select customer, count(*) as n, sum(amount) as amount from t group by 1 order by 1';
      expect(await readTable(curated, 'duckdb', sums)).toEqual([
        { customer: 'acme', n: ACME_ROWS, amount: '30003.00' },
        { customer: 'müller', n: 1, amount: '1234.50' },
        { customer: 'zeta', n: 1, amount: '7.00' },
      ]);
      const counts = {
        'acme/1.csv': ACME_ROWS,
        'acme/2.csv': 1,
        'acme/3.csv': 1,
        'müller/März.csv': 1,
        'zeta/deep/a.jsonl.gz': 1,
      };
      expect(
        await readTable(bronze, 'delta-rs', 'select file, count(*) as n from t group by 1 order by 1'),
      ).toEqual(
        Object.entries(counts).map(([path, n]) => ({ file: `sftp://${LOOPBACK}:${port}/${path}`, n })),
      );
    });

    it('logs in again when the connection breaks, at rest or during a read', async () => {
      const proxy = await startTcpProxy(port);
      const config = { username: 'drop', password: PASSWORD, hostKey: [hostKey.publicKey] };
      const server = { name: 'sftp://proxy', host: LOOPBACK, port: portOf(proxy.address), config };
      const retry = {
        policy: { retries: 2, minWaitMs: 1, maxWaitMs: 1 },
        clock: systemClock,
        random: systemRandom,
      };
      const files = new SftpFiles(server, (request) => retryTransient(retry, request), systemClock);
      cleanUpLater(() => files.close());
      const whole = readFileSync(join(folder, 'root/acme/1.csv'));
      const readsWhole = async () => whole.equals(await files.read('/acme/1.csv', 0, whole.length));

      expect(await readsWhole()).toBe(true);
      proxy.cut();
      await systemClock.sleep(100);
      expect(await readsWhole()).toBe(true);
      proxy.swallow();
      const reading = readsWhole();
      await eventually(() => proxy.swallowedBytes > 0);
      proxy.heal();
      expect(await reading).toBe(true);
    });

    it.each([
      ['an unknown host key', () => ({}), PASSWORD, /is not in .*known_hosts; the server presented SHA256:/],
      [
        'another host key',
        () => ({ hostKey: userKey.publicKey }),
        PASSWORD,
        /differs from the one in storage.sftp.hostKey/,
      ],
      ['a wrong password', () => ({ hostKey: hostKey.publicKey }), 'mistyped', /refused the login of drop/],
    ])('stops at %s, and shows no password', async (_, sftp, password, message) => {
      const config = writeConfig({
        storage: { sftp: sftp() },
        pipelines: [{ name: 'a', table: { location: './lake' } }],
      });
      const url = `sftp://drop:${encodeURIComponent(password)}@${LOOPBACK}:${port}/acme/2.csv`;
      const { code, stderr } = await runWeir(['load', url, '-c', config], { env: { HOME: tempFolder() } });
      expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(message) });
      expect(stderr).not.toContain(password.slice(-4));
    });
  }),
);
