import {
  type CorrectionId,
  claimCorrection,
  correctionCount,
  type Ledger,
  type LedgerChange,
  nextOffsetOf,
  pipelinesOf,
  registeredPartitions,
  rewindLedger,
} from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import {
  assertNotRestored,
  type Environment,
  openTablePair,
  pendingEntries,
  type TableAccess,
  type TablePair,
} from '@weir/sink';
import { type Change, isOutdatedRead, loadExisting, type Snapshot } from '@weir/table';
import { correctionAfter, untilSettled } from '../attempts.ts';
import { stageEarlierDeadLetters } from './earlier-dead-letters.ts';
import { assertRefillable, type RefillSource } from './refill.ts';
import { assertFilesExist, assertSpared, differenceOf, type FileDifference } from './rewind-table.ts';

export interface RestoreRequest {
  readonly location: string;
  readonly version: number;
  readonly access: TableAccess;
  /** Asked whether it can send again the rows that go. Without it the restore is forced. */
  readonly refillFrom?: RefillSource | undefined;
  /** Checks and reports, and changes nothing. */
  readonly dryRun?: boolean | undefined;
}

export interface RewoundPartition {
  readonly pipeline: string;
  readonly topic: string;
  readonly partition: number;
  /** Next offsets to read. Null: the partition did not belong to the pipeline then. */
  readonly from: bigint;
  readonly to: bigint | null;
}

export interface RestoreReport {
  readonly restoredVersion: number;
  /** Of the restore's own commit; null in a dry run. */
  readonly version: number | null;
  readonly filesRestored: number;
  readonly filesRemoved: number;
  readonly restoresMetadata: boolean;
  readonly restoresDeadLetters: boolean;
  readonly offsets: readonly RewoundPartition[];
}

export async function restoreTable(env: Environment, request: RestoreRequest): Promise<RestoreReport> {
  const tables = openTablePair(env, request.location, request.access);
  const { main, outbox } = tables;
  const report = await untilSettled(main, async () => {
    const now = await loadExisting(main);
    try {
      return await restoreFrom(tables, now, request);
    } catch (error) {
      // Clean-up may have taken a part of either version. Starting again tells which.
      if (await isOutdatedRead(error, now, () => main.load())) return undefined;
      throw error;
    }
  });
  if (request.dryRun) return report;
  await outbox.publish().catch((error: unknown) => {
    throw error instanceof WeirError ? unfinished(error, report) : error;
  });
  await Promise.all([main.idle(), outbox.idle()]);
  return report;
}

async function restoreFrom(
  tables: TablePair,
  now: Snapshot,
  request: RestoreRequest,
): Promise<RestoreReport> {
  const { main } = tables;
  assertSpared(now, request.version, main.store.location);
  const then = await main.loadVersion(request.version);
  // After another engine's RESTORE, a version's own offsets are ahead of its rows.
  for (const pipeline of pipelinesOf(then.txns))
    await assertNotRestored(main, then, pipeline, { acceptsDoubt: true });
  await assertFilesExist(main, then);
  const restore = new Restore(tables, then, request.refillFrom);
  if (request.dryRun) return (await restore.plan(await loadExisting(main))).report;
  return untilSettled(main, () => restore.attempt());
}

function unfinished(cause: WeirError, { version }: RestoreReport): WeirError {
  const message = `The restore is committed as version ${version}, but its dead letters are not rewound yet. ${cause.message}`;
  return new WeirError(cause.kind, cause.code, message, {
    hint: 'The next weir ingest or weir dead-letters list finishes it.',
    cause,
  });
}

interface RestorePlan {
  readonly change: Change & LedgerChange;
  readonly report: RestoreReport;
}

class Restore {
  /** Kept from one attempt to the next, so that only the first is slow. */
  private staged: CorrectionId | undefined;

  constructor(
    private readonly tables: TablePair,
    private readonly then: Snapshot,
    private readonly refillFrom: RefillSource | undefined,
  ) {}

  /** Undefined if another writer got in the way. */
  async attempt(): Promise<RestoreReport | undefined> {
    const { main, deadLetters, outbox } = this.tables;
    // With nothing pending at the commit, no publisher that is late can add what the restore has undone.
    await outbox.publish();
    const published = await deadLetters.load();
    const now = await loadExisting(main);
    if (pendingEntries(now.txns, published?.txns).length > 0) return undefined;
    const { change, report } = await this.plan(now);
    if (report.restoresDeadLetters) claimCorrection(change, now.txns, await this.stage(now, published!));
    const outcome = await main.commit(now, change);
    return outcome.kind === 'committed' ? { ...report, version: outcome.version } : undefined;
  }

  async plan(now: Snapshot): Promise<RestorePlan> {
    const { then, tables } = this;
    now.assertWritable();
    assertSpared(now, then.version, tables.main.store.location);
    const ledger = rewindLedger(now.txns, then.txns);
    const restored = new Map([...now.txns, ...ledger.txns]);
    const offsets = rewoundPartitions(now.txns, restored);
    if (this.refillFrom)
      await assertRefillable(this.refillFrom, offsets, { now: now.txns, restored }, tables.main.retry);
    const files = await differenceOf(tables.main.store, now, then);
    const rewound = now.rewoundTo(then);
    const definition = rewound.equals(now) ? undefined : rewound;
    const report = {
      restoredVersion: then.version,
      version: null,
      filesRestored: files.restored.length,
      filesRemoved: files.removed.length,
      restoresMetadata: definition !== undefined,
      restoresDeadLetters: pendingEntries(now.txns, then.txns).length > 0,
      offsets,
    };
    return { change: { ...this.changeOf(files), definition, ...ledger }, report };
  }

  private changeOf({ restored, removed }: FileDifference): Change {
    return {
      operation: 'RESTORE',
      parameters: { version: String(this.then.version) },
      metrics: { numRestoredFiles: restored.length, numRemovedFiles: removed.length },
      adds: restored,
      removes: removed,
      read: { files: [], wholeTable: true, everyTxn: true },
      isolationLevel: 'Serializable',
      // The rules come back together with the rows that met them.
      enforcesRowRules: true,
      replacesWholeFiles: true,
    };
  }

  private async stage(now: Snapshot, published: Snapshot): Promise<CorrectionId> {
    if (this.staged?.sequence !== correctionCount(now.txns) + 1n) {
      this.staged = correctionAfter(correctionCount(now.txns), this.tables.env.random);
      await stageEarlierDeadLetters(this.tables, published, this.then, this.staged);
    }
    return this.staged;
  }
}

function rewoundPartitions(now: Ledger, after: Ledger): RewoundPartition[] {
  return registeredPartitions(now)
    .map(({ nextOffset: from, ...at }) => ({ ...at, from, to: nextOffsetOf(after, at.pipeline, at) ?? null }))
    .filter(({ from, to }) => from !== to);
}
