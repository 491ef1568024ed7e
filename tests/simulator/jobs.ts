/** The entry point of the bundle. It takes a job as JSON, and prints its report as JSON. */
import { runSeed, type SeedResult } from './run-seed.ts';
import { runScale, type ScaleOptions, type ScaleReport } from './scale.ts';

export type Job =
  | {
      readonly kind: 'seeds';
      readonly first: number;
      readonly last: number;
      readonly maxFailures: number;
      readonly step?: number;
    }
  | { readonly kind: 'trace'; readonly seeds: readonly number[] }
  | ({ readonly kind: 'scale' } & ScaleOptions);

export interface SeedsReport {
  seedsRun: number;
  readonly failures: SeedResult[];
  /** Summed over the seeds. */
  readonly counts: Record<string, number>;
  cpuSeconds: number;
}

export interface TracedSeed extends SeedResult {
  readonly trace: readonly string[];
}

export interface Reports {
  readonly seeds: SeedsReport;
  readonly trace: TracedSeed[];
  readonly scale: ScaleReport;
}

async function runSeeds({
  first,
  last,
  maxFailures,
  step = 1,
}: Job & { kind: 'seeds' }): Promise<SeedsReport> {
  const report: SeedsReport = { seedsRun: 0, failures: [], counts: {}, cpuSeconds: 0 };
  for (let seed = first; seed <= last && report.failures.length < maxFailures; seed += step) {
    const result = await runSeed(seed);
    report.seedsRun++;
    if (result.failure) report.failures.push(result);
    for (const [event, count] of Object.entries(result.counts)) {
      report.counts[event] = (report.counts[event] ?? 0) + count;
    }
  }
  const { user, system } = process.cpuUsage();
  report.cpuSeconds = (user + system) / 1e6;
  return report;
}

async function traceSeeds(seeds: readonly number[]): Promise<TracedSeed[]> {
  const traced: TracedSeed[] = [];
  for (const seed of seeds) {
    const trace: string[] = [];
    traced.push({ ...(await runSeed(seed, (line) => trace.push(line))), trace });
  }
  return traced;
}

function run(job: Job): Promise<Reports[Job['kind']]> {
  if (job.kind === 'seeds') return runSeeds(job);
  return job.kind === 'trace' ? traceSeeds(job.seeds) : runScale(job);
}

console.log(JSON.stringify(await run(JSON.parse(process.argv[2]!))));
