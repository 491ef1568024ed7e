/**
 * One socket to one broker, used until its first fault and then thrown away. kafkajs would reconnect with
 * half of the last response still in its buffer.
 */
import net, { type Socket } from 'node:net';
import tls from 'node:tls';
import type { Clock } from '@weir/runtime';
import { BrokerError, explainClientError } from './client-errors.ts';
import { type BrokerHandle, createBroker } from './kafkajs-internals.ts';
import type { BrokerAddress } from './metadata-request.ts';
import type { Security } from './security.ts';

export const REQUEST_TIMEOUT_MS = 20_000;
const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 60_000;

export interface ConnectionSettings {
  /** Absent for plain TCP with no login. */
  readonly security?: Security | undefined;
  /** The name by which a broker applies quotas. */
  readonly clientId?: string;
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
  private hasOpened = false;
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
      const response = await this.withDeadline(
        options.timeoutMs ?? REQUEST_TIMEOUT_MS,
        request(await this.connected),
      );
      this.settings.security?.noteAdmitted();
      return response;
    } catch (cause) {
      const explained = explainClientError(
        cause,
        `${this.address.host}:${this.address.port}`,
        options.subject,
      );
      const error = this.settings.security?.judge(explained, this.hasOpened) ?? explained;
      if (!(error instanceof BrokerError && error.kind === 'transient')) this.close(error);
      throw error;
    }
  }

  close(reason: unknown = new Error('the connection is closed')): void {
    this.closed.abort(reason);
    this.socket?.destroy();
  }

  private async connect(): Promise<BrokerHandle> {
    const credentials = await this.settings.security?.credentials();
    const handle = await createBroker({
      address: this.address,
      clientId: this.settings.clientId ?? 'weir',
      sasl: credentials?.sasl,
      connectTimeoutMs: CONNECT_TIMEOUT_MS,
      openSocket: (onConnect, onread) => this.openSocket(credentials?.tls, onConnect, onread),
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
    socket.on('connect', () => {
      this.hasOpened = true;
    });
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
