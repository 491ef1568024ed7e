/**
 * One socket to one broker, used until its first fault and then thrown away. kafkajs would reconnect with
 * half of the last response still in its buffer.
 */
import { readFile } from 'node:fs/promises';
import net, { type Socket } from 'node:net';
import tls from 'node:tls';
import type { Clock } from '@weir/clock';
import type { TlsConfig } from '@weir/config';
import { messageOf, WeirError } from '@weir/errors';
import { BrokerError, explainClientError } from './client-errors.ts';
import { type BrokerHandle, createBroker } from './kafkajs-internals.ts';
import type { BrokerAddress } from './metadata-request.ts';

export const REQUEST_TIMEOUT_MS = 20_000;
const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 60_000;

export interface SaslCredentials {
  readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
  readonly username: string;
  readonly password: string;
}

export interface ConnectionSettings {
  readonly tls: TlsConfig | undefined;
  readonly sasl: SaslCredentials | undefined;
  readonly clock: Clock;
}

export interface CallOptions {
  /** What the request is about, for its errors. */
  readonly subject: string;
  readonly timeoutMs?: number;
}

export class BrokerConnection {
  private readonly closed: AbortController = new AbortController();
  private socket: Socket | undefined;
  private connected: Promise<BrokerHandle> | undefined;

  constructor(
    private readonly address: BrokerAddress,
    private readonly settings: ConnectionSettings,
  ) {}

  get isClosed(): boolean {
    return this.closed.signal.aborted;
  }

  async call<T>(options: CallOptions, request: (handle: BrokerHandle) => Promise<T>): Promise<T> {
    try {
      this.connected ??= this.withDeadline(CONNECT_TIMEOUT_MS, this.connect());
      return await this.withDeadline(options.timeoutMs ?? REQUEST_TIMEOUT_MS, request(await this.connected));
    } catch (cause) {
      const error = explainClientError(cause, `${this.address.host}:${this.address.port}`, options.subject);
      if (!(error instanceof BrokerError && error.kind === 'transient')) this.close(error);
      throw error;
    }
  }

  close(reason: unknown = new Error('the connection is closed')): void {
    this.closed.abort(reason);
    this.socket?.destroy();
  }

  private async connect(): Promise<BrokerHandle> {
    const tlsOptions = this.settings.tls && (await readTlsFiles(this.settings.tls));
    const handle = await createBroker({
      address: this.address,
      sasl: this.settings.sasl,
      connectTimeoutMs: CONNECT_TIMEOUT_MS,
      openSocket: (onConnect, onread) => this.openSocket(tlsOptions, onConnect, onread),
    });
    await handle.broker.connect();
    return handle;
  }

  private openSocket(
    tlsOptions: tls.ConnectionOptions | undefined,
    onConnect: () => void,
    onread: net.OnReadOpts,
  ): Socket {
    if (this.socket !== undefined || this.isClosed) throw new Error('the connection is closed');
    const { host, port } = this.address;
    const target = { host, port, onread };
    const socket = tlsOptions
      ? tls.connect({ ...target, servername: net.isIP(host) ? undefined : host, ...tlsOptions }, onConnect)
      : net.connect(target, onConnect);
    socket.setKeepAlive(true, KEEP_ALIVE_MS).setNoDelay(true);
    socket.on('error', (error) => this.close(error));
    socket.on('end', () => this.close(new Error('the broker closed the connection')));
    this.socket = socket;
    return socket;
  }

  /** Also ends when the connection closes: kafkajs leaves some requests waiting for ever. */
  private withDeadline<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
    const { signal } = this.closed;
    const settled = new AbortController();
    return new Promise<T>((resolve, reject) => {
      const onClosed = (): void => reject(signal.reason);
      signal.addEventListener('abort', onClosed);
      settled.signal.addEventListener('abort', () => signal.removeEventListener('abort', onClosed));
      work.then(resolve, reject);
      if (signal.aborted) onClosed();
      void this.settings.clock.sleep(timeoutMs, settled.signal).then(() => {
        if (!settled.signal.aborted) reject(new Error(`no answer in ${Math.round(timeoutMs / 1000)} s`));
      });
    }).finally(() => settled.abort('settled'));
  }
}

/** Read for each connection, so that renewed certificates need no restart. */
async function readTlsFiles(files: TlsConfig): Promise<tls.ConnectionOptions> {
  try {
    const [ca, cert, key] = await Promise.all(
      [files.caFile, files.certFile, files.keyFile].map((path) =>
        path === undefined ? undefined : readFile(path),
      ),
    );
    return { secureContext: tls.createSecureContext({ ca, cert, key }) };
  } catch (error) {
    throw new WeirError('usage', 'kafka_tls_files', `Cannot use the files of kafka.ssl: ${messageOf(error)}`);
  }
}
