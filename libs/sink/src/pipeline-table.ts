import { type PipelineConfig, readsKafka } from '@weir/config';
import { assertNotRenamed, CREATED_ENTRY, FORMAT_VERSION } from '@weir/ledger';
import { assertMergeable, KeyCache, type MergeContext } from '@weir/merge';
import { newTableFields, planRows, type RowPlan } from '@weir/rows';
import type { Logger, WeirError } from '@weir/runtime';
import {
  type Change,
  type CommitOutcome,
  isDraft,
  isLockedError,
  lockedError,
  type NewTable,
  type Retry,
  type Snapshot,
  type Table,
  type TableFormat,
} from '@weir/table';
import type { Environment, TableAccess } from './environment.ts';
import type { Outbox } from './outbox.ts';
import { Widener } from './schema/widener.ts';
import { assertNotRestored, assertOffsetsAreKept } from './table-guards.ts';
import { openTablePair } from './table-pair.ts';

const OWN_KEY_CACHE_BYTES = 32 << 20;

/** A version of the table that is safe to add to, with the plan that shapes rows for it. */
export interface TableState {
  readonly snapshot: Snapshot;
  readonly plan: RowPlan;
}

export class PipelineTable {
  readonly main: Table;
  readonly deadLetters: Table;
  readonly outbox: Outbox;
  readonly mergeContext: MergeContext;
  readonly widener: Widener;
  private draft: TableState | undefined;
  private newest: Snapshot | undefined;
  private checked: TableState | undefined;
  private readonly warned: Set<string> = new Set();

  constructor(
    readonly config: PipelineConfig,
    readonly env: Environment,
    private readonly access: TableAccess,
  ) {
    const { main, deadLetters, outbox } = openTablePair(env, config.table.location, access);
    this.main = main;
    this.deadLetters = deadLetters;
    this.outbox = outbox;
    this.widener = new Widener(this, access);
    this.mergeContext = {
      store: this.main.store,
      clock: env.clock,
      random: env.random,
      retry: (request) => this.retry(request).finally(access.onMergeProgress),
      compression: config.table.compression,
      rememberDeletesForMs: config.write.rememberDeletesForMs,
      cache: env.keyCache ?? new KeyCache(OWN_KEY_CACHE_BYTES),
    };
  }

  get retry(): Retry {
    return this.main.retry;
  }

  get logger(): Logger {
    return this.access.logger;
  }

  /** Undefined until the table exists. Unchecked: for offsets and progress, not for a commit. */
  get snapshot(): Snapshot | undefined {
    return this.newest;
  }

  /** Why nothing may be committed now, if the table is under a maintenance lock. */
  get lock(): WeirError | undefined {
    const lock = this.newest && this.main.lockAgainstUs(this.newest);
    return lock && lockedError(this.config.table.location, lock);
  }

  async refresh(): Promise<Snapshot | undefined> {
    this.observe(await this.main.load());
    return this.newest === undefined ? undefined : (await this.state()).snapshot;
  }

  /** Stops the pipeline if the newest version is not safe to add to. The table must exist. */
  async state(): Promise<TableState> {
    const snapshot = this.newest!;
    const previous = this.checked;
    if (previous?.snapshot === snapshot) return previous;
    assertNotRenamed(snapshot.txns, this.config.name);
    if (
      previous === undefined ||
      previous.snapshot.foreignRestoreVersion !== snapshot.foreignRestoreVersion
    ) {
      await assertNotRestored(this.main, snapshot, this.config.name);
    }
    this.checked = {
      snapshot,
      plan: previous?.snapshot.equals(snapshot) ? previous.plan : this.planFor(snapshot),
    };
    return this.checked;
  }

  /** Where there is no table yet, the one that a commit on top of this state would create. */
  async stateOrDraft(): Promise<TableState> {
    if (this.newest) return this.state();
    const snapshot = this.draft?.snapshot ?? this.newDraft();
    this.draft ??= { snapshot, plan: this.planFor(snapshot) };
    return this.draft;
  }

  newDraft(): Snapshot {
    const { clock, random } = this.env;
    return draftTable(this.config, this.main.format, { id: random.uuid(), nowMs: clock.nowMs() });
  }

  async commit(base: Snapshot, change: Change): Promise<CommitOutcome> {
    try {
      const outcome = await this.main.commit(base, markCreation(base, change));
      this.observe(outcome.snapshot);
      return outcome;
    } catch (error) {
      if (isLockedError(error)) this.observe(await this.main.load());
      throw error;
    }
  }

  /** Waits for checkpoints that commits have started. */
  async idle(): Promise<void> {
    await Promise.all([this.main.idle(), this.outbox.idle()]);
  }

  /** The same version may come again with a newer checkpoint, after which clean-up can take the older one. */
  private observe(snapshot: Snapshot | undefined): void {
    if (snapshot !== undefined && snapshot.version >= (this.newest?.version ?? -1)) this.newest = snapshot;
  }

  private planFor(snapshot: Snapshot): RowPlan {
    snapshot.assertWritable();
    if (!isDraft(snapshot)) this.main.assertSameLogStore(snapshot);
    if (this.config.write.mode !== 'append') assertMergeable(snapshot, this.config.write.mode);
    assertOffsetsAreKept(snapshot, this.config.table.location);
    const plan = planRows(this.config, snapshot);
    for (const warning of plan.warnings) {
      if (!this.warned.has(warning)) this.access.logger.warn(warning);
      this.warned.add(warning);
    }
    return plan;
  }
}

/** The table that a pipeline creates where there is none. */
export function draftTable(
  config: PipelineConfig,
  format: TableFormat,
  origin: Pick<NewTable, 'id' | 'nowMs'>,
): Snapshot {
  return format.draft({
    fields: newTableFields(config, { fromFiles: !readsKafka(config) }),
    partitionColumns: config.table.partitionBy,
    properties: config.table.properties,
    prefersDeletionVectors: config.write.mode !== 'append',
    ...origin,
  });
}

/** The commit that creates a draft with no rows. */
export function tableCreation({ partitionBy, properties }: Snapshot): Change {
  return {
    operation: 'CREATE TABLE',
    parameters: { partitionBy: JSON.stringify(partitionBy), properties: JSON.stringify(properties) },
  };
}

/** A table's first commit records the version of the stored format. */
export function markCreation(base: Snapshot, change: Change): Change {
  return isDraft(base)
    ? { ...change, txns: new Map([...(change.txns ?? []), [CREATED_ENTRY, FORMAT_VERSION]]) }
    : change;
}
