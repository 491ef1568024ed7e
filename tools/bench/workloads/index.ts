import { clickstream } from './clickstream.ts';
import type { Workload } from './workload.ts';

export const WORKLOADS: readonly Workload[] = [clickstream];
