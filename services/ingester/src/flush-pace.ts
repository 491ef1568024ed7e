/** A log takes only a few commits a second. Writers that keep losing races flush less often instead of retrying more. */
import type { Random } from '@weir/clock';

const MAX_STRETCH = 6;
const CROWDED_AT_LOST_RACES = 3;
const GROWTH = 1.5;
const RECOVERY = 0.9;

export class FlushPace {
  private stretch = 1;
  private jitter = 1;

  constructor(
    private readonly configuredMs: number,
    private readonly random: Random,
  ) {}

  get intervalMs(): number {
    return this.configuredMs * Math.max(1, this.stretch * this.jitter);
  }

  observeCommit(lostRaces: number): void {
    if (lostRaces >= CROWDED_AT_LOST_RACES) this.stretch = Math.min(MAX_STRETCH, this.stretch * GROWTH);
    else if (lostRaces === 0) this.stretch = Math.max(1, this.stretch * RECOVERY);
    // Writers that collided should not come back together.
    this.jitter = 1 - this.random.fraction() / 3;
  }
}
