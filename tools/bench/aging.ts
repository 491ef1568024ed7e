/** Compares what a step costs in an old table with what it costs in a young one. */
import type { ObjectStore } from '@weir/store';
import type { Bench } from './bench.ts';
import { compare, formatNumber, interleave, type Metric } from './comparison.ts';

const YOUNG_COMMITS = 20;
const OLD_COMMITS = 2000;
/** Fewer records than this shorten the old table's life in proportion. */
const FULL_SIZE_RECORDS = 1_000_000;
/** A sample is the mean of this many commits, so that it has its share of manifest merges. */
const WINDOW = 16;

interface Cost {
  wallMs: number;
  cpuMs: number;
  requests: number;
  bytes: number;
}

const METRICS: readonly Metric<Cost>[] = [
  { label: 'Milliseconds', decimals: 1, of: ({ wallMs }) => wallMs / WINDOW },
  { label: 'CPU milliseconds', decimals: 1, of: ({ cpuMs }) => cpuMs / WINDOW },
  { label: 'Requests', decimals: 1, of: ({ requests }) => requests / WINDOW },
  { label: 'KiB read and written', decimals: 1, of: ({ bytes }) => bytes / 1024 / WINDOW },
];

export class Meter {
  cost: Cost = { wallMs: 0, cpuMs: 0, requests: 0, bytes: 0 };

  async time(work: () => Promise<unknown>): Promise<void> {
    const [startedMs, usage] = [performance.now(), process.cpuUsage()];
    await work();
    const { user, system } = process.cpuUsage(usage);
    this.cost.wallMs += performance.now() - startedMs;
    this.cost.cpuMs += (user + system) / 1000;
  }

  counting(store: ObjectStore): ObjectStore {
    const counted = (method: 'get' | 'head' | 'put' | 'create' | 'delete'): [string, unknown] => [
      method,
      async (...args: unknown[]): Promise<unknown> => {
        const result: unknown = await Reflect.apply(store[method], store, args);
        this.cost.requests++;
        for (const each of [result, args[1]]) if (each instanceof Uint8Array) this.cost.bytes += each.length;
        return result;
      },
    ];
    const list: ObjectStore['list'] = (...args) => {
      this.cost.requests++;
      return store.list(...args);
    };
    const methods = (['get', 'head', 'put', 'create', 'delete'] as const).map(counted);
    return Object.assign(Object.create(store), Object.fromEntries(methods), { list });
  }
}

/** Makes a new table, and gives what adds one commit to it. */
export type NewTable = (meter: Meter) => Promise<() => Promise<void>>;

export async function compareAges(bench: Bench, title: string, newTable: NewTable): Promise<void> {
  const commits = Math.max(
    2 * YOUNG_COMMITS,
    Math.round(OLD_COMMITS * Math.min(1, bench.records / FULL_SIZE_RECORDS)),
  );
  /** Half a window short of that age. Each call then gives the cost of the next window. */
  const aged = async (age: number): Promise<() => Promise<Cost>> => {
    const meter = new Meter();
    const commit = await newTable(meter);
    const grow = async (count: number): Promise<Cost> => {
      meter.cost = new Meter().cost;
      for (let done = 0; done < count; done++) await commit();
      return meter.cost;
    };
    await grow(age - WINDOW / 2);
    return () => grow(WINDOW);
  };
  console.error(`Making ${formatNumber(commits)} commits`);
  const ages = [
    { name: `Commit ${formatNumber(commits)}`, sample: await aged(commits) },
    { name: `Commit ${YOUNG_COMMITS}`, sample: async () => (await aged(YOUNG_COMMITS))() },
  ];
  const samples = await interleave(ages, bench.rounds, ({ sample }) => sample());
  console.log(`
${title}, on MinIO. A sample is the mean of ${WINDOW} commits around that age.
Rounds: ${bench.rounds}; medians, with ranges.

${compare(samples, METRICS)}`);
}
