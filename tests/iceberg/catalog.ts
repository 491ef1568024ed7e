/** Iceberg's reference REST catalog, and a gateway before it that checks credentials and loses replies. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Child, installJars } from '../../tools/stack/index.ts';
import { cleanUpLater } from '../support/clean-up.ts';
import { tempFolder } from '../support/index.ts';
import { programPath } from './judge.ts';

export const installCatalog = () => installJars('iceberg-catalog', 'iceberg-catalog-pom.xml');

export async function startCatalog({ java, classPath }) {
  const folder = tempFolder();
  const flags = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', classPath];
  const server = new Child(java, [...flags, programPath('ReferenceCatalog.java'), folder], { cwd: folder });
  cleanUpLater(() => server.stop('SIGKILL'));
  return (await server.waitForLine('listening on')).split(' ').at(-1);
}

/**
 * Serves the catalog under the prefix `lake`. `intercept(request, forward)` may answer with `{ status, body }`, or
 * with `'drop'` to cut the connection.
 */
export async function startGateway(catalog, intercept) {
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await text(incoming) };
    const forward = async () => {
      if (url.startsWith('/v1/config'))
        return { status: 200, body: '{"defaults":{},"overrides":{"prefix":"lake"}}' };
      if (!url.startsWith('/v1/lake/')) return { status: 400, body: '' };
      const reply = await fetch(catalog + url.replace('/lake', ''), {
        method,
        headers: { 'content-type': 'application/json' },
        body: request.body || undefined,
      });
      return { status: reply.status, body: await reply.text() };
    };
    const reply = (await intercept(request, forward)) ?? (await forward());
    if (reply === 'drop') response.destroy();
    else response.writeHead(reply.status).end(reply.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUpLater(async () => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
