import { avroClickstream, clickstream, partitioned, shuffled } from './clickstream.ts';
import { nested } from './nested.ts';
import type { Workload } from './workload.ts';

export const WORKLOADS: readonly Workload[] = [clickstream, shuffled, nested, partitioned, avroClickstream];
