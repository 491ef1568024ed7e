/**
 * Unity Catalog's server, with permissions enforced. It can only listen on all interfaces, so it runs in a network
 * namespace of its own, which needs Linux, and is reached from loopback through a Unix socket.
 */
import { createPrivateKey, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Child } from './child.ts';
import { installJars, type JavaInstall } from './install.ts';
import { SMALL_JVM } from './kafka.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { findOnPath, MissingPrerequisite } from './prerequisites.ts';

const SOCKET = 'api.sock';
const BRIDGE = `const net = require('net');
net.createServer((from) => require('stream').pipeline(from, net.connect(8080, '${LOOPBACK}'), from, () => {})).listen('${SOCKET}')`;

export interface Unity {
  readonly url: string;
  readonly adminToken: string;
  /** A token as the server gives to a user who has signed in. */
  tokenFor(email: string): Promise<string>;
  stop(): Promise<unknown>;
}

export async function installUnity(): Promise<JavaInstall> {
  if (!findOnPath('unshare') || !findOnPath('ip'))
    throw new MissingPrerequisite('Unity Catalog runs in a network namespace', 'Use Linux, with iproute2.');
  return installJars('unity', 'unity-pom.xml');
}

export async function startUnity({ java, classPath }: JavaInstall, folder: string): Promise<Unity> {
  const conf = join(folder, 'etc', 'conf');
  await mkdir(conf, { recursive: true });
  const settings = [
    'env=test',
    'authorization=enable',
    'allowed-issuers=internal',
    'audiences=weir',
    'managed-table.use-delta-api-only=false',
  ];
  const lines = [...settings.map((line) => `server.${line}`), `storage-root.tables=file://${folder}/managed`];
  await writeFile(join(conf, 'server.properties'), lines.join('\n'));
  const script = 'ip link set lo up && { "$NODE" -e "$BRIDGE" & exec "$@"; }';
  const command = [java, ...SMALL_JVM, '-cp', classPath, 'io.unitycatalog.server.UnityCatalogServer'];
  const server = new Child('unshare', ['--map-root-user', '--net', 'sh', '-c', script, 'sh', ...command], {
    cwd: folder,
    env: { NODE: process.execPath, BRIDGE },
  });
  const port = await freePort();
  const bridge = createServer((from) => pipeline(from, connect(join(folder, SOCKET)), from, () => {}));
  await once(bridge.listen(port, LOOPBACK), 'listening');
  const url = `http://${LOOPBACK}:${port}`;
  const stop = (): Promise<unknown> => {
    bridge.close();
    // The bridge inside is of the same process group.
    if (server.running) process.kill(-server.process.pid!, 'SIGKILL');
    return server.exited;
  };
  const answers = (): Promise<boolean> =>
    fetch(url, { signal: AbortSignal.timeout(2000) }).then(
      ({ ok }) => ok,
      () => false,
    );
  await server.waitUntil('an answer', answers, 180_000).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  const adminToken = await signToken(conf, 'admin');
  return { url, adminToken, tokenFor: (email) => signToken(conf, email), stop };
}

/** With the key that the server made for itself in its folder. */
async function signToken(conf: string, sub: string): Promise<string> {
  const header = { alg: 'RS512', typ: 'JWT' };
  const iat = Math.floor(Date.now() / 1000);
  const claims = { iss: 'internal', sub, type: 'ACCESS', jti: randomUUID(), iat, exp: iat + 3600 };
  const text = [header, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  const key = createPrivateKey({
    key: await readFile(join(conf, 'private_key.der')),
    format: 'der',
    type: 'pkcs8',
  });
  return `${text}.${sign('sha512', Buffer.from(text), key).toString('base64url')}`;
}
