import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { openStore } from '@weir/store';
import { expect, it, onTestFinished } from 'vitest';
import {
  describeWith,
  readTable,
  runWeir,
  s3Endpoint,
  s3Location,
  tempFolder,
  writeConfig,
} from '../support/index.ts';

const NEW_CERTIFICATE =
  'req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=store -addext subjectAltName=IP:127.0.0.1 -keyout store.key -out store.pem';

async function minioBehindTls(folder) {
  execFileSync('openssl', NEW_CERTIFICATE.split(' '), { cwd: folder, stdio: 'pipe' });
  const [key, cert] = ['store.key', 'store.pem'].map((name) => readFileSync(join(folder, name)));
  const server = createServer({ key, cert }, (client) => {
    pipeline(client, connect(Number(new URL(s3Endpoint()).port), '127.0.0.1'), client, () => {});
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return `https://127.0.0.1:${server.address().port}`;
}

/** Leads to the endpoint, whatever it is asked for. */
async function tunnelProxy(endpoint) {
  const tunnels = [];
  const server = createHttpServer().listen(0, '127.0.0.1');
  server.on('connect', (request, client) => {
    tunnels.push(request.url);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(Number(new URL(endpoint).port), '127.0.0.1'), client, () => {});
  });
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, tunnels };
}

describeWith(['minio', 'python'], 'a store with a certificate of its own', () => {
  it('is trusted once the file has that certificate, in the same process', async () => {
    const [folder, stranger] = [tempFolder(), tempFolder()];
    execFileSync('openssl', NEW_CERTIFICATE.split(' '), { cwd: stranger, stdio: 'pipe' });
    const s3 = { endpoint: await minioBehindTls(folder), caFile: join(stranger, 'store.pem') };
    await expect(openStore(s3Location(), { s3 }).head('a')).rejects.toThrow(/certificate/);
    writeFileSync(s3.caFile, readFileSync(join(folder, 'store.pem')));
    expect(await openStore(s3Location(), { s3 }).head('a')).toBeUndefined();
  });

  it('is refused until storage.s3.ssl.ca names it, directly and through HTTPS_PROXY', async () => {
    const cwd = tempFolder();
    const [endpoint, location] = [await minioBehindTls(cwd), s3Location()];
    const load = (id, ssl, env) => {
      writeFileSync(join(cwd, 'rows.csv'), `id\n${id}\n`);
      const pipelines = [{ name: 'rows', table: { location, columns: { id: 'long' } } }];
      writeConfig({ storage: { s3: { endpoint, ssl } }, pipelines }, cwd);
      return runWeir(['load', 'rows.csv'], { cwd, env });
    };
    expect(await load(0)).toMatchObject({ code: 1, stderr: expect.stringContaining('TLS failed') });
    expect(await load(1, { ca: 'store.pem' })).toMatchObject({ code: 0 });

    const proxy = await tunnelProxy(endpoint);
    const proxied = { https_proxy: '', HTTPS_PROXY: proxy.url };
    // The suite's own NO_PROXY exempts loopback.
    expect(await load(2, { ca: 'store.pem' }, proxied)).toMatchObject({ code: 0 });
    expect(proxy.tunnels).toEqual([]);
    const everything = { ...proxied, no_proxy: '', NO_PROXY: '' };
    expect(await load(0, undefined, everything)).toMatchObject({
      stderr: expect.stringContaining('TLS failed'),
    });
    expect(await load(3, { ca: 'store.pem' }, everything)).toMatchObject({ code: 0 });
    expect(new Set(proxy.tunnels)).toEqual(new Set([new URL(endpoint).host]));
    expect(await readTable(location, 'delta-rs', 'select id from t order by id')).toEqual([
      { id: 1 },
      { id: 2 },
      { id: 3 },
    ]);
  });
});
