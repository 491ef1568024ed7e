/** Stages dead letters beside the main table, and moves those that it has committed into their own table. */
import { readParquet, sourceOfBytes } from '@weir/columns';
import { type AddFile, type Change, type DeltaTable, newTable, type Snapshot } from '@weir/delta';
import { WeirError } from '@weir/errors';
import {
  assertNotAhead,
  CREATED_ENTRY,
  emptyLedgerChange,
  type OutboxEntry,
  outboxKey,
  pendingOutbox,
  swapEntry,
  type Txns,
} from '@weir/ledger';
import { contentDigest, GENERATION, type NamingContext, nameTag, uploadDataFiles } from '@weir/writes';
import type { Environment } from './environment.ts';
import { DEAD_LETTER_FIELDS } from './rows/index.ts';

export interface OutboxParts {
  readonly main: DeltaTable;
  readonly deadLetters: DeltaTable;
  readonly env: Environment;
  readonly retry: <T>(request: () => Promise<T>) => Promise<T>;
}

const NO_TXNS: Txns = new Map();

export class Outbox {
  private published: Txns = NO_TXNS;

  constructor(private readonly parts: OutboxParts) {}

  /** Returns the file's id, for the commit to name. Until then the file counts for nothing. */
  async stage(bytes: Uint8Array, naming: NamingContext): Promise<bigint> {
    const fileId = BigInt(`0x${nameTag(contentDigest(bytes), naming)}`) >> 1n;
    await this.parts.retry(() => this.parts.main.store.put(outboxKey(fileId), bytes));
    return fileId;
  }

  /** Costs nothing if all that `main` names, or all in that one slot, is known to be published. */
  async publishPending(main: Snapshot, slot?: string): Promise<void> {
    const pending = pendingOutbox(main.txns, this.published);
    if (pending.some((entry) => slot === undefined || entry.slot === slot)) await this.publish();
  }

  /** Any process may do this at any time: of two that race, the dead-letter table accepts one. */
  async publish(): Promise<void> {
    const { main, deadLetters } = this.parts;
    let missing: OutboxEntry | undefined;
    for (;;) {
      // Dead letters first: they follow the main table, so read in this order they are never ahead of it.
      const target = await deadLetters.load();
      const mainTxns = (await main.load())?.txns ?? NO_TXNS;
      this.published = target?.txns ?? NO_TXNS;
      assertNotAhead(mainTxns, this.published, main.store.location);
      const pending = pendingOutbox(mainTxns, this.published);
      if (pending.length === 0) return;
      // A file may go once it is published, so one is lost only if it is still pending afterwards.
      if (pending.some(({ slot, sequence }) => slot === missing?.slot && sequence === missing.sequence)) {
        throw lostFile(main.store.location, missing!);
      }
      const appended = await this.append(target, pending);
      if (appended.kind === 'committed') return;
      missing = appended.kind === 'missing' ? appended.entry : undefined;
    }
  }

  idle(): Promise<void> {
    return this.parts.deadLetters.idle();
  }

  private async append(
    target: Snapshot | undefined,
    pending: readonly OutboxEntry[],
  ): Promise<{ kind: 'committed' | 'lost-race' } | { kind: 'missing'; entry: OutboxEntry }> {
    const { main, deadLetters, retry } = this.parts;
    const txns = target?.txns ?? NO_TXNS;
    const ledger = emptyLedgerChange();
    ledger.expects.set(GENERATION, txns.get(GENERATION));
    if (target === undefined) ledger.txns.set(CREATED_ENTRY, 1n);
    const adds: AddFile[] = [];
    for (const entry of pending) {
      const bytes = await retry(() => main.store.get(entry.key));
      if (bytes === undefined) return { kind: 'missing', entry };
      adds.push(...(await this.upload(entry, bytes, txns.get(GENERATION))));
      swapEntry(ledger, txns, entry.slot, entry.sequence);
    }
    const change: Change = {
      operation: 'WRITE',
      parameters: { mode: 'Append' },
      metrics: { numFiles: adds.length },
      ...(target === undefined ? this.definition() : {}),
      adds,
      ...ledger,
    };
    const outcome = await deadLetters.commit(target, change);
    this.published = outcome.snapshot.txns;
    return { kind: outcome.kind === 'committed' ? 'committed' : 'lost-race' };
  }

  private async upload(
    entry: OutboxEntry,
    bytes: Uint8Array,
    generation: bigint | undefined,
  ): Promise<AddFile[]> {
    const { deadLetters, env, retry } = this.parts;
    let numRecords = 0;
    for await (const rows of readParquet(sourceOfBytes(entry.key, bytes), [])) numRecords += rows.length;
    const file = { bytes, numRecords, partitionValues: {}, stats: JSON.stringify({ numRecords }) };
    const batchId = Buffer.from(contentDigest(Buffer.from(`${entry.slot}:${entry.sequence}`))).toString(
      'hex',
      0,
      12,
    );
    const naming = { batchId, generation, nowMs: env.clock.nowMs() };
    return uploadDataFiles(deadLetters.store, [file], {
      ...naming,
      partitionColumns: [],
      dataChange: true,
      retry,
    });
  }

  private definition(): Pick<Change, 'protocol' | 'metadata'> {
    const { clock, random } = this.parts.env;
    return newTable({
      fields: DEAD_LETTER_FIELDS,
      partitionColumns: [],
      properties: {},
      id: random.uuid(),
      nowMs: clock.nowMs(),
    });
  }
}

function lostFile(location: string, entry: OutboxEntry): WeirError {
  return new WeirError(
    'stop',
    'dead_letters_missing',
    `${location} committed dead letters that are neither in its dead-letter table nor at ${entry.key}`,
    { hint: 'Put back whichever was deleted, or give them up with weir dead-letters abandon.' },
  );
}
