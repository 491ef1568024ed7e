/** Receivers of OTLP, and the means to read what a service shows. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { startWeir } from '../support/index.ts';

/** An empty, uncompressed gRPC message. */
const EMPTY_REPLY = Buffer.alloc(5);

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

export async function startCollector(transport = 'http') {
  const requests = [];
  const serve = async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, body: await buffer(request) });
    if (transport === 'http') return response.end();
    response.setHeader('content-type', 'application/grpc');
    response.addTrailers({ 'grpc-status': '0' });
    response.end(EMPTY_REPLY);
  };
  const endpoint = await listening((transport === 'http' ? createServer : createHttp2Server)(serve));
  const json = (signal) =>
    requests.filter(({ path }) => path === `/v1/${signal}`).map(({ body }) => JSON.parse(body));
  return {
    endpoint,
    requests,
    lastMetrics: () => json('metrics').at(-1).resourceMetrics[0],
    spans: () => json('traces').flatMap((each) => each.resourceSpans[0].scopeSpans[0].spans),
    logs: () => json('logs').flatMap((each) => each.resourceLogs[0].scopeLogs[0].logRecords),
  };
}

/** Takes requests and never answers. */
export function startSilentCollector() {
  return listening(createServer(() => {}));
}

export function attributesOf({ attributes }) {
  return Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
}

/** Starts `ingest` or `compact` on any free port. */
export async function serve(command, config, env = {}) {
  const weir = startWeir([command, '-c', config, '--listen', '127.0.0.1:0'], { env });
  const { url } = JSON.parse(await weir.waitForLine('Serving the status page'));
  const get = (path) => fetch(url + path);
  return { weir, url, get, text: async (path) => (await get(path)).text() };
}

/** The sum of a Prometheus metric's series that hold the label text; undefined if there is none. */
export function scraped(text, name, label = '') {
  const lines = text.split('\n').filter((line) => line.split(/[{ ]/)[0] === name && line.includes(label));
  return lines.length === 0
    ? undefined
    : lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
