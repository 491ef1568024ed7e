import { CREATED_ENTRY, pendingOutboxKeys } from '@weir/ledger';
import {
  expiryStepMs,
  type PartitionStatus,
  SealState,
  type TableSettings,
  tableStatsOf,
  type VacuumOptions,
} from '@weir/maintenance';
import { type Environment, openTablePair } from '@weir/sink';
import { lockedError, type MaintenanceOptions, type Snapshot, type Table } from '@weir/table';
import {
  cleanLog,
  expireDeadLetters,
  expireMain,
  type Outcome,
  optimizeDeadLetters,
  optimizeSealed,
  Pass,
  vacuum,
} from './pass.ts';
import type { Chore, CompactorObserver, PassReport, Run, Warning } from './reports.ts';
import { SuccessMarkers, sealingWarnings } from './sealing.ts';

const DEFAULT_VACUUM_EVERY_MS = 24 * 3_600_000;
/** In managed storage, VACUUM sees only Weir's own files. Those are rows of a table, which should stay small. */
const SIDE_FILES_KEPT_MS = 3_600_000;
const CLEAN_LOG_EVERY_MS = 3_600_000;
/** Each run reads the column of every file whose statistics allow an expired row. */
const EXPIRE_EVERY_MS = 3_600_000;

export interface KeeperOptions {
  readonly dryRun?: boolean | undefined;
  /** Ends the pass at the next safe point. */
  readonly signal?: AbortSignal | undefined;
  readonly observer?: CompactorObserver | undefined;
  readonly onProgress?: ((text: string) => void) | undefined;
  /** Runs a rewrite when there is memory for it. By default, at once. */
  readonly inTurn?: ((rewrite: () => Promise<Outcome>) => Promise<Outcome>) | undefined;
}

interface Inspection {
  readonly seals: SealState;
  readonly partitions: readonly PartitionStatus[];
}

export class TableKeeper {
  private readonly main: Table;
  private readonly deadLetters: Table;
  private readonly markers: SuccessMarkers;
  private readonly maintenance: MaintenanceOptions;
  /** When each chore last began a run that ended well. */
  private readonly lastRunMs: Map<string, number> = new Map();

  constructor(
    readonly settings: TableSettings,
    private readonly env: Environment,
    private readonly options: KeeperOptions = {},
  ) {
    const { location, retry } = settings;
    const { signal, dryRun } = options;
    const access = { retry, signal, logger: env.logger.child({ table: location }) };
    const { main, deadLetters } = openTablePair(env, location, access);
    this.main = main;
    this.deadLetters = deadLetters;
    this.markers = new SuccessMarkers(this.main);
    this.maintenance = { clock: env.clock, random: env.random, signal, dryRun };
  }

  /** The time from the end of one pass to the next. */
  get everyMs(): number {
    const { compaction, vacuum } = this.settings;
    return Math.min(compaction.everyMs, vacuum ? vacuum.everyMs : Infinity);
  }

  /** Does every chore that is due, and on the first call all are. Faults are in the report, not thrown. */
  async pass(): Promise<PassReport> {
    const { observer, signal } = this.options;
    const pass = new Pass(this.settings, this.env.clock, observer, signal);
    const seals = await this.compactMain(pass);
    if (seals) {
      // The dead-letter table is read after the main one, so a stale read can only spare a staged file for longer.
      const spare: VacuumOptions['spare'] = async ({ txns }) =>
        pendingOutboxKeys(txns, (await this.deadLetters.load())?.txns);
      await this.sweep(pass, 'table', seals.snapshot, { spare });
      await this.keepDeadLetters(pass, seals);
    }
    await Promise.all([this.main.idle(), this.deadLetters.idle()]);
    observer?.onPass?.(pass.report);
    return pass.report;
  }

  /** Undefined if the table could not be read. */
  private async compactMain(pass: Pass): Promise<SealState | undefined> {
    const inspection = await this.inspect(pass);
    if (!inspection) return undefined;
    let { seals, partitions } = inspection;
    pass.report.before = pass.report.after;
    // A commit would be refused too, but only after the work of a rewrite.
    const lock = this.main.lockAgainstUs(seals.snapshot);
    if (lock) pass.report.skipped = lockedError(this.settings.location, lock).message;
    pass.report.warnings.push(...sealingWarnings(seals, partitions), ...expiryWarnings(this.settings));

    // First, so that no rewrite is spent on rows that are about to go.
    if ((await this.expire(pass))?.filesRemoved)
      ({ seals, partitions } = (await this.inspect(pass)) ?? inspection);
    await pass.run('table', 'seal', async () => ({
      filesAdded: await this.markers.write(seals.snapshot, partitions, this.maintenance),
    }));
    if (!this.settings.compacts) return seals;
    const hasWork = partitions.some((partition) => partition.hasWork);
    const run = await this.ifDue(pass, 'table', 'optimize', this.settings.compaction.everyMs, async () =>
      hasWork
        ? this.inTurn(() =>
            optimizeSealed(this.main, seals, { ...this.maintenance, onProgress: this.options.onProgress }),
          )
        : {},
    );
    if (run?.filesAdded) await this.inspect(pass);
    return seals;
  }

  private async expire(pass: Pass): Promise<Run | undefined> {
    const { expire } = this.settings;
    if (!expire) return undefined;
    return this.ifDue(pass, 'table', 'expire', Math.min(EXPIRE_EVERY_MS, expiryStepMs(expire.afterMs)), () =>
      this.inTurn(() => expireMain(this.main, this.settings, this.maintenance)),
    );
  }

  private inspect(pass: Pass): Promise<Inspection | undefined> {
    return pass.attempt(async () => {
      const snapshot = await this.main.load();
      if (!snapshot) {
        pass.report.skipped = `There is no table at ${this.settings.location} yet`;
        return undefined;
      }
      snapshot.assertWritable();
      this.main.assertSameLogStore(snapshot);
      const seals = new SealState(this.settings, snapshot, this.env.clock.nowMs());
      const partitions = await seals.partitions();
      pass.report.after = tableStatsOf(seals, partitions);
      this.options.observer?.onStats?.(this.settings.location, pass.report.after);
      return { seals, partitions };
    });
  }

  private async keepDeadLetters(pass: Pass, seals: SealState): Promise<void> {
    const snapshot = await pass.attempt(() => this.deadLetters.load());
    if (!snapshot) return;
    const { compacts, compaction, deadLetterRetentionMs: retentionMs } = this.settings;
    if (retentionMs !== undefined) {
      await this.ifDue(pass, 'dead-letters', 'expire', compaction.everyMs, () =>
        expireDeadLetters(this.deadLetters, retentionMs, this.maintenance),
      );
    }
    if (compacts) {
      await this.ifDue(pass, 'dead-letters', 'optimize', compaction.everyMs, () =>
        this.inTurn(() => optimizeDeadLetters(this.deadLetters, seals, this.maintenance)),
      );
    }
    // `table.properties` does not reach the dead-letter table, so it follows the main one unless it has its own.
    const retainMs = await pass.attempt(
      async () => snapshot.statedFileRetentionMs ?? seals.snapshot.fileRetentionMs,
    );
    await this.sweep(pass, 'dead-letters', snapshot, { retainMs, force: true });
  }

  /** VACUUM goes first: it reads the log to learn which versions it spares. */
  private async sweep(
    pass: Pass,
    target: Run['target'],
    snapshot: Snapshot,
    options: Partial<VacuumOptions>,
  ): Promise<void> {
    const table = target === 'table' ? this.main : this.deadLetters;
    const schedule =
      this.settings.vacuum ?? (snapshot.txns.has(CREATED_ENTRY) && { everyMs: DEFAULT_VACUUM_EVERY_MS });
    if (table.isManaged) {
      if (target === 'table' && this.settings.vacuum !== false) {
        await this.ifDue(pass, target, 'vacuum', SIDE_FILES_KEPT_MS, () =>
          vacuum(table, { ...this.maintenance, ...options, retainMs: SIDE_FILES_KEPT_MS, force: true }),
        );
      }
    } else if (schedule) {
      await this.ifDue(pass, target, 'vacuum', schedule.everyMs, () =>
        vacuum(table, { ...this.maintenance, ...options }),
      );
    }
    await this.ifDue(pass, target, 'clean-log', CLEAN_LOG_EVERY_MS, () => cleanLog(table, this.maintenance));
  }

  /** A chore that fails stays due. */
  private async ifDue(
    pass: Pass,
    target: Run['target'],
    chore: Chore,
    everyMs: number,
    work: () => Promise<Outcome>,
  ): Promise<Run | undefined> {
    const key = `${target}:${chore}`;
    const sinceMs = Math.abs(this.env.clock.nowMs() - (this.lastRunMs.get(key) ?? Infinity));
    if (everyMs > this.everyMs && sinceMs < everyMs) return undefined;
    const run = await pass.run(target, chore, work);
    if (run?.result === 'done' || run?.result === 'nothing-to-do') this.lastRunMs.set(key, run.startedAtMs);
    return run;
  }

  private inTurn(rewrite: () => Promise<Outcome>): Promise<Outcome> {
    return this.options.inTurn ? this.options.inTurn(rewrite) : rewrite();
  }
}

function expiryWarnings({ expire, pipelines, location }: TableSettings): Warning[] {
  if (expire || !pipelines.some(({ table }) => table.expire)) return [];
  const message = `No row of ${location} expires, since its pipelines differ in table.expire`;
  const hint = `State it with the same column in each of ${pipelines.map(({ name }) => name).join(', ')}.`;
  return [{ code: 'expiry_not_agreed', message, hint }];
}
