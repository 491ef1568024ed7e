/** Iceberg's reference REST catalog, and a gateway before it that checks credentials and loses replies. */

import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { installIcebergCatalog, startIcebergCatalog } from '../../tools/stack/iceberg.ts';
import { cleanUpLater } from '../support/clean-up.ts';
import { s3Endpoint, s3Location, tempFolder } from '../support/index.ts';

export const installCatalog = installIcebergCatalog;

export async function startCatalog(jars, { onMinio = false } = {}) {
  const s3 = onMinio ? { warehouse: s3Location('warehouse'), endpoint: s3Endpoint() } : undefined;
  const { url, stop } = await startIcebergCatalog(jars, tempFolder(), s3);
  cleanUpLater(stop);
  return url;
}

/**
 * Serves the catalog under a prefix. `intercept(request, forward)` may answer with `{ status, body }`, or
 * with `'drop'` to cut the connection.
 */
export async function startGateway(catalog, intercept, prefix = 'lake') {
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await text(incoming) };
    const forward = async (body = request.body) => {
      if (url.startsWith('/v1/config'))
        return { status: 200, body: JSON.stringify({ defaults: {}, overrides: { prefix } }) };
      if (!url.startsWith(`/v1/${prefix}/`)) return { status: 400, body: '' };
      const reply = await fetch(catalog + url.replace(`/${prefix}`, ''), {
        method,
        headers: { 'content-type': 'application/json' },
        body: body || undefined,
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

/** By the published algorithm, and from what arrived. */
export function signatureOf({ method, url, headers, body }) {
  const sha256 = (text) => createHash('sha256').update(text).digest('hex');
  const [, scope, names] = /Credential=[^/]+\/(.+?), SignedHeaders=(.+?),/.exec(headers.authorization);
  const [path, query = ''] = url.split('?');
  const lines = names.split(';').map((name) => `${name}:${headers[name]}\n`);
  const request = [method, path.replaceAll('%', '%25'), query, lines.join(''), names, sha256(body)].join(
    '\n',
  );
  const parts = [
    ...scope.split('/'),
    `AWS4-HMAC-SHA256\n${headers['x-amz-date']}\n${scope}\n${sha256(request)}`,
  ];
  const sign = (key, text) => createHmac('sha256', key).update(text).digest();
  return parts.reduce(sign, `AWS4${process.env.AWS_SECRET_ACCESS_KEY}`).toString('hex');
}
