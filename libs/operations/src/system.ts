/** What one call has of the outside world: real stores, Kafka and Iceberg publishing, all ended when it settles. */
import { totalmem } from 'node:os';
import { GlueRegistry } from '@weir/catalogs';
import { currentSasl, type KafkaConfig, type WeirConfig } from '@weir/config';
import { RegistryClient } from '@weir/formats';
import { KafkaClient, Security } from '@weir/kafka';
import { Opener, Publishing } from '@weir/opener';
import {
  createLogger,
  type Logger,
  ReportError,
  type RetryPolicy,
  retryTransient,
  systemClock,
  systemRandom,
  WeirError,
  withHeapKept,
} from '@weir/runtime';
import { type Environment, READING_RETRY, type TableAccess } from '@weir/sink';
import { type ObjectStore, openLogStore } from '@weir/store';
import type { Retry } from '@weir/table';

const DEFAULT_MEMORY_BYTES = 1024 * 1024 * 1024;
const INTERRUPTED = {
  kind: 'failed',
  code: 'interrupted',
  message: 'Stopped before the work was done',
} as const;
const SHARE_OF_CONTAINER = 0.8;

export interface CallOptions {
  /** Only this pipeline; `NAME/TOPIC` for one table of many. */
  readonly pipeline?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  /** By default, warnings and errors go to standard error. */
  readonly logger?: Logger | undefined;
  /** Whose maintenance lock the call may work under. By default, `WEIR_LOCK_OWNER`. */
  readonly owner?: string | undefined;
  /** The process does nothing else: all its memory counts against the limit, and Weir may collect its garbage. */
  readonly ownsProcess?: boolean | undefined;
}

export interface ProgressOptions extends CallOptions {
  /** Told in a few words what the call is doing now. */
  readonly onProgress?: ((text: string) => void) | undefined;
}

export interface System {
  readonly env: Environment;
  /** Aborts with the caller's signal, and when the call settles. */
  readonly signal: AbortSignal;
  readonly publishing: Publishing;
  readonly opener: Opener;
  /** For requests that a person waits for. */
  readonly retry: Retry;
  connect(kafka: KafkaConfig): KafkaClient;
  /** For opening a table whose retries end with the call. */
  access(retry: RetryPolicy): TableAccess;
}

/**
 * - `read`: changes no table, so an abort ends it at its next request.
 * - `write`: finds its own safe points to stop at, and publishes to Iceberg what it commits.
 * - `feed`: as `write`, and also publishes the versions that it only reads.
 */
export type Use = 'read' | 'write' | 'feed';

export async function withSystem<T>(
  config: WeirConfig | undefined,
  options: CallOptions,
  use: Use,
  work: (system: System) => Promise<T>,
): Promise<T> {
  const { logger = defaultLogger() } = options;
  const logStore = openLogStore(config?.storage.logStore ?? { type: 'conditional-put' });
  const publishing = new Publishing(config?.pipelines ?? [], use === 'feed');
  const time = { clock: systemClock, random: systemRandom };
  const lockOwner = lockOwnerOf(options);
  const ended = new AbortController();
  const { signal } = ended;
  const opener = await Opener.create({
    pipelines: config?.pipelines ?? [],
    storage: config?.storage,
    logStore,
    publishing,
    isReadOnly: use === 'read',
    wrap: (store) => (use === 'read' ? interruptible(store, signal) : store),
  });
  const env: Environment = {
    ...time,
    logger,
    openRegistry: (registry) =>
      registry.type === 'glue' ? new GlueRegistry(registry) : new RegistryClient(registry),
    topicsInCatalog: (pipeline) => opener.topicsInCatalog(pipeline, { clock: systemClock, retry }),
    openTable: (location, tableAccess) => opener.open(location, { lockOwner, ...time, ...tableAccess }),
  };
  const retry: Retry = (request) =>
    retryTransient({ ...time, policy: READING_RETRY, signal }, () => {
      assertNotAborted(signal);
      return request();
    });
  const clusters: KafkaClient[] = [];
  const connect = (kafka: KafkaConfig): KafkaClient => clusters[clusters.push(connectKafka(kafka)) - 1]!;
  const disconnect = (): void => {
    for (const cluster of clusters.splice(0)) cluster.close();
  };
  const abort = (): void => {
    ended.abort();
    if (use === 'read') disconnect();
  };
  if (options.signal?.aborted) abort();
  options.signal?.addEventListener('abort', abort);
  const access = (policy: RetryPolicy): TableAccess => ({ retry: policy, logger, signal });
  const run = (): Promise<T> => work({ env, signal, publishing, opener, retry, connect, access });
  try {
    // A read that was cut short may have taken the abort for a fault of Kafka or the store.
    if (use === 'read') return await run().finally(() => assertNotAborted(signal));
    return await (options.ownsProcess && use === 'feed' ? withHeapKept(run) : run());
  } finally {
    disconnect();
    await publishing.finish(logger, signal);
    options.signal?.removeEventListener('abort', abort);
    ended.abort();
    logStore.close?.();
  }
}

export function assertNotAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw new WeirError(INTERRUPTED.kind, INTERRUPTED.code, INTERRUPTED.message);
}

export function unlessInterrupted<T>(report: T, isInterrupted: boolean): T {
  if (isInterrupted) throw new ReportError(INTERRUPTED, report);
  return report;
}

export function assertCount(option: string, value: number | undefined, least: number): void {
  if (value === undefined || (Number.isSafeInteger(value) && value >= least)) return;
  const message = `${option} is ${value}; expected a whole number, ${least} or more`;
  throw new WeirError('usage', 'bad_option', message);
}

export function badFlag(code: string, flag: string, text: string, expected: string): WeirError {
  return new WeirError('usage', code, `${flag} is "${text}"; expected ${expected}`);
}

export function lockOwnerOf({ owner }: CallOptions): string | undefined {
  return (owner ?? process.env.WEIR_LOCK_OWNER) || undefined;
}

function defaultLogger(): Logger {
  const env = { WEIR_LOG_LEVEL: 'warn', ...process.env };
  return createLogger({ env, write: (line) => console.error(line.trimEnd()) });
}

function interruptible(store: ObjectStore, signal: AbortSignal): ObjectStore {
  return new Proxy(store, {
    get: (target, name): unknown => {
      const member = Reflect.get(target, name);
      if (typeof member !== 'function') return member;
      assertNotAborted(signal);
      return member.bind(target);
    },
  });
}

export function connectKafka(kafka: KafkaConfig): KafkaClient {
  const security = new Security(() => ({ ssl: kafka.ssl, sasl: currentSasl(kafka) }));
  return new KafkaClient({
    brokers: kafka.brokers,
    clientId: kafka.clientId,
    security,
    clock: systemClock,
    random: systemRandom,
  });
}

export function memoryLimitBytes(config: WeirConfig): number {
  // With no limit, Node reports 0, undefined or a huge number, depending on its version.
  const containerBytes = process.constrainedMemory() || Infinity;
  return (
    config.memoryLimitBytes ??
    (containerBytes < totalmem() ? containerBytes * SHARE_OF_CONTAINER : DEFAULT_MEMORY_BYTES)
  );
}
