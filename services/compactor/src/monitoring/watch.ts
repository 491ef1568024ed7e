/** A running compactor, as metrics, traces, probes and a page. */
import { SpanStatusCode } from '@opentelemetry/api';
import type { TableSettings, TableStats } from '@weir/maintenance';
import {
  type PageBody,
  type Point,
  type PutReading,
  Recent,
  sum,
  type TableState,
  type Telemetry,
  type Watched,
} from '@weir/monitoring';
import { type Clock, INSTRUMENTS } from '@weir/runtime';
import type { CompactorObserver, PassReport, Run } from '../reports.ts';
import { compactorPage, type NotedRun } from './page.ts';
import { TableReadings } from './table-readings.ts';

const RUNS_KEPT = 100;
const SAMPLES_KEPT = 720;

export class CompactorWatch implements Watched, CompactorObserver {
  /** A compactor has no consumer to stall, and each of its requests has a deadline. */
  readonly isHealthy: boolean = true;
  readonly sampleEveryMs: number = 10_000;
  private readonly byLocation: Map<string, TableReadings> = new Map();
  private readonly runs: Recent<NotedRun> = new Recent(RUNS_KEPT);
  private readonly files: Recent<Point> = new Recent(SAMPLES_KEPT);
  private readonly smallFiles: Recent<Point> = new Recent(SAMPLES_KEPT);

  constructor(
    private readonly telemetry: Telemetry,
    private readonly clock: Clock,
  ) {}

  /** Once the store has answered, even if only to say that there is no table yet. */
  get isReady(): boolean {
    const { tables } = this;
    return tables.length === 0 || tables.some(({ census, lastSuccessMs }) => census ?? lastSuccessMs);
  }

  get tableStates(): TableState[] {
    return [...this.byLocation].map(([name, { state, cause }]) => ({ name, state, cause }));
  }

  /** For a reload: any other is no longer maintained. */
  keepOnly(locations: ReadonlySet<string>): void {
    for (const location of this.byLocation.keys())
      if (!locations.has(location)) this.byLocation.delete(location);
  }

  /** Must hear of a table before its first pass. */
  noteTables(found: readonly TableSettings[]): void {
    for (const settings of found.filter(({ location }) => !this.byLocation.has(location))) {
      this.byLocation.set(settings.location, new TableReadings(settings));
    }
  }

  onStats(location: string, census: TableStats): void {
    this.byLocation.get(location)!.noteStats(census);
  }

  onRun(location: string, run: Run): void {
    const kept = this.byLocation.get(location)!;
    const pipeline = kept.pipelines[0]!;
    const { errors, ...facts } = run;
    kept.noteRun(run);
    this.telemetry.metrics.record(INSTRUMENTS.maintenanceDuration, run.durationMs, {
      pipeline,
      chore: run.chore,
    });
    if (run.result !== 'done' && run.result !== 'failed') return;
    this.runs.add({ table: location, ...facts });
    this.trace(pipeline, location, run);
  }

  onPass(report: PassReport): void {
    this.byLocation.get(report.location)!.notePass(report, this.clock.nowMs());
  }

  readMetrics(put: PutReading): void {
    for (const table of this.tables) table.readMetrics(put);
  }

  status(): object {
    return { tables: this.tables, recentRuns: this.runs.items.toReversed() };
  }

  page(): PageBody {
    return compactorPage({
      nowMs: this.clock.nowMs(),
      tables: this.tables,
      runs: this.runs.items.toReversed(),
      files: this.files.items,
      smallFiles: this.smallFiles.items,
    });
  }

  private get tables(): TableReadings[] {
    return [...this.byLocation.values()];
  }

  sample(): void {
    const atMs = this.clock.nowMs();
    const stats = this.tables.flatMap(({ census }) => census ?? []);
    if (stats.length === 0) return;
    this.files.add({ atMs, value: sum(stats, ({ files }) => files) });
    this.smallFiles.add({ atMs, value: sum(stats, ({ smallFiles }) => smallFiles) });
  }

  private trace(pipeline: string, location: string, run: Run): void {
    const span = this.telemetry.tracer?.startSpan(run.chore, {
      startTime: new Date(run.startedAtMs),
      attributes: {
        'weir.pipeline': pipeline,
        'weir.table': location,
        'weir.target': run.target,
        'weir.files_removed': run.filesRemoved,
        'weir.files_added': run.filesAdded,
      },
    });
    const [error] = run.errors;
    if (error) span?.setAttribute('error.type', error.code).setStatus({ code: SpanStatusCode.ERROR });
    span?.end(new Date(run.startedAtMs + run.durationMs));
  }
}
