import { run } from '../stack/index.ts';
import { type Bench, programPath, s3Environment } from './bench.ts';

export type Command = readonly [program: string, ...args: string[]];

export interface Usage {
  readonly startedAtMs: number;
  readonly wallSeconds: number;
  /** User and system time of the whole process, from its start. The servers' time is not included. */
  readonly cpuSeconds: number;
  readonly peakRssBytes: number;
}

export async function measure(bench: Bench, command: Command): Promise<Usage> {
  const { stdout } = await run(bench.python, [programPath('measure.py'), ...command], {
    env: s3Environment(bench),
  });
  return JSON.parse(stdout);
}
