/** The tables that a process is feeding, and how each has ended. */
import { selectorOf } from '@weir/config';
import { type Logger, WeirError } from '@weir/runtime';
import type { RunOptions } from './run-context.ts';
import { logStop, type Supervisor } from './supervisor.ts';

export class RunningTables {
  readonly supervisors: Set<Supervisor> = new Set();
  private firstStop: WeirError | undefined;
  private firstFailure: WeirError | undefined;

  constructor(
    private readonly options: RunOptions,
    /** Absent when there is one table, whose stop the caller reports. */
    private readonly logger: Logger | undefined,
  ) {}

  /** Once all have ended. A service that was asked to end has not failed just because some table stopped earlier. */
  get failure(): WeirError | undefined {
    return this.firstFailure ?? (this.options.signal.aborted ? undefined : this.firstStop);
  }

  /** Rejects only for a bug, which may have left shared state in doubt and so ends the process. */
  async run(supervisor: Supervisor): Promise<void> {
    this.supervisors.add(supervisor);
    try {
      await supervisor.run();
    } catch (error) {
      this.noteStop(selectorOf(supervisor.config), error);
    }
  }

  noteStop(pipeline: string, error: unknown): void {
    if (!(error instanceof WeirError)) throw error;
    if (this.logger) logStop(this.logger, pipeline, error);
    this.firstStop ??= error;
    if (this.options.untilCaughtUp || this.options.signal.aborted) this.firstFailure ??= error;
  }
}
