/** Starts to publish a table once the config or the table itself asks for it. Until then, no Iceberg code is loaded. */

import { DeltaTable, type DeltaTableOptions, ICEBERG_MARKER, type Snapshot } from '@weir/delta';
import { DEAD_LETTER_FOLDER } from '@weir/ledger';
import type { Follower, PublishingLag } from '@weir/mirror';
import { messageOf } from '@weir/runtime';
import type { IcebergTarget } from './iceberg-target.ts';
import { type PublishedTable, publishing } from './publishing.ts';

/** Another process may switch publishing on while this one runs. */
const LOOK_EVERY_MS = 60_000;
/** The publisher has retries of its own, by the table's properties. */
const NO_RETRY = { retries: 0, minWaitMs: 0, maxWaitMs: 0 };

/** What to add to a table's options so that its versions are published. */
export function publishingOptions(
  options: DeltaTableOptions,
): Pick<DeltaTableOptions, 'iceberg' | 'onSnapshot'> {
  const { location } = options.store;
  if (location.endsWith(`/${DEAD_LETTER_FOLDER}`)) return {};
  const target = publishing.targetAt(location);
  const onSnapshot = (snapshot: Snapshot, after: 'load' | 'commit'): void => {
    if (after === 'load' && !publishing.catchesUp) return;
    if (!publishing.tables.has(location)) publishing.tables.set(location, new LazyFollower(options, target));
    publishing.tables.get(location)!.follow(snapshot);
  };
  return { iceberg: target?.iceberg, onSnapshot };
}

class LazyFollower implements PublishedTable {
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
