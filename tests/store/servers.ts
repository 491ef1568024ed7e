import { describe, it } from 'vitest';
import {
  installProgram,
  MissingPrerequisite,
  type Server,
  withMissingNote,
} from '../../tools/stack/index.ts';
import { cleanUpLater } from '../support/clean-up.ts';

const missing = await Promise.all([installProgram('rclone'), installProgram('valkey-server')]).then(
  () => undefined,
  (error) =>
    error instanceof MissingPrerequisite ? `${error.message}\n${error.hint}` : Promise.reject(error),
);

/** `describe` for a suite that starts rclone or Valkey. Without them it is skipped, and `npm test` lists it. */
export function describeWithWeakStores(name: string, body: () => void): void {
  if (missing === undefined) describe(name, body);
  else describe(withMissingNote(name, missing), () => it.runIf(false)('the whole suite', () => undefined));
}

/** The server's URL. It stops with the test, or with the file if started in `beforeAll`. */
export async function urlOf(starting: Promise<Server>): Promise<string> {
  const server = await starting;
  cleanUpLater(() => server.stop());
  return server.url;
}
