/** A table and its dead letters, opened and read together. */
import { correctionCount, DEAD_LETTER_FOLDER, pendingCorrection } from '@weir/ledger';
import type { Snapshot } from '@weir/table';
import { type Environment, READING_RETRY, type TableAccess } from './environment.ts';
import { Outbox, type OutboxParts } from './outbox.ts';

const MAX_READS = 3;

/** A table, its dead-letter table, and the outbox between them. */
export interface TablePair extends OutboxParts {
  readonly outbox: Outbox;
}

export function openTablePair(
  env: Environment,
  location: string,
  access: TableAccess = { retry: READING_RETRY, logger: env.logger },
): TablePair {
  const parts: OutboxParts = {
    main: env.openTable(location, access),
    deadLetters: env.openTable(`${location}/${DEAD_LETTER_FOLDER}`, access),
    env,
  };
  return { ...parts, outbox: new Outbox(parts) };
}

export interface SnapshotPair {
  readonly main: Snapshot | undefined;
  /** Read after the main table, so it may hold records beyond that one's offsets. */
  readonly deadLetters: Snapshot | undefined;
  /** Set if one of them shows a replay or restore that the other does not. */
  readonly mismatch: string | undefined;
}

export async function loadPair(tables: TablePair): Promise<SnapshotPair> {
  for (let reads = 1; ; reads++) {
    const main = await tables.main.load();
    const deadLetters = await tables.deadLetters.load();
    if (main === undefined || correctionCount(main.txns) === correctionCount(deadLetters?.txns))
      return { main, deadLetters, mismatch: undefined };
    if (reads < MAX_READS) continue;
    const mismatch = pendingCorrection(main.txns, deadLetters?.txns)
      ? 'a replay or restore has not yet reached the dead-letter table; weir ingest finishes it'
      : 'the dead-letter table shows a replay or restore that the table does not';
    return { main, deadLetters, mismatch };
  }
}
