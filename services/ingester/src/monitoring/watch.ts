/** A running ingester, as metrics, traces, probes and a page. */
import { type PipelineConfig, selectorOf } from '@weir/config';
import {
  causeOf,
  type PageBody,
  type PutReading,
  Recent,
  type TableState,
  type Telemetry,
  type Watched,
} from '@weir/monitoring';
import { INSTRUMENTS } from '@weir/runtime';
import type { Environment } from '@weir/sink';
import type { BatchReport, BatchWatcher, IngestObserver } from '../observer.ts';
import type { TableStatus } from '../progress.ts';
import { MESSAGING, traceBatch } from './batch-trace.ts';
import { History, SAMPLE_EVERY_MS } from './history.ts';
import { type Commit, ingesterPage } from './page.ts';
import { PartitionCounter } from './partition-counter.ts';
import { readTable } from './readings.ts';

const COMMITS_KEPT = 100;

export interface IngesterParts {
  readonly telemetry: Telemetry;
  readonly env: Environment;
  readonly memoryLimitBytes: number;
  statuses(): readonly TableStatus[];
}

export class IngesterWatch implements Watched, IngestObserver {
  readonly sampleEveryMs: number = SAMPLE_EVERY_MS;
  private readonly commits: Recent<Commit> = new Recent(COMMITS_KEPT);
  private readonly history: History = new History();
  private readonly partitionCounter: PartitionCounter;
  private wasReady = false;

  constructor(private readonly parts: IngesterParts) {
    this.partitionCounter = new PartitionCounter(parts.env);
  }

  get isHealthy(): boolean {
    return this.parts.statuses().every(({ state }) => state !== 'stalled');
  }

  /** An outage does not undo it: a pod that is not ready may no longer be scraped, just when that matters. */
  get isReady(): boolean {
    this.wasReady ||= this.parts.statuses().some(({ hasMadeContact }) => hasMadeContact);
    return this.wasReady;
  }

  get tableStates(): TableState[] {
    return this.parts
      .statuses()
      .map(({ config, state, cause }) => ({ name: selectorOf(config), state, cause }));
  }

  sample(): void {
    this.history.sample(this.parts.env.clock.nowMs(), this.parts.statuses());
  }

  onBatch(pipeline: PipelineConfig, startMs: number): BatchWatcher {
    const { tracer } = this.parts.telemetry;
    const traced = tracer && traceBatch(tracer, pipeline, startMs);
    const traceId = traced?.traceId;
    const onEnd = (report: BatchReport): void => {
      traced?.onEnd(report);
      this.noteBatch(pipeline, report, traceId);
    };
    return { traceId, onEnd };
  }

  readMetrics(put: PutReading): void {
    put(INSTRUMENTS.memoryLimit, this.parts.memoryLimitBytes, {});
    for (const status of this.parts.statuses()) readTable(status, put);
  }

  status(): object {
    const pipelines = this.parts.statuses().map(({ config, cause, hasMadeContact, totals, ...rest }) => ({
      pipeline: selectorOf(config),
      table: config.table.location,
      ...rest,
      cause: cause && causeOf(cause),
      ...totals,
    }));
    const { memoryLimitBytes } = this.parts;
    return { memoryLimitBytes, pipelines, recentCommits: this.commits.items.toReversed() };
  }

  page(query: URLSearchParams): PageBody {
    const all = this.parts.statuses();
    const names = [...new Set(all.map(({ config }) => config.name))];
    const chosen = names.find((name) => name === query.get('pipeline'));
    const statuses = all.filter(({ config }) => config.name === (chosen ?? config.name));
    const shown = new Set(statuses.map(({ config }) => selectorOf(config)));
    const existing = statuses.filter(({ version }) => version !== undefined);
    return ingesterPage({
      nowMs: this.parts.env.clock.nowMs(),
      names,
      chosen,
      statuses,
      throughput: this.history.throughput(chosen),
      lag: this.history.lag(chosen),
      commits: this.commits.items.filter(({ pipeline }) => shown.has(pipeline)).reverse(),
      stats: this.partitionCounter.look(existing.map(({ config }) => config)),
    });
  }

  private noteBatch(config: PipelineConfig, report: BatchReport, traceId: string | undefined): void {
    const { metrics } = this.parts.telemetry;
    const { outcome, contents, stages, startMs, endMs } = report;
    const pipeline = config.name;
    for (const time of stages) {
      metrics.record(INSTRUMENTS.stageDuration, time.endMs - time.startMs, { pipeline, stage: time.stage });
    }
    if (outcome.kind !== 'committed' || contents === undefined) return;
    metrics.record(INSTRUMENTS.flushDuration, endMs - startMs, { pipeline, ...MESSAGING });
    const oldestMs = contents.heads.reduce(
      (least, { timestampMs }) => (timestampMs < 0 ? least : Math.min(least, timestampMs)),
      Infinity,
    );
    if (oldestMs < Infinity) metrics.record(INSTRUMENTS.freshness, endMs - oldestMs, { pipeline });
    this.commits.add({
      pipeline: selectorOf(config),
      atMs: endMs,
      version: outcome.version,
      rows: contents.counts.rows,
      deadLetters: contents.counts.deadLetters,
      files: contents.files,
      bytes: contents.outputBytes,
      durationMs: endMs - startMs,
      traceId,
    });
  }
}
