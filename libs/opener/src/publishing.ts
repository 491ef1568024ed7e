/**
 * Publishes the Iceberg view of each table that one run opens, once the config or the table itself asks for it. Until
 * then no Iceberg code is loaded.
 */
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { type PipelineConfig, variantsOf } from '@weir/config';
import { DeltaTable, type DeltaTableOptions } from '@weir/delta';
import { DEAD_LETTER_FOLDER } from '@weir/ledger';
import type { Follower, PublishingLag } from '@weir/mirror';
import { type Logger, messageOf } from '@weir/runtime';
import { ICEBERG_MARKER, type Snapshot } from '@weir/table';
import { type IcebergTarget, icebergTargetAt } from './pipelines-at.ts';
import { Registering } from './registering.ts';

/** Another process may switch publishing on while this one runs. */
const LOOK_EVERY_MS = 60_000;
/** The publisher has retries of its own, by the table's properties. */
const NO_RETRY = { retries: 0, minWaitMs: 0, maxWaitMs: 0 };

/** How long a run that was told to stop waits. The next one publishes what is left. */
const STOP_LIMIT_MS = 4000;

export class Publishing {
  readonly registering: Registering;
  private readonly followers: Map<string, LazyFollower> = new Map();

  constructor(
    private readonly pipelines: readonly PipelineConfig[],
    /** Whether a version that is only read is published too. */
    private readonly catchesUp: boolean,
  ) {
    this.registering = new Registering(pipelines, catchesUp);
  }

  /** By location. */
  get tables(): ReadonlyMap<string, Pick<LazyFollower, 'pipeline' | 'lag'>> {
    return this.followers;
  }

  /** What to add to a table's options so that its versions are published. */
  optionsFor(options: DeltaTableOptions): Pick<DeltaTableOptions, 'iceberg' | 'onSnapshot'> {
    const { location } = options.store;
    if (location.endsWith(`/${DEAD_LETTER_FOLDER}`)) return {};
    const isAsked = this.pipelines.flatMap(variantsOf).some(({ iceberg }) => iceberg);
    const target = isAsked ? icebergTargetAt(this.pipelines, location) : undefined;
    const onSnapshot = (snapshot: Snapshot, after: 'load' | 'commit'): void => {
      if (after === 'load' && !this.catchesUp) return;
      if (!this.followers.has(location)) this.followers.set(location, new LazyFollower(options, target));
      this.followers.get(location)!.follow(snapshot);
    };
    return { iceberg: target?.iceberg, onSnapshot };
  }

  /** Waits until the newest versions are published. It never rejects. */
  async finish(logger: Logger, stop: AbortSignal): Promise<void> {
    const finished = Promise.all(
      [this.registering, ...this.followers.values()].map((table) => table.finish()),
    );
    const stopped = stop.aborted ? Promise.resolve() : once(stop, 'abort');
    const limit = stopped.then(() => delay(STOP_LIMIT_MS, undefined, { ref: false }));
    if (await Promise.race([finished, limit])) return;
    logger.warn('Stopped before the newest version was published to Iceberg or registered', {
      code: 'iceberg_behind',
    });
  }
}

class LazyFollower {
  private follower: Follower | undefined;
  private newest: Snapshot | undefined;
  private looking: Promise<void> | undefined;
  private lookedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly options: DeltaTableOptions,
    private readonly target: IcebergTarget | undefined,
  ) {}

  get pipeline(): string | undefined {
    return this.target?.pipeline;
  }

  get lag(): PublishingLag | undefined {
    return this.follower?.lag;
  }

  follow(snapshot: Snapshot): void {
    this.follower?.follow(snapshot);
    if (snapshot.version >= (this.newest?.version ?? 0)) this.newest = snapshot;
    if (this.follower || this.options.clock.nowMs() - this.lookedAtMs < LOOK_EVERY_MS) return;
    this.looking ??= this.look().finally(() => {
      this.looking = undefined;
    });
  }

  async finish(): Promise<void> {
    await this.looking;
    await this.follower?.finish();
  }

  private async look(): Promise<void> {
    const { store, logStore, clock, random } = this.options;
    const logger = this.options.logger.child({ table: store.location });
    try {
      if (this.target || (await store.head(ICEBERG_MARKER))) {
        const { Follower } = await import('@weir/mirror');
        const outside = { clock, random, logger };
        const table = new DeltaTable({
          ...outside,
          store,
          logStore,
          retry: NO_RETRY,
          iceberg: this.target?.iceberg,
        });
        this.follower = new Follower(table, outside);
        this.follower.follow(this.newest!);
      }
      this.lookedAtMs = clock.nowMs();
    } catch (error) {
      logger.warn(`Cannot tell whether to publish to Iceberg: ${messageOf(error)}`, {
        code: 'iceberg_behind',
      });
    }
  }
}
