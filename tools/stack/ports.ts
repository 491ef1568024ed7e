import { randomInt } from 'node:crypto';
import { connect, createServer } from 'node:net';
import { WeirError } from '@weir/runtime';

export const LOOPBACK = '127.0.0.1';

const handedOut = new Set<number>();

/** Below the ephemeral range, so that no outgoing connection takes the port while a server restarts. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(12_000, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await canListen(port)) return port;
  }
  throw new WeirError('failed', 'no_free_port', `Found no free port on ${LOOPBACK}`);
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

/** The port of `host:port` or of a URL. */
export function portOf(address: string): number {
  return Number(address.slice(address.lastIndexOf(':') + 1));
}

export function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, LOOPBACK).once('error', () => resolve(false));
    socket.once('connect', () => {
      socket.destroy();
      resolve(true);
    });
  });
}
