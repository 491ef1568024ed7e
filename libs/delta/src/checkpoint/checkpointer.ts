import { type Logger, messageOf } from '@weir/runtime';
import type { LogReader } from '../log/log-reader.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { checkpointInterval } from '../properties.ts';
import { writeCheckpoint } from './write-checkpoint.ts';

/**
 * Writes checkpoints in the background, one at a time. Whoever commits a multiple of the interval owes one,
 * so that many writers do not all start the same work. A new process owes any that is overdue.
 */
export class Checkpointer {
  private isOwed = true;
  private running: Promise<void> | undefined;

  constructor(
    private readonly reader: LogReader,
    private readonly logger: Logger,
  ) {}

  /** Never throws: the commit has landed. `newest` may be beyond the committed version. */
  afterCommit(version: number, newest: LogSnapshot): void {
    try {
      const interval = checkpointInterval(newest.metadata);
      const dueVersion = version - (version % interval);
      if (dueVersion === version) this.isOwed = true;
      if (!this.isOwed || this.running) return;
      this.isOwed = false;
      if (dueVersion <= (newest.segment.checkpoint?.version ?? 0)) return;
      this.running = this.write(newest).finally(() => {
        this.running = undefined;
      });
    } catch (error) {
      this.report(newest, error);
    }
  }

  async idle(): Promise<void> {
    while (this.running) await this.running;
  }

  private async write(snapshot: LogSnapshot): Promise<void> {
    try {
      await writeCheckpoint(this.reader, snapshot);
      this.logger.debug('Wrote a checkpoint', { version: snapshot.version });
    } catch (error) {
      this.isOwed = true;
      this.report(snapshot, error);
    }
  }

  private report({ version }: LogSnapshot, error: unknown): void {
    this.logger.warn('Could not write a checkpoint; the next commit tries again', {
      version,
      error: messageOf(error),
    });
  }
}
