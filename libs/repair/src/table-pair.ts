import { retryTransient } from '@weir/clock';
import { DEAD_LETTER_FOLDER, pendingCorrection } from '@weir/ledger';
import { type Environment, Outbox, type OutboxParts, type TableAccess } from '@weir/pipeline';

/** A table, its dead-letter table, and the outbox between them. */
export interface TablePair extends OutboxParts {
  readonly outbox: Outbox;
}

export function openTablePair(env: Environment, location: string, access: TableAccess): TablePair {
  const retrying = { clock: env.clock, random: env.random, policy: access.retry, signal: access.signal };
  const parts: OutboxParts = {
    main: env.openTable(location, access),
    deadLetters: env.openTable(`${location}/${DEAD_LETTER_FOLDER}`, access),
    env,
    retry: (request) => retryTransient(retrying, request),
  };
  return { ...parts, outbox: new Outbox(parts) };
}

/** For readers of both tables. It writes only if a replay or a restore was cut short between the two. */
export async function finishCorrection(
  env: Environment,
  location: string,
  access: TableAccess,
): Promise<void> {
  const { main, deadLetters, outbox } = openTablePair(env, location, access);
  const published = await deadLetters.load();
  const snapshot = await main.load();
  if (snapshot === undefined || pendingCorrection(snapshot.txns, published?.txns) === undefined) return;
  await outbox.publish();
  await outbox.idle();
}
