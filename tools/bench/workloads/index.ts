import { avroClickstream, clickstream, inferred, mixed, partitioned, shuffled } from './clickstream.ts';
import { nested } from './nested.ts';
import { posts } from './posts.ts';
import { sparse } from './sparse.ts';
import type { Workload } from './workload.ts';

export const WORKLOADS: readonly Workload[] = [
  clickstream,
  inferred,
  mixed,
  posts,
  shuffled,
  nested,
  sparse,
  partitioned,
  avroClickstream,
];
