/** Keeps one fetch in flight for each broker, without ever making its owner wait. */
import { type Clock, isTransient, WeirError } from '@weir/runtime';
import {
  type FetchLimits,
  type FetchPosition,
  type KafkaCluster,
  partitionName,
  type RawFetch,
} from './cluster.ts';
import { committedSlice } from './records/committed.ts';
import type { RecordSlice } from './records/slice.ts';

const PAUSE_AFTER_ERROR_MS = 500;
/** Damage in transit passes; damage on the broker's disk does not. */
const MAX_CORRUPT_FETCHES = 5;

/** `position` is what was asked for. The owner may have moved since, and must then ignore the result. */
export type FetchResult = { readonly position: FetchPosition } & (
  | {
      readonly kind: 'records';
      readonly slice: RecordSlice | undefined;
      readonly highWatermark: bigint;
      readonly lastStableOffset: bigint;
    }
  | { readonly kind: 'out-of-range' }
  | { readonly kind: 'error'; readonly error: unknown }
);

export class Fetcher {
  private readonly busyLeaders: Set<number | undefined> = new Set();
  /** In flight, waiting to be taken, or resting after an error. */
  private readonly busyPartitions: Set<string> = new Set();
  private readonly corruptFetches: Map<string, number> = new Map();
  private readonly closed: AbortController = new AbortController();
  private readonly turns: Map<number | undefined, number> = new Map();
  private results: FetchResult[] = [];

  constructor(
    private readonly cluster: KafkaCluster,
    private readonly clock: Clock,
    private readonly onProgress: () => void,
  ) {}

  /** Starts fetching those of the positions whose brokers are free. */
  request(positions: readonly FetchPosition[], limits: FetchLimits): void {
    const byLeader = new Map<number | undefined, FetchPosition[]>();
    for (const position of positions) {
      const leader = this.cluster.leaderOf(position);
      if (this.busyLeaders.has(leader) || this.busyPartitions.has(partitionName(position))) continue;
      const group = byLeader.get(leader);
      if (group === undefined) byLeader.set(leader, [position]);
      else group.push(position);
    }
    for (const [leader, group] of byLeader) {
      // A broker fills its response in request order, so each partition takes a turn at the front.
      const front = (this.turns.get(leader) ?? 0) % group.length;
      this.turns.set(leader, front + 1);
      void this.fetchFrom(leader, [...group.slice(front), ...group.slice(0, front)], limits);
    }
  }

  take(): FetchResult[] {
    const taken = this.results;
    this.results = [];
    for (const result of taken) {
      const name = partitionName(result.position);
      if (result.kind === 'records') this.busyPartitions.delete(name);
      else void this.rest(name);
    }
    return taken;
  }

  close(): void {
    this.closed.abort();
  }

  private async fetchFrom(
    leader: number | undefined,
    positions: FetchPosition[],
    limits: FetchLimits,
  ): Promise<void> {
    this.busyLeaders.add(leader);
    for (const position of positions) this.busyPartitions.add(partitionName(position));
    let results: FetchResult[];
    try {
      results = (await this.cluster.fetch(positions, limits)).map((raw) => this.resultOf(raw));
    } catch (error) {
      results = positions.map((position) => ({ kind: 'error', position, error }));
    }
    const answered = new Set(results.map((result) => result.position));
    for (const position of positions) {
      if (!answered.has(position)) this.busyPartitions.delete(partitionName(position));
    }
    this.busyLeaders.delete(leader);
    this.results = this.results.concat(results);
    this.onProgress();
  }

  private resultOf(raw: RawFetch): FetchResult {
    if (raw.kind !== 'records') return raw;
    const { position, highWatermark, lastStableOffset } = raw;
    const name = partitionName(position);
    try {
      const slice = committedSlice(raw);
      this.corruptFetches.delete(name);
      return { kind: 'records', position, slice, highWatermark, lastStableOffset };
    } catch (error) {
      const count = (this.corruptFetches.get(name) ?? 0) + 1;
      this.corruptFetches.set(name, count);
      if (!isTransient(error) || count < MAX_CORRUPT_FETCHES) return { kind: 'error', position, error };
      const hint = `Move the partition to a healthy replica. ${error.hint ?? 'Or give the records up with weir offsets reset.'}`;
      return { kind: 'error', position, error: new WeirError('stop', error.code, error.message, { hint }) };
    }
  }

  private async rest(name: string): Promise<void> {
    await this.clock.sleep(PAUSE_AFTER_ERROR_MS, this.closed.signal);
    this.busyPartitions.delete(name);
    this.onProgress();
  }
}
