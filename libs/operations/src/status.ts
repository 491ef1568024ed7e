/** Where a pipeline stands, from its table and, if Kafka answers, how far behind that is. */

import type { CatalogStatus, TableEntry } from '@weir/catalogs';
import type { SourceConfig } from '@weir/config';
import { type KafkaCluster, partitionName, type TopicPartition } from '@weir/kafka';
import {
  completeThroughMs,
  isRetired,
  type Ledger,
  nextOffsetOf,
  pendingOutbox,
  registeredPartitions,
  timeOf,
} from '@weir/ledger';
import { type RescuedColumn, rescuedColumns } from '@weir/maintenance';
import { readMergeState } from '@weir/merge';
import type { IcebergStatus } from '@weir/mirror';
import { isoTime, isTransient, systemClock, systemRandom } from '@weir/runtime';
import { loadPair, type TablePair } from '@weir/sink';
import { ICEBERG_MARKER, liveRowsOf, type Snapshot, type Table } from '@weir/table';
import { lookAtKafka, type PartitionView } from './kafka-view.ts';
import { type AddedColumn, addedColumns } from './verify/added-columns.ts';

export interface StatusRequest {
  readonly pipeline: string;
  readonly source: SourceConfig | undefined;
  readonly tables: TablePair;
  readonly cluster: KafkaCluster | undefined;
  readonly entry?: TableEntry | undefined;
}

/** Null stands for what is not known, so that JSON keeps every key. */
export interface PartitionStatus extends TopicPartition {
  /** The next offset that the table needs. */
  readonly nextOffset: bigint | null;
  readonly highWatermark: bigint | null;
  readonly lag: bigint | null;
  readonly completeThrough: string | null;
  readonly retired: boolean;
}

export interface PipelineStatus {
  readonly pipeline: string;
  readonly location: string;
  readonly version: number | null;
  readonly files: number;
  readonly bytes: number;
  readonly rows: number | null;
  readonly deadLetters: number | null;
  readonly rescued: readonly RescuedColumn[];
  readonly addedColumns: readonly AddedColumn[];
  /** Changes that were older than their key's delete or a truncate, and so brought no row back. */
  readonly suppressedByDeletes: number;
  readonly lag: bigint | null;
  readonly completeThrough: string | null;
  /** Absent for a table that is not published to Iceberg. */
  readonly iceberg?: IcebergStatus;
  /** Absent unless it is a Delta table with a catalog. */
  readonly catalog?: CatalogStatus;
  readonly partitions: readonly PartitionStatus[];
  readonly warnings: readonly string[];
}

interface KafkaSide {
  readonly partitions: ReadonlyMap<string, PartitionView>;
  readonly warnings: readonly string[];
}

export async function pipelineStatus(request: StatusRequest): Promise<PipelineStatus> {
  const { pipeline, tables } = request;
  const { store } = tables.main;
  const { main: snapshot, deadLetters, mismatch } = await loadPair(tables);
  const txns: Ledger = snapshot?.txns ?? new Map();
  const kafka = await kafkaSide(request, txns);
  const known = new Map<string, TopicPartition>(
    registeredPartitions(txns, pipeline).map((at) => [partitionName(at), at]),
  );
  const partitions = [...new Map([...known, ...kafka.partitions]).values()].map((at) =>
    partitionStatus(at, txns, pipeline, kafka),
  );
  const lags = partitions.flatMap(({ lag }) => lag ?? []);
  const unpublished = pendingOutbox(txns, deadLetters?.txns).length;
  const iceberg = snapshot && (await lookAtIceberg(tables.main, snapshot));
  const catalog = await request.entry?.status(snapshot);
  return {
    pipeline,
    location: store.location,
    version: snapshot?.version ?? null,
    ...(await sizeOf(snapshot)),
    deadLetters: (await sizeOf(deadLetters)).rows,
    suppressedByDeletes: snapshot
      ? (await readMergeState({ store, retry: (request) => request() }, snapshot)).suppressed
      : 0,
    rescued: snapshot ? rescuedColumns(snapshot, store.location) : [],
    addedColumns: snapshot ? await addedColumns(store, snapshot) : [],
    lag: lags.length === 0 ? null : lags.reduce((sum, lag) => sum + lag),
    completeThrough: isoTime(completeThroughMs(txns, pipeline)),
    ...(iceberg && { iceberg }),
    ...(catalog && { catalog }),
    partitions,
    warnings: [
      ...kafka.warnings,
      ...[iceberg?.problem, catalog?.problem].flatMap((problem) =>
        problem ? [problem.message, problem.hint ?? []].flat().join('. ') : [],
      ),
      ...(mismatch === undefined ? [] : [`The count of dead letters may be wrong: ${mismatch}`]),
      ...(unpublished > 0 ? [`${unpublished} batch(es) of dead letters are not yet in their table`] : []),
    ],
  };
}

function partitionStatus(
  { topic, partition }: TopicPartition,
  txns: Ledger,
  pipeline: string,
  kafka: KafkaSide,
): PartitionStatus {
  const at = { topic, partition };
  const nextOffset = nextOffsetOf(txns, pipeline, at);
  const inKafka = kafka.partitions.get(partitionName(at));
  const behind = inKafka && inKafka.highWatermark - (nextOffset ?? inKafka.logStart);
  return {
    ...at,
    nextOffset: nextOffset ?? null,
    highWatermark: inKafka?.highWatermark ?? null,
    lag: behind === undefined || behind < 0n ? null : behind,
    completeThrough: isoTime(timeOf(txns, pipeline, at)),
    retired: isRetired(txns, pipeline, topic),
  };
}

/** The table's side of the status is worth showing even while Kafka is down. */
async function kafkaSide({ pipeline, source, cluster }: StatusRequest, txns: Ledger): Promise<KafkaSide> {
  if (cluster === undefined || source === undefined) return { partitions: new Map(), warnings: [] };
  try {
    const { names, missing, replaced, partitions } = await lookAtKafka(cluster, source, txns, pipeline);
    const warnings = names.flatMap((name) => {
      if (missing.includes(name)) return [`Topic ${name} does not exist`];
      return replaced.includes(name) ? [`Topic ${name} was deleted and created again`] : [];
    });
    for (const at of partitions) {
      const nextOffset = at.nextOffset ?? at.logStart;
      if (nextOffset < at.logStart)
        warnings.push(`Kafka no longer has ${partitionName(at)} offsets ${nextOffset}-${at.logStart - 1n}`);
      if (nextOffset > at.highWatermark) warnings.push(`The table is ahead of Kafka on ${partitionName(at)}`);
    }
    return { partitions: new Map(partitions.map((at) => [partitionName(at), at])), warnings };
  } catch (error) {
    if (!isTransient(error)) throw error;
    return { partitions: new Map(), warnings: [`The lag is not known. ${error.message}`] };
  }
}

async function lookAtIceberg(table: Table, snapshot: Snapshot): Promise<IcebergStatus | undefined> {
  if (!table.iceberg && !(await table.store.head(ICEBERG_MARKER))) return undefined;
  const { icebergStatus } = await import('@weir/mirror');
  return icebergStatus(table, snapshot, { clock: systemClock, random: systemRandom });
}

async function sizeOf(
  snapshot: Snapshot | undefined,
): Promise<Pick<PipelineStatus, 'files' | 'bytes' | 'rows'>> {
  let files = 0;
  let bytes = 0;
  let rows = 0;
  for await (const add of snapshot?.liveFiles() ?? []) {
    files++;
    bytes += add.size;
    rows += liveRowsOf(add) ?? Number.NaN;
  }
  return { files, bytes, rows: Number.isNaN(rows) ? null : rows };
}
