import { installProgram, type Server } from '../../tools/stack/index.ts';
import { cleanUpLater } from '../support/clean-up.ts';
import { describeWithInstalled } from '../support/installed.ts';

/** `describe` for a suite that starts rclone or Valkey. */
export function describeWithWeakStores(name: string, body: () => void): Promise<void> {
  return describeWithInstalled([installProgram('rclone'), installProgram('valkey-server')], name, body);
}

/** The server's URL. It stops with the test, or with the file if started in `beforeAll`. */
export async function urlOf(starting: Promise<Server>): Promise<string> {
  const server = await starting;
  cleanUpLater(() => server.stop());
  return server.url;
}
