/** Joins the fetches of many readers into one request for each broker. */
import type { Clock } from '@weir/runtime';
import type { FetchLimits, FetchPosition, KafkaCluster, RawFetch } from '../cluster.ts';

/** Lets a reader that was just answered ask again in time for the next request. */
const GATHER_MS = 5;
/** An idle reader is left waiting over several requests, so that a busy topic does not wake all the others. */
const MAX_PARKED_MS = 5000;
/** While some reader has a backlog, one that comes back from a pause must not wait out a long poll. */
const BACKLOG_BYTES = 512 * 1024;
const BACKLOG_LASTS_MS = 5000;
const BACKLOG_MAX_WAIT_MS = 50;

interface Waiter {
  readonly positions: readonly FetchPosition[];
  readonly limits: FetchLimits;
  readonly signal: AbortSignal;
  readonly sinceMs: number;
  readonly resolve: (results: RawFetch[]) => void;
  readonly reject: (error: unknown) => void;
}

export class SharedFetch {
  /** For each leader that is being served; oldest first, which takes turns fairly. */
  private readonly waiting: Map<number, Set<Waiter>> = new Map();
  private lastBacklogMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly cluster: KafkaCluster,
    private readonly clock: Clock,
  ) {}

  /** `signal` says that the reader has gone. */
  fetch(positions: readonly FetchPosition[], limits: FetchLimits, signal: AbortSignal): Promise<RawFetch[]> {
    const leader = this.cluster.leaderOf(positions[0]!);
    // It will only look the leader up, or say that there is none.
    if (leader === undefined) return this.cluster.fetch(positions, { ...limits, maxWaitMs: 0 });
    return new Promise((resolve, reject) => {
      const waiter = { positions, limits, signal, sinceMs: this.clock.nowMs(), resolve, reject };
      const waiters = this.waiting.get(leader);
      if (waiters !== undefined) waiters.add(waiter);
      else void this.serve(leader, new Set([waiter]));
    });
  }

  private async serve(leader: number, waiters: Set<Waiter>): Promise<void> {
    this.waiting.set(leader, waiters);
    while (waiters.size > 0) {
      await this.clock.sleep(GATHER_MS);
      for (const waiter of waiters) {
        if (!waiter.signal.aborted && this.cluster.leaderOf(waiter.positions[0]!) === leader) continue;
        waiters.delete(waiter);
        waiter.resolve([]);
      }
      if (waiters.size > 0) await this.fetchFor([...waiters], waiters);
    }
    this.waiting.delete(leader);
  }

  private async fetchFor(asking: readonly Waiter[], waiters: Set<Waiter>): Promise<void> {
    try {
      const results = await this.cluster.fetch(
        asking.flatMap((waiter) => waiter.positions),
        this.limitsFor(asking),
      );
      const nowMs = this.clock.nowMs();
      if (results.reduce((sum, result) => sum + sizeOf(result), 0) >= BACKLOG_BYTES)
        this.lastBacklogMs = nowMs;
      const byPosition = new Map(results.map((result) => [result.position, result]));
      for (const waiter of asking) {
        const own = waiter.positions.flatMap((position) => byPosition.get(position) ?? []);
        const hasNews = own.some((result) => result.kind !== 'records' || sizeOf(result) > 0);
        if (!hasNews && nowMs - waiter.sinceMs < MAX_PARKED_MS) continue;
        waiters.delete(waiter);
        waiter.resolve(own);
      }
    } catch (error) {
      for (const waiter of asking) {
        waiters.delete(waiter);
        waiter.reject(error);
      }
    }
  }

  private limitsFor([first]: readonly Waiter[]): FetchLimits {
    const hasBacklog = this.clock.nowMs() - this.lastBacklogMs < BACKLOG_LASTS_MS;
    return hasBacklog ? { ...first!.limits, maxWaitMs: BACKLOG_MAX_WAIT_MS } : first!.limits;
  }
}

function sizeOf(result: RawFetch): number {
  return result.kind === 'records' ? result.batches.length : 0;
}
