/**
 * A log takes only a few commits a second. A writer that loses races counts the commits between two of its own,
 * which is about the number of writers, and flushes as seldom as it takes for each of them to have a turn.
 */
import type { Random } from '@weir/runtime';

/** At S3's latency a log takes a commit every 200 ms at best. The slack keeps the races few. */
const TURN_MS = 350;
/** Past about 200 writers, retrying more serves freshness better than waiting longer. */
const MAX_STRETCHED_MS = 68_000;
const CROWDED_AT_LOST_RACES = 2;
const RECOVERY = 0.8;
const JITTER = 0.15;

export class FlushPace {
  private stretchedMs = 0;
  private jitter = 1;
  private lastVersion: number | undefined;

  constructor(
    private readonly configuredMs: number,
    private readonly random: Random,
  ) {}

  get intervalMs(): number {
    return Math.max(this.configuredMs, this.stretchedMs * this.jitter);
  }

  observeCommit({ version, lostRaces }: { readonly version: number; readonly lostRaces: number }): void {
    // Before a second commit, the races that were lost are all there is to go by.
    const writers = this.lastVersion === undefined ? 10 * lostRaces : version - this.lastVersion;
    this.lastVersion = version;
    const neededMs = Math.min(MAX_STRETCHED_MS, writers * TURN_MS);
    const wantedMs = lostRaces >= CROWDED_AT_LOST_RACES ? neededMs : Math.min(neededMs, this.stretchedMs);
    this.stretchedMs = Math.max(wantedMs, this.stretchedMs * RECOVERY);
    // Writers that collided should not come back together.
    this.jitter = 1 - JITTER * this.random.fraction();
  }
}
