/** Publishes in the background as a process learns of new Delta versions. No fault of it reaches the writer. */

import { backoffMs, type Logger, messageOf, Wakeup, WeirError } from '@weir/runtime';
import type { Snapshot, Table } from '@weir/table';
import type { IcebergOptions } from '../iceberg-table.ts';
import { Publisher } from './publisher.ts';

/** Versions that land within this of a publication share the next one. */
const REST_MS = 1000;
/** A failed attempt may leave files behind, so a fault that lasts is tried less and less often. */
const AFTER_FAULTS = { retries: Infinity, minWaitMs: 2000, maxWaitMs: 120_000 };

export interface PublishingLag {
  readonly versions: number;
  /** Since this process learned of the oldest version that is not published. */
  readonly waitedMs: number;
  readonly failures: number;
}

export class Follower {
  private readonly publisher: Publisher;
  private readonly wakeup: Wakeup;
  private newest: Snapshot | undefined;
  /** When the oldest version came that no running or finished publication covers. */
  private waitingSinceMs: number | undefined;
  private publishingSinceMs: number | undefined;
  private running: Promise<void> | undefined;
  private isFinishing = false;
  private failures = 0;
  private lastFault: string | undefined;

  constructor(
    table: Table,
    private readonly options: IcebergOptions & { readonly logger: Logger },
  ) {
    this.publisher = new Publisher(table, options);
    this.wakeup = new Wakeup(options.clock);
  }

  get lag(): PublishingLag {
    const sinceMs = this.publishingSinceMs ?? this.waitingSinceMs;
    const { failures } = this;
    if (sinceMs === undefined) return { versions: 0, waitedMs: 0, failures };
    const versions = Math.max(0, this.newest!.version - (this.publisher.publishedVersion ?? -1));
    return { versions, waitedMs: this.options.clock.nowMs() - sinceMs, failures };
  }

  /** Returns at once. */
  follow(snapshot: Snapshot): void {
    const { newest } = this;
    if (newest?.id === snapshot.id && newest.version >= snapshot.version) return;
    this.newest = snapshot;
    this.waitingSinceMs ??= this.options.clock.nowMs();
    this.running ??= this.run();
  }

  /** Resolves once the newest version is published, or an attempt at it has failed. */
  async finish(): Promise<void> {
    this.isFinishing = true;
    this.wakeup.notify();
    await this.running;
  }

  private async run(): Promise<void> {
    for (let faults = 0; this.waitingSinceMs !== undefined; ) {
      const target = this.newest!;
      const isPublished = await this.attempt(target);
      if (this.isFinishing && !isPublished && target === this.newest) break;
      faults = isPublished ? 0 : faults + 1;
      const restMs = isPublished ? REST_MS : backoffMs(AFTER_FAULTS, faults - 1, this.options.random);
      if (!this.isFinishing) await this.wakeup.wait(restMs);
    }
    this.running = undefined;
  }

  private async attempt(target: Snapshot): Promise<boolean> {
    const { logger } = this.options;
    this.publishingSinceMs = this.waitingSinceMs;
    this.waitingSinceMs = undefined;
    try {
      await this.publisher.publish(target);
      if (this.lastFault !== undefined) logger.info('Publishing to Iceberg works again');
      logger.debug('Published to Iceberg', { version: target.version });
      this.lastFault = undefined;
      return true;
    } catch (error) {
      const { code, hint } = error instanceof WeirError ? error : { code: 'bug', hint: undefined };
      // A fault that lasts is logged once, and again at exit.
      if (code !== this.lastFault || this.isFinishing)
        logger.warn(`Version ${target.version} is not published to Iceberg. ${messageOf(error)}`, {
          code,
          hint,
        });
      this.lastFault = code;
      this.failures++;
      this.waitingSinceMs = this.publishingSinceMs;
      return false;
    } finally {
      this.publishingSinceMs = undefined;
    }
  }
}
