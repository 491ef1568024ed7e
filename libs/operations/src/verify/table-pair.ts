/** Reads a table and its dead letters so that the two can be judged together. It never writes. */

import { correctionCount, pendingCorrection } from '@weir/ledger';
import type { Snapshot, Table } from '@weir/table';

const MAX_READS = 3;

export interface PipelineTables {
  readonly main: Table;
  readonly deadLetters: Table;
}

export interface TablePair {
  readonly main: Snapshot | undefined;
  /** Read after the main table, so it may hold records beyond that one's offsets. */
  readonly deadLetters: Snapshot | undefined;
  /** Set if one of them shows a replay or restore that the other does not. */
  readonly mismatch: string | undefined;
}

export async function loadPair(tables: PipelineTables): Promise<TablePair> {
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
