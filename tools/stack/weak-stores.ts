/** An S3 server that ignores `If-None-Match`, and the two registries that make commits to it safe. */
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { Child } from './child.ts';
import { DUMMY_AWS_ENV } from './credentials.ts';
import { installProgram } from './install.ts';
import { BUCKET } from './minio.ts';
import { ROOT } from './paths.ts';
import { freePort, isListening, LOOPBACK } from './ports.ts';

/** Every dynalite that is started here has this table, with the keys that Delta's log store uses. */
export const CLAIM_TABLE = 'delta_log';

export interface Server {
  readonly url: string;
  stop(): Promise<unknown>;
}

export async function startRclone(folder: string): Promise<Server> {
  const program = await installProgram('rclone');
  const port = await freePort();
  const data = join(folder, 'data');
  await mkdir(join(data, BUCKET), { recursive: true });
  const key = `${DUMMY_AWS_ENV.AWS_ACCESS_KEY_ID},${DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY}`;
  const args = ['serve', 's3', data, '--addr', `${LOOPBACK}:${port}`, '--auth-key', key, '--config', ''];
  return serve('http', port, new Child(program, [...args, '--cache-dir', join(folder, 'cache')]));
}

/** Durable unless `settings` say otherwise. The same folder and port bring a stopped server back. */
export async function startValkey(
  folder: string,
  settings: Readonly<Record<string, string>> = {},
): Promise<Server> {
  const program = await installProgram('valkey-server');
  const port = settings.port ?? String(await freePort());
  const all = {
    bind: LOOPBACK,
    port,
    dir: folder,
    save: '',
    appendonly: 'yes',
    appendfsync: 'always',
    ...settings,
  };
  const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, ...value.split(' ')]);
  const server = new Child(program, args);
  // It listens while it is still loading its data, and refuses commands meanwhile.
  await server.waitForLine('Ready to accept connections');
  return serve('redis', Number(port), server);
}

export async function startDynalite(): Promise<Server> {
  const port = await freePort();
  const script = `require('dynalite')({ createTableMs: 0 }).listen(${port}, '${LOOPBACK}')`;
  const server = await serve('http', port, new Child(process.execPath, ['-e', script], { cwd: ROOT }));
  const client = dynamoDbClientFor(server.url);
  await client.send(
    new CreateTableCommand({
      TableName: CLAIM_TABLE,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: [
        { AttributeName: 'tablePath', AttributeType: 'S' },
        { AttributeName: 'fileName', AttributeType: 'S' },
      ],
      KeySchema: [
        { AttributeName: 'tablePath', KeyType: 'HASH' },
        { AttributeName: 'fileName', KeyType: 'RANGE' },
      ],
    }),
  );
  client.destroy();
  return server;
}

export function dynamoDbClientFor(endpoint: string): DynamoDBClient {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const credentials = {
    accessKeyId: DUMMY_AWS_ENV.AWS_ACCESS_KEY_ID,
    secretAccessKey: DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY,
  };
  return new DynamoDBClient({ endpoint, region: DUMMY_AWS_ENV.AWS_REGION, credentials });
}

export async function serve(scheme: string, port: number, server: Child): Promise<Server> {
  await server.waitUntil(`port ${port}`, () => isListening(port));
  return { url: `${scheme}://${LOOPBACK}:${port}`, stop: () => server.stop('SIGKILL') };
}
