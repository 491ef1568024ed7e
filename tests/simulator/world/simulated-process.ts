/**
 * One operating-system process. Every timer and reply reaches its code through `deliver`, so holding those
 * back freezes it and dropping them kills it. Requests that it has sent still land.
 */

import type { PipelineConfig } from '@weir/config';
import { encodeBatch } from '@weir/rows';
import { type Clock, type LogFields, type Logger, silentLogger } from '@weir/runtime';
import type { IngestEnvironment } from '../../../services/ingester/src/run-context.ts';
import { connectKafka, type Membership } from './process-kafka.ts';
import { openWatched } from './watched-table.ts';
import type { World } from './world.ts';

export const SESSION_TIMEOUT_MS = 3000;

export class SimulatedProcess {
  readonly env: IngestEnvironment;
  readonly memberships: Membership[] = [];
  isAlive = true;
  commitCalls = 0;
  /** Runs after an exit or a crash. */
  onEnd: () => void = () => {};
  private readonly stopping: AbortController = new AbortController();
  private frozenUntilMs = 0;

  constructor(
    readonly world: World,
    readonly name: string,
    readonly config: PipelineConfig,
  ) {
    const { dice, scheduler, maxSkewMs } = world;
    const clock: Clock = scheduler.clock(dice.between(-maxSkewMs, maxSkewMs), (wake) => this.deliver(wake));
    const random = dice.fork();
    this.env = {
      clock,
      random,
      logger: world.isTracing ? this.tracingLogger() : silentLogger,
      openTable: (location, access) => openWatched(this, location, access),
      connectKafka: () => connectKafka(this),
      workers: {
        count: dice.between(1, 2),
        encodeBatch: async (task) => {
          await clock.sleep(dice.between(1, 100));
          return encodeBatch(task);
        },
      },
    };
  }

  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  trace(event: string): void {
    this.world.trace(this.name, event);
  }

  after(delayMs: number, action: () => void): void {
    this.world.scheduler.after(delayMs, () => this.deliver(action));
  }

  /** `serve` runs at the far end, at some point of a latency from within these bounds. */
  roundTrip<T>([leastMs, mostMs]: readonly [number, number], serve: () => Promise<T>): Promise<T> {
    const { dice, scheduler } = this.world;
    const latencyMs = dice.between(leastMs, mostMs);
    const outwardMs = dice.between(1, latencyMs - 1);
    return new Promise((resolve, reject) => {
      const arrive = (): void => {
        serve().then(
          (reply) => this.after(latencyMs - outwardMs, () => resolve(reply)),
          (error) => this.after(latencyMs - outwardMs, () => reject(error)),
        );
      };
      this.deliver(() => scheduler.after(outwardMs, arrive));
    });
  }

  /** SIGTERM. */
  terminate(): void {
    this.trace('is asked to stop');
    this.after(0, () => this.stopping.abort('SIGTERM'));
  }

  crash(): void {
    this.world.count('crash');
    this.end('crashes');
  }

  freeze(durationMs: number): void {
    this.world.count('freeze');
    this.trace(`freezes for ${durationMs} ms`);
    this.frozenUntilMs = Math.max(this.frozenUntilMs, this.world.scheduler.elapsedMs + durationMs);
    if (durationMs > SESSION_TIMEOUT_MS) this.missHeartbeats();
  }

  end(how: string): void {
    if (!this.isAlive) return;
    this.isAlive = false;
    this.trace(how);
    this.world.processes.delete(this);
    this.missHeartbeats();
    this.onEnd();
  }

  private missHeartbeats(): void {
    for (const membership of this.memberships) {
      this.world.scheduler.after(SESSION_TIMEOUT_MS, () => membership.evict(0));
    }
  }

  private deliver(action: () => void): void {
    if (!this.isAlive) return;
    const frozenForMs = this.frozenUntilMs - this.world.scheduler.elapsedMs;
    if (frozenForMs > 0) this.after(frozenForMs, action);
    else action();
  }

  private tracingLogger(): Logger {
    const log = (message: string, fields: LogFields = {}): void =>
      this.trace([`logs "${message}"`, ...Object.entries(fields).map((pair) => pair.join('='))].join(' '));
    const logger: Logger = { debug: log, info: log, warn: log, error: log, child: () => logger };
    return logger;
  }
}
