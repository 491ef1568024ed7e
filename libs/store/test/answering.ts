import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { openStore } from '../src/open-store.ts';

export async function serverAnswering(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    await request.toArray();
    requests.push(request);
    answer(response, requests.length, request);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  return { endpoint, requests };
}

export async function storeAnswering(answer, s3 = {}) {
  const { endpoint, requests } = await serverAnswering(answer);
  return { store: openStore('s3://lake/t', { s3: { endpoint, ...s3 } }), requests };
}

export const refusal =
  (status, code, message = 'no') =>
  (response) =>
    response.writeHead(status).end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`);
