import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { cleanUpLater, runWeir, tempFolder, writeConfig } from '../support/index.ts';

export async function callGlue(url, action, input) {
  const headers = {
    'content-type': 'application/x-amz-json-1.1',
    'x-amz-target': `AWSGlue.${action}`,
    // moto tells the service and the region from this.
    authorization: 'AWS4-HMAC-SHA256 Credential=weir-test/20260101/us-east-1/glue/aws4_request',
  };
  const reply = await fetch(url, { method: 'POST', headers, body: JSON.stringify(input) });
  return JSON.parse((await reply.text()) || '{}');
}

/** Stands in front of moto. `fault(action)` may give `denied`, `down` or `silent`. */
export async function startGlueGateway(target) {
  const gateway = { url: '', actions: [], fault: (_action) => undefined };
  const server = createServer(async (request, response) => {
    const action = request.headers['x-amz-target'].split('.')[1];
    const body = await buffer(request);
    gateway.actions.push(action);
    const fault = gateway.fault(action);
    if (fault === 'silent') return;
    if (fault === 'down') return void response.writeHead(503).end('<html>down');
    if (fault === 'denied')
      return void response.writeHead(400).end('{"__type":"AccessDeniedException","Message":"no"}');
    const reply = await fetch(target, { method: 'POST', headers: request.headers, body });
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUpLater(() => server.close().closeAllConnections());
  gateway.url = `http://127.0.0.1:${server.address().port}`;
  return gateway;
}

/** A pipeline that files are loaded into. */
export function loader(table) {
  const cwd = tempFolder();
  const location = table.location ?? join(cwd, 'the table');
  writeConfig({ pipelines: [{ name: 'rows', table: { unknownFields: 'add', ...table, location } }] }, cwd);
  const weir = (...args) => runWeir(args, { cwd });
  let files = 0;
  const load = (row) => {
    const name = `rows-${files++}.json`;
    writeFileSync(join(cwd, name), JSON.stringify(row));
    return weir('load', name);
  };
  const status = async () => JSON.parse((await weir('status', '--json')).stdout).pipelines[0];
  return { location, weir, load, status };
}
