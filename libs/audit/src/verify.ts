/** Audits a table and its dead letters against Kafka, offset by offset. */
import type { Snapshot } from '@weir/delta';
import { type KafkaCluster, loadCodecs, readSpan } from '@weir/kafka';
import { isTopicReplaced, type RegisteredPartition, registeredPartitions } from '@weir/ledger';
import type { Exemption, Fault, Finding } from './findings.ts';
import { type AbsenceRules, PartitionAudit } from './partition-audit.ts';
import { POSITION_COLUMNS, readPlacements } from './placed-offsets.ts';
import { loadPair, type PipelineTables } from './table-pair.ts';

export interface VerifyRequest {
  readonly pipeline: string;
  readonly tables: PipelineTables;
  readonly cluster: KafkaCluster;
  readonly rulesFor: (snapshot: Snapshot) => AbsenceRules;
  /** Wraps each request to Kafka. */
  readonly retry: <T>(request: () => Promise<T>) => Promise<T>;
}

export type Verdict = { readonly pipeline: string; readonly location: string } & (
  | Audited
  | { readonly result: 'unverifiable'; readonly reason: string }
);

interface Audited {
  readonly version: number;
  /** `unchecked`: the table covers offsets, and none of them could be compared with Kafka. */
  readonly result: 'ok' | 'faults' | 'unchecked';
  /** Committed records that Kafka still has, up to the table's offsets. */
  readonly records: number;
  readonly rows: number;
  readonly deadLetters: number;
  readonly tombstones: number;
  readonly filtered: number;
  readonly faults: readonly Finding<Fault>[];
  readonly notChecked: readonly Finding<Exemption>[];
}

export async function verifyPipeline(request: VerifyRequest): Promise<Verdict> {
  const { pipeline, tables } = request;
  const { location } = tables.main.store;
  const { main: snapshot, deadLetters, mismatch } = await loadPair(tables);
  if (snapshot === undefined)
    return { pipeline, location, result: 'unverifiable', reason: `there is no table at ${location}` };
  const reason = mismatch ?? whyUnverifiable(snapshot, pipeline);
  if (reason !== undefined) return { pipeline, location, result: 'unverifiable', reason };
  await loadCodecs();
  const placements = await readPlacements(tables, snapshot, deadLetters, pipeline);
  const rules = request.rulesFor(snapshot);

  const audits: PartitionAudit[] = [];
  for (const partition of registeredPartitions(snapshot.txns, pipeline)) {
    const audit = new PartitionAudit(partition, snapshot.txns, placements.of(partition), rules);
    await auditAgainstKafka(audit, partition, snapshot, request);
    audits.push(audit);
  }

  const total = (count: (audit: PartitionAudit) => number): number =>
    audits.reduce((sum, audit) => sum + count(audit), 0);
  const records = total((audit) => audit.records);
  const faults = audits.flatMap((audit) => audit.faults.list);
  const notChecked = audits.flatMap((audit) => audit.exemptions.list);
  const isUnchecked = records === 0 && notChecked.length > 0;
  return {
    pipeline,
    location,
    version: snapshot.version,
    result: faults.length > 0 ? 'faults' : isUnchecked ? 'unchecked' : 'ok',
    records,
    rows: placements.rows,
    deadLetters: placements.deadLetters,
    tombstones: total((audit) => audit.tombstones),
    filtered: total((audit) => audit.filtered),
    faults,
    notChecked,
  };
}

async function auditAgainstKafka(
  audit: PartitionAudit,
  at: RegisteredPartition,
  snapshot: Snapshot,
  { cluster, retry }: VerifyRequest,
): Promise<void> {
  const [topic] = await retry(() => cluster.describeTopics([at.topic]));
  if (
    topic === undefined ||
    at.partition >= topic.partitionCount ||
    isTopicReplaced(snapshot.txns, at.pipeline, topic)
  ) {
    return audit.finish('topic-gone');
  }
  const [logEnd] = await retry(() => cluster.listOffsets([at], 'high-watermark'));
  if (logEnd! < at.nextOffset) return audit.finish('topic-gone');
  const from = { topic: at.topic, partition: at.partition, topicId: topic.id, offset: audit.startOffset };
  for await (const slice of readSpan(cluster, from, at.nextOffset, retry)) await audit.check(slice);
  audit.finish('expired');
}

function whyUnverifiable(snapshot: Snapshot, pipeline: string): string | undefined {
  if (registeredPartitions(snapshot.txns, pipeline).length === 0)
    return 'the table has no offsets for this pipeline';
  const names = new Set(snapshot.fields.map((field) => field.name.toLowerCase()));
  const lacking = POSITION_COLUMNS.filter((name) => !names.has(name));
  return lacking.length === 0 ? undefined : `the table has no column ${lacking.join(', ')}`;
}
