import { DEAD_LETTER_FOLDER } from '@weir/ledger';
import { retryTransient } from '@weir/runtime';
import { type Environment, Outbox, type OutboxParts, type TableAccess } from '@weir/sink';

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
