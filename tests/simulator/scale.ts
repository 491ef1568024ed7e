/** Many writers on one table, with default settings, at S3's latency, and with no fault but each other. */
import { Fleet } from './fleet.ts';
import { nextOffsetAt } from './model/entries.ts';
import type { Rule } from './model/model.ts';
import type { ObservedCommit } from './model/table-model.ts';
import { BASE_CONFIG } from './pipeline-config.ts';
import { Dice } from './world/dice.ts';
import type { ProducedRecord } from './world/producer.ts';
import { World } from './world/world.ts';

const RECORD_EVERY_MS = 4000;
const START_UP_MS = 10_000;
const DRAIN_LIMIT_MS = 300_000;

export interface ScaleOptions {
  readonly seed: number;
  /** Each owns one partition. */
  readonly writers: number;
  /** Left out of the steady figures, while the writers find their pace. */
  readonly warmUpMs: number;
  readonly measuredMs: number;
}

/** From a record's arrival in Kafka to the commit that holds it. */
export interface Freshness {
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly maxMs: number;
}

export interface ScaleReport {
  readonly warmUp: Freshness;
  readonly steady: Freshness;
  /** In the measured time, of the writer that made the fewest. */
  readonly fewestCommits: number;
  readonly commitsPerSecond: number;
  readonly requestsPerSecond: Readonly<Record<string, number>>;
}

export async function runScale({ seed, writers, warmUpMs, measuredMs }: ScaleOptions): Promise<ScaleReport> {
  const dice = new Dice(seed);
  const world = new World({ dice, startMs: Date.UTC(2030, 0, 1), maxSkewMs: 0, storeLatencyMs: [50, 150] });
  const { producer, scheduler } = world;
  const fleet = new Fleet(world, BASE_CONFIG);
  const meter = new Meter(world);
  world.model.addRule(meter);
  producer.addPartitions(writers);
  for (let partition = 0; partition < writers; partition++) {
    const produce = (): void => {
      producer.send(partition, ['click']);
      scheduler.after(dice.between(1, 2 * RECORD_EVERY_MS), produce);
    };
    scheduler.after(dice.between(0, RECORD_EVERY_MS), produce);
    scheduler.after(dice.between(0, START_UP_MS), () => fleet.addIngester());
  }

  await world.run(warmUpMs);
  const early = new Set(producer.records.flat());
  const requestsBefore = { ...world.requestCounts };
  meter.commits.clear();
  await world.run(measuredMs);
  const measured = producer.records.flat().filter((record) => !early.has(record));
  const commits = [...fleet.ingesters].map(({ name }) => meter.commits.get(name) ?? 0);
  const perSecond = (count: number): number => Math.round((count / measuredMs) * 10_000) / 10;
  const requests = Object.entries(world.requestCounts).map(([verb, count]) => [
    verb,
    perSecond(count - requestsBefore[verb as keyof typeof requestsBefore]),
  ]);
  // The load goes on until the last measured record is in, or the slowest would be left out.
  for (let waitedMs = 0; measured.some((record) => !meter.delaysMs.has(record)); waitedMs += 1000) {
    if (waitedMs > DRAIN_LIMIT_MS) throw new Error(`A writer is starved for more than ${DRAIN_LIMIT_MS} ms`);
    await world.run(1000);
  }
  return {
    warmUp: meter.freshnessOf([...early]),
    steady: meter.freshnessOf(measured),
    fewestCommits: Math.min(...commits),
    commitsPerSecond: perSecond(commits.reduce((sum, count) => sum + count, 0)),
    requestsPerSecond: Object.fromEntries(requests),
  };
}

class Meter implements Rule {
  readonly delaysMs: Map<ProducedRecord, number> = new Map();
  /** By writer. */
  readonly commits: Map<string, number> = new Map();

  constructor(private readonly world: World) {}

  afterCommit({ writer, before, after }: ObservedCommit): void {
    this.commits.set(writer.name, (this.commits.get(writer.name) ?? 0) + 1);
    for (const [partition, records] of this.world.producer.records.entries()) {
      for (const record of records.slice(
        nextOffsetAt(before, partition) ?? 0,
        nextOffsetAt(after, partition),
      )) {
        this.delaysMs.set(record, this.world.scheduler.wallMs - record.producedMs);
      }
    }
  }

  freshnessOf(records: readonly ProducedRecord[]): Freshness {
    const sorted = records.map((record) => this.delaysMs.get(record)!).sort((a, b) => a - b);
    const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1]!;
    return { p50Ms: at(0.5), p99Ms: at(0.99), maxMs: at(1) };
  }
}
