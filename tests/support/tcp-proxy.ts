import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LOOPBACK, portOf } from '../../tools/stack/ports.ts';
import { cleanUpLater } from './clean-up.ts';

export interface TcpProxy {
  /** `host:port` */
  readonly address: string;
  readonly swallowedBytes: number;
  /** From now on, bytes vanish and connections stay open, as behind a failed network link. */
  swallow(): void;
  /** Forwards again. Connections that lost bytes are reset, since no stream can go on after a hole. */
  heal(): void;
  /** Resets every open connection. */
  cut(): void;
}

/**
 * Forwards to a port on loopback. Kafka clients go where the broker tells them, so in front of a broker:
 *
 *     const port = await freePort();
 *     const proxy = await startTcpProxy(port);
 *     const broker = await startPrivateBroker({ port, advertise: proxy.address });
 */
export async function startTcpProxy(target: number | string): Promise<TcpProxy> {
  const targetPort = typeof target === 'number' ? target : portOf(target);
  const open = new Set<Socket>();
  const damaged = new Set<Socket>();
  let swallowing = false;
  let swallowedBytes = 0;

  const forward = (from: Socket, to: Socket): void => {
    open.add(from);
    from.on('data', (bytes) => {
      if (swallowing) {
        swallowedBytes += bytes.length;
        damaged.add(from).add(to);
      } else if (!to.write(bytes)) from.pause();
    });
    to.on('drain', () => from.resume());
    from.on('error', () => undefined);
    from.on('close', () => {
      open.delete(from);
      if (swallowing) damaged.add(to);
      else to.end();
    });
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: LOOPBACK, port: targetPort, noDelay: true });
    forward(client, upstream);
    forward(upstream, client);
  });
  await once(server.listen(0, LOOPBACK), 'listening');

  const destroyAll = (sockets: Set<Socket>): void => {
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  };
  cleanUpLater(() => {
    server.close();
    destroyAll(open);
  });
  return {
    address: `${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    get swallowedBytes() {
      return swallowedBytes;
    },
    swallow: () => {
      swallowing = true;
    },
    heal: () => {
      swallowing = false;
      destroyAll(damaged);
    },
    cut: () => destroyAll(open),
  };
}
