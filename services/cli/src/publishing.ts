/**
 * Publishing to Iceberg belongs to the process, not to a command: it follows every table that the process opens, and
 * the process waits for it before it exits. This file loads with every command, so it imports only types.
 */
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import type { Snapshot } from '@weir/delta';
import type { PublishingLag } from '@weir/mirror';
import type { Logger } from '@weir/runtime';
import type { IcebergTarget } from './iceberg-target.ts';

/** How long a process that was told to stop waits. The next one publishes what is left. */
const STOP_LIMIT_MS = 4000;

export interface PublishedTable {
  readonly pipeline: string | undefined;
  readonly lag: PublishingLag | undefined;
  follow(snapshot: Snapshot): void;
  finish(): Promise<void>;
}

class Publishing {
  /** Whether a version that is only read is published too. */
  catchesUp: boolean = false;
  /** By location. */
  readonly tables: Map<string, PublishedTable> = new Map();
  targetAt: (location: string) => IcebergTarget | undefined = () => undefined;

  /** Never rejects. */
  async finish(logger: Logger, stop: AbortSignal | undefined): Promise<void> {
    const finished = Promise.all([...this.tables.values()].map((table) => table.finish()));
    const stopped = !stop ? finished : stop.aborted ? Promise.resolve() : once(stop, 'abort');
    if (await Promise.race([finished, stopped.then(() => delay(STOP_LIMIT_MS))])) return;
    logger.warn('Stopped before the newest version was published to Iceberg', { code: 'iceberg_behind' });
  }
}

export const publishing: Publishing = new Publishing();
