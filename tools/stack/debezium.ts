/** A standalone Kafka Connect worker with Debezium's connectors. */
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '@weir/runtime';
import { Child } from './child.ts';
import { installJars, type JavaInstall } from './install.ts';
import { SMALL_JVM } from './kafka.ts';
import { freePort, LOOPBACK } from './ports.ts';

const JSON_CONVERTER = 'org.apache.kafka.connect.json.JsonConverter';
const REQUEST_TIMEOUT_MS = 30_000;

export function installDebezium(): Promise<JavaInstall> {
  return installJars('debezium', 'debezium-pom.xml');
}

export interface ConnectWorker {
  /** Calls the REST API, and returns the reply's JSON. */
  request<T>(method: string, path: string, body?: object): Promise<T>;
  /** Like `waitFor`, but a failure shows the worker's log. */
  readonly waitUntil: Child['waitUntil'];
  /** SIGKILL. The connectors' offsets stay, and their configs do not. */
  stop(): Promise<void>;
  start(): Promise<void>;
}

export async function startConnect(folder: string, brokers: string): Promise<ConnectWorker> {
  const { java, classPath } = await installDebezium();
  const url = `http://${LOOPBACK}:${await freePort()}`;
  const properties = {
    'bootstrap.servers': brokers,
    listeners: url,
    'plugin.discovery': 'service_load',
    'key.converter': JSON_CONVERTER,
    'value.converter': JSON_CONVERTER,
    'offset.storage.file.filename': join(folder, 'offsets'),
    'offset.flush.interval.ms': 200,
  };
  const file = join(folder, 'worker.properties');
  await mkdir(folder, { recursive: true });
  await writeFile(
    file,
    Object.entries(properties).map(([key, value]) => `${key}=${value}\n`),
  );
  const flags = [...SMALL_JVM, '-Duser.timezone=GMT', '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn'];

  let jvm: Child;
  const worker: ConnectWorker = {
    async request<T>(method: string, path: string, body?: object): Promise<T> {
      const reply = await fetch(`${url}${path}`, {
        method,
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      const text = await reply.text();
      if (!reply.ok) throw new WeirError('failed', 'connect_refused', `${method} ${path}: ${text}`);
      return JSON.parse(text || 'null');
    },
    waitUntil: (what, probe, timeoutMs) => jvm.waitUntil(what, probe, timeoutMs),
    stop: async () => void (await jvm.stop('SIGKILL')),
    async start(): Promise<void> {
      jvm = new Child(java, [
        ...flags,
        '-cp',
        classPath,
        'org.apache.kafka.connect.cli.ConnectStandalone',
        file,
      ]);
      const isHealthy = (): Promise<boolean> => worker.request('GET', '/health').then(Boolean, () => false);
      await jvm.waitUntil('its REST API', isHealthy, 120_000);
    },
  };
  await worker.start();
  return worker;
}
