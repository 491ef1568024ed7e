/** Runs the chores of one pass in turn, and keeps the report. A chore that fails does not hold up the next. */

import { selectorOf } from '@weir/config';
import { type Clock, WeirError } from '@weir/runtime';
import { isLockedError } from '@weir/table';
import type { Outcome } from './chores.ts';
import type { Chore, CompactorObserver, PassReport, Run } from './reports.ts';
import type { TableSettings } from './table-settings.ts';

const NO_COUNTS = { filesRemoved: 0, filesAdded: 0, bytesRemoved: 0, bytesAdded: 0 };

export class Pass {
  readonly report: PassReport;

  constructor(
    { location, pipelines }: TableSettings,
    private readonly clock: Clock,
    private readonly observer: CompactorObserver | undefined,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.report = {
      location,
      pipelines: pipelines.map(selectorOf),
      skipped: undefined,
      before: undefined,
      after: undefined,
      runs: [],
      warnings: [],
      errors: [],
      stop: undefined,
    };
  }

  get isOver(): boolean {
    return (
      this.report.skipped !== undefined || this.report.stop !== undefined || this.signal?.aborted === true
    );
  }

  /** Undefined if the pass was over already. */
  async run(target: Run['target'], chore: Chore, work: () => Promise<Outcome>): Promise<Run | undefined> {
    if (this.isOver) return undefined;
    const startedAtMs = this.clock.nowMs();
    const earlierErrors = this.report.errors.length;
    const outcome = await this.attempt(work);
    this.report.errors.push(...(outcome?.errors ?? []));
    const counts = { ...NO_COUNTS, ...outcome, errors: this.report.errors.slice(earlierErrors) };
    const progress = counts.filesRemoved + counts.filesAdded > 0 ? 'done' : 'nothing-to-do';
    const result = counts.errors.length > 0 ? 'failed' : outcome ? progress : 'skipped';
    const run: Run = {
      target,
      chore,
      result,
      startedAtMs,
      durationMs: this.clock.nowMs() - startedAtMs,
      ...counts,
    };
    this.report.runs.push(run);
    this.observer?.onRun?.(this.report.location, run);
    return run;
  }

  /** Undefined if the work failed, and then the report says why. A bug is thrown. */
  async attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (this.isOver) return undefined;
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      if (isLockedError(error)) this.report.skipped = error.message;
      else this.note(error);
      return undefined;
    }
  }

  private note(error: WeirError): void {
    if (error.kind === 'transient' && this.signal?.aborted) return;
    this.report.errors.push(error);
    if (error.kind === 'stop' || error.kind === 'usage') this.report.stop = error;
  }
}
