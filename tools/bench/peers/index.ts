import { connect } from './connect.ts';
import type { Peer } from './peer.ts';
import { python } from './python.ts';
import { spark } from './spark.ts';
import { weir } from './weir.ts';

/** Ratios compare the first with each of the others. */
export const PEERS: readonly Peer[] = [weir, python, spark, connect];
