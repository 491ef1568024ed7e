/** Trino as one small server, which loads only the connectors of the catalogs that it is given. */
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '@weir/runtime';
import { Child } from './child.ts';
import { DUMMY_AWS_ENV } from './credentials.ts';
import { installCondaPackage } from './install.ts';
import { freePort, LOOPBACK } from './ports.ts';

const JVM = ['-Xmx1g', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Djdk.attach.allowAttachSelf=true'];
const START_LIMIT_MS = 240_000;

export type Properties = Readonly<Record<string, string>>;

export interface Trino {
  readonly url: string;
  /** Each row by its column names, with the values as Trino's JSON has them. */
  query(sql: string): Promise<Record<string, unknown>[]>;
  stop(): Promise<unknown>;
}

interface QueryPage {
  readonly nextUri?: string;
  readonly columns?: readonly { readonly name: string }[];
  readonly data?: readonly unknown[][];
  readonly error?: { readonly message: string };
}

export function installTrino(): Promise<string> {
  return installCondaPackage('trino', 'trino-server=434');
}

/** What a catalog of the Delta Lake or the Iceberg connector needs to reach MinIO. */
export function trinoS3Properties(endpoint: string): Properties {
  return {
    'fs.native-s3.enabled': 'true',
    's3.endpoint': endpoint,
    's3.region': DUMMY_AWS_ENV.AWS_REGION,
    's3.path-style-access': 'true',
    's3.aws-access-key': DUMMY_AWS_ENV.AWS_ACCESS_KEY_ID,
    's3.aws-secret-key': DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY,
  };
}

/** `catalogs` has the properties of each by its name. `folder` must be empty. */
export async function startTrino(
  installed: string,
  folder: string,
  catalogs: Readonly<Record<string, Properties>>,
): Promise<Trino> {
  const home = join(installed, 'opt', 'trino-server');
  const port = await freePort();
  const url = `http://${LOOPBACK}:${port}`;
  await mkdir(join(folder, 'etc', 'catalog'), { recursive: true });
  await mkdir(join(folder, 'plugin'));
  for (const [name, properties] of Object.entries(catalogs))
    await writeProperties(join(folder, 'etc', 'catalog', `${name}.properties`), properties);
  const plugins = Object.values(catalogs).map((each) => each['connector.name']!.replace('_', '-'));
  for (const plugin of new Set(plugins))
    await symlink(join(home, 'plugin', plugin), join(folder, 'plugin', plugin));
  await writeProperties(join(folder, 'etc', 'config.properties'), {
    'node.environment': 'test',
    'node.bind-ip': LOOPBACK,
    'node.internal-address': LOOPBACK,
    'http-server.http.port': String(port),
    'http-server.log.enabled': 'false',
    'discovery.uri': url,
  });

  const args = [...JVM, '-Dconfig=etc/config.properties', '-cp', join(home, 'lib', '*')];
  const server = new Child(join(installed, 'bin', 'java'), [...args, 'io.trino.server.TrinoServer'], {
    cwd: folder,
    env: DUMMY_AWS_ENV,
  });
  const stop = (): Promise<unknown> => server.stop('SIGKILL');
  await server.waitForLine('SERVER STARTED', START_LIMIT_MS).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return { url, query: (sql) => query(url, sql), stop };
}

function writeProperties(path: string, properties: Properties): Promise<void> {
  const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`);
  return writeFile(path, lines.join(''));
}

async function query(url: string, sql: string): Promise<Record<string, unknown>[]> {
  const headers = { 'x-trino-user': 'weir', 'x-trino-time-zone': 'UTC' };
  const rows: Record<string, unknown>[] = [];
  let reply = await fetch(`${url}/v1/statement`, { method: 'POST', headers, body: sql });
  for (;;) {
    const { nextUri, columns = [], data = [], error } = (await reply.json()) as QueryPage;
    if (error) throw new WeirError('failed', 'query_failed', `Trino refuses "${sql}": ${error.message}`);
    for (const row of data) rows.push(Object.fromEntries(columns.map(({ name }, at) => [name, row[at]])));
    if (nextUri === undefined) return rows;
    reply = await fetch(nextUri, { headers });
  }
}
