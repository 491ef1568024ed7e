import { join } from 'node:path';
import { LOOPBACK } from '../stack/index.ts';
import type { StandInRegistry } from '../stack/registry.ts';
import type { Peer } from './peers/peer.ts';
import type { Workload } from './workloads/workload.ts';

/** The servers and settings that every section and peer of a run shares. */
export interface Bench {
  readonly brokers: string;
  readonly s3Endpoint: string;
  readonly registry: StandInRegistry;
  readonly python: string;
  /** For files that last until the run ends. */
  readonly folder: string;
  readonly workloads: readonly Workload[];
  readonly peers: readonly Peer[];
  readonly records: number;
  readonly rounds: number;
  readonly jvmRounds?: number | undefined;
  readonly partitions: number;
  readonly kafkaCodec: string;
}

export interface Section {
  readonly name: string;
  /** Prints its results to standard output, and its progress to standard error. */
  run(bench: Bench): Promise<void>;
}

export function programPath(name: string): string {
  return join(import.meta.dirname, 'programs', name);
}

/** Points any S3 client, delta-rs included, at the run's MinIO. */
export function s3Environment(bench: Bench): NodeJS.ProcessEnv {
  return { AWS_ENDPOINT_URL: bench.s3Endpoint, AWS_ALLOW_HTTP: 'true', SPARK_LOCAL_IP: LOOPBACK };
}
