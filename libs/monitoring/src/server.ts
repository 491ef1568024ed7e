/** A read-only HTTP server. Nothing that a client does can disturb the service. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Logger, messageOf, WeirError } from '@weir/runtime';
import type { ListenAddress } from './settings.ts';

const MAX_CONNECTIONS = 256;
const IDLE_TIMEOUT_MS = 60_000;
const ANY_ORIGIN = 'http://weir';

export interface Reply {
  readonly status?: number;
  readonly type?: string;
  /** The Content-Security-Policy, where anything may load or run. */
  readonly policy?: string;
  readonly body: string;
}

type Answer = (url: URL) => Promise<Reply>;

export class StatusServer {
  private constructor(private readonly server: Server) {}

  /** Undefined, after a warning, if the default address cannot be had. */
  static async listen(
    address: ListenAddress,
    logger: Logger,
    answer: Answer,
  ): Promise<StatusServer | undefined> {
    const server = createServer(async (request, response) => {
      const reply = await replyTo(request, answer).catch((error: unknown): Reply => {
        logger.warn(`A status request failed: ${messageOf(error)}`);
        return { status: 500, body: 'See the log\n' };
      });
      response.writeHead(reply.status ?? 200, {
        'content-type': `${reply.type ?? 'text/plain'}; charset=utf-8`,
        'content-security-policy': reply.policy ?? "default-src 'none'",
        'x-content-type-options': 'nosniff',
        'cache-control': 'no-store',
        allow: 'GET, HEAD',
      });
      response.end(reply.body);
    });
    server.maxConnections = MAX_CONNECTIONS;
    server.timeout = IDLE_TIMEOUT_MS;
    const host = address.host.includes(':') ? `[${address.host}]` : address.host;
    try {
      await once(server.listen(address.port, address.host), 'listening');
    } catch (error) {
      const isTaken = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
      const message = `Cannot listen on ${host}:${address.port}: ${isTaken ? 'it is in use' : messageOf(error)}`;
      const hint = 'Choose another address with --listen HOST:PORT, or none with --listen off.';
      if (address.isStated) throw new WeirError('usage', 'cannot_listen', message, { hint });
      logger.warn(`${message}; going on without a status page`, { hint });
      return undefined;
    }
    server.on('error', (error) => logger.warn(`The status server met a fault: ${error.message}`));
    const { port } = server.address() as AddressInfo;
    logger.info('Serving the status page', { url: `http://${host}:${port}/` });
    return new StatusServer(server);
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }
}

async function replyTo({ method, url = '/' }: IncomingMessage, answer: Answer): Promise<Reply> {
  if (method !== 'GET' && method !== 'HEAD') return { status: 405, body: 'This server is read-only\n' };
  if (!URL.canParse(url, ANY_ORIGIN)) return { status: 400, body: 'Bad request\n' };
  return answer(new URL(url, ANY_ORIGIN));
}
