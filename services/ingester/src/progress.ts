/** What a run has done so far, for people to watch. Nothing depends on it. */
import { type PipelineConfig, selectorOf } from '@weir/config';
import type { KafkaCluster } from '@weir/kafka';
import { completeThroughMs, deadLetterFailure } from '@weir/ledger';
import { describeRescued, type RescuedColumn, rescuedColumns } from '@weir/maintenance';
import type { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';
import { LagMeter, RetentionWatch } from './lag.ts';
import { type BatchReport, BatchTimeline } from './observer.ts';
import type { IngestEnvironment } from './run-context.ts';
import type { TopicMetadata } from './topic-watch.ts';

/**
 * `waiting` is for a fault that should pass, `paused` for a maintenance lock and `stopped` for an operator.
 * A `failing` pipeline runs, but makes only dead letters.
 * Only `stalled`, which a rebuild has not cured, is a reason to restart the process.
 */
export const PIPELINE_STATES = [
  'starting',
  'running',
  'failing',
  'waiting',
  'paused',
  'stalled',
  'stopped',
] as const;
export type PipelineState = (typeof PIPELINE_STATES)[number];

/** What a run knows of itself at one moment. */
export interface Condition {
  readonly state: PipelineState;
  /** Why it is not running. */
  readonly cause?: WeirError | undefined;
  readonly snapshot?: Snapshot | undefined;
  readonly assignedPartitions?: number;
  readonly heldBytes?: number;
}

/** Lag and times are the table's, over all instances. They are undefined until they are known. */
export interface TableStatus extends Omit<Condition, 'snapshot'> {
  readonly config: PipelineConfig;
  readonly totals: Readonly<Totals>;
  readonly version: number | undefined;
  /** Whether Kafka and the store have both answered since the process started. */
  readonly hasMadeContact: boolean;
  readonly lagRecords: bigint | undefined;
  readonly lagMs: number | undefined;
  readonly completeThroughMs: number | undefined;
  readonly retentionLeftMs: number | undefined;
  readonly rescued: readonly RescuedColumn[];
}

export interface PipelineProgress {
  readonly pipeline: string;
  readonly state: PipelineState;
  /** Committed by this process since it started. */
  readonly rows: number;
  readonly deadLetters: number;
  readonly skipped: number;
  readonly version: number | undefined;
  /** Offsets that the table does not cover yet, over all instances; undefined until Kafka has answered. */
  readonly lag: bigint | undefined;
  /** Why it is failing, waiting, paused or stopped. */
  readonly waitingOn: string | undefined;
}

export function progressOf({
  config,
  state,
  totals,
  version,
  lagRecords,
  cause,
}: TableStatus): PipelineProgress {
  return {
    pipeline: selectorOf(config),
    state,
    rows: totals.rows,
    deadLetters: totals.deadLetters,
    skipped: totals.skippedRecords,
    version,
    lag: lagRecords,
    waitingOn: cause?.message,
  };
}

export class ProgressTally {
  readonly totals: Totals = new Totals();
  private readonly retention: RetentionWatch = new RetentionWatch();
  private readonly lag: LagMeter;
  private readonly warnedColumns: Set<string> = new Set();
  private hasMadeContact = false;
  private table: { readonly rescued: readonly RescuedColumn[]; readonly failure?: WeirError | undefined } = {
    rescued: [],
  };

  constructor(
    private readonly config: PipelineConfig,
    private readonly env: IngestEnvironment,
  ) {
    this.lag = new LagMeter(config.name);
  }

  noteContact(): void {
    this.hasMadeContact = true;
  }

  noteMetadata(metadata: TopicMetadata, cluster: KafkaCluster): void {
    this.lag.noteWatermarks(metadata.watermarks);
    if (this.env.observer !== undefined) void this.retention.refresh(cluster, metadata);
  }

  /** Warns once of each column with rescued values, and whenever the pipeline begins to fail. */
  noteTable(snapshot: Snapshot): void {
    const { name, table } = this.config;
    const pipeline = selectorOf(this.config);
    const failure = deadLetterFailure(snapshot.txns, name, pipeline);
    if (failure && !this.table.failure)
      this.env.logger.warn(failure.message, { pipeline, code: failure.code, hint: failure.hint });
    this.table = { failure, rescued: rescuedColumns(snapshot, table.location) };
    for (const each of this.table.rescued.filter(({ column }) => !this.warnedColumns.has(column))) {
      this.warnedColumns.add(each.column);
      this.env.logger.warn(describeRescued(each), {
        pipeline,
        code: 'values_rescued',
        hint: each.command ?? undefined,
      });
    }
  }

  startBatch(): BatchTimeline {
    const { clock, observer } = this.env;
    const startMs = clock.nowMs();
    const watcher = observer?.onBatch(this.config, startMs);
    return new BatchTimeline(clock, startMs, {
      traceId: watcher?.traceId,
      onEnd: (report) => {
        this.totals.addBatch(report);
        if (report.outcome.kind === 'committed') this.lag.noteCommit(report.contents!);
        watcher?.onEnd(report);
      },
    });
  }

  report({ state, cause, snapshot, assignedPartitions = 0, heldBytes = 0 }: Condition): TableStatus {
    const { config, totals, hasMadeContact } = this;
    const lag = snapshot && this.lag.measure(snapshot.txns, this.env.clock.nowMs(), state === 'running');
    const failure = state === 'running' ? this.table.failure : undefined;
    return {
      config,
      state: failure ? 'failing' : state,
      cause: failure ?? cause,
      rescued: this.table.rescued,
      assignedPartitions,
      heldBytes,
      totals,
      hasMadeContact,
      version: snapshot?.version,
      lagRecords: lag?.records,
      lagMs: lag && Math.max(0, ...lag.waitedMs.values()),
      completeThroughMs: snapshot && completeThroughMs(snapshot.txns, config.name),
      retentionLeftMs: lag && this.retention.leftMs(lag),
    };
  }
}

/** What this process has done for one table since it started. */
export class Totals {
  rows: number = 0;
  deadLetters: number = 0;
  rowsWithIgnoredFields: number = 0;
  inputBytes: number = 0;
  outputBytes: number = 0;
  files: number = 0;
  commits: number = 0;
  rebuilds: number = 0;
  readonly deadLettersByCode: Record<string, number> = {};
  /** `superseded` is a repeated or outdated key, `deleted` one whose delete is newer. A `delete` is applied, but leaves no row of its own. */
  readonly skipped: Record<'filter' | 'tombstone' | 'superseded' | 'deleted' | 'delete', number> = {
    filter: 0,
    tombstone: 0,
    superseded: 0,
    deleted: 0,
    delete: 0,
  };
  /** The keys are metric labels. Here `superseded` counts overtaken batches. */
  readonly conflicts: Record<'lost_race' | 'superseded', number> = { lost_race: 0, superseded: 0 };
  readonly retries: Record<'kafka' | 'store' | 'registry', number> = { kafka: 0, store: 0, registry: 0 };

  get skippedRecords(): number {
    return Object.values(this.skipped).reduce((sum, count) => sum + count);
  }

  get records(): number {
    return this.rows + this.deadLetters + this.skippedRecords;
  }

  addBatch({ outcome, contents }: BatchReport): void {
    if (outcome.kind === 'overtaken') this.conflicts.superseded++;
    if (outcome.kind !== 'committed' || contents === undefined) return;
    const { counts, merged } = outcome;
    this.commits++;
    this.conflicts.lost_race += outcome.lostRaces;
    this.rows += counts.rows;
    this.deadLetters += counts.deadLetters;
    this.rowsWithIgnoredFields += counts.rowsWithIgnoredFields;
    this.skipped.filter += counts.filtered;
    this.skipped.tombstone += counts.tombstones;
    this.skipped.superseded += merged ? merged.superseded - merged.suppressed : 0;
    this.skipped.deleted += merged?.suppressed ?? 0;
    this.skipped.delete += merged?.deletes ?? 0;
    this.inputBytes += contents.inputBytes;
    this.outputBytes += contents.outputBytes;
    this.files += contents.files;
    for (const [code, count] of Object.entries(counts.deadLettersByCode)) {
      this.deadLettersByCode[code] = (this.deadLettersByCode[code] ?? 0) + count;
    }
  }

  addRetry({ code }: WeirError): void {
    this.retries[code.startsWith('kafka_') ? 'kafka' : code.includes('registry') ? 'registry' : 'store']++;
  }
}
