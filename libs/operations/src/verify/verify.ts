/** Audits a table and its dead letters against Kafka, offset by offset. */

import {
  type KafkaCluster,
  loadCodecs,
  type OffsetSpan,
  partitionName,
  type RecordSlice,
  readSpan,
} from '@weir/kafka';
import {
  assertLogsContinue,
  correctionCount,
  DELETED_ROWS,
  expiriesOf,
  isTopicReplaced,
  type RegisteredPartition,
  registeredPartitions,
  shapedSpan,
} from '@weir/ledger';
import { type MergeRules, readMergeState } from '@weir/merge';
import { loadPair, type TablePair } from '@weir/sink';
import type { Retry, Snapshot } from '@weir/table';
import { ContentAudit, type ContentRules, type Mismatch } from './content-audit.ts';
import { readDeletions } from './deletions.ts';
import { type ExpiryProbe, expiryProbe } from './expired-rows.ts';
import type { Exemption, Fault, Finding, RepeatedKeys } from './findings.ts';
import { type Disorder, KeyAudit, type KeyCoverage } from './key-audit.ts';
import { OffsetSet } from './offset-set.ts';
import { type AbsenceRules, PartitionAudit } from './partition-audit.ts';
import { POSITION_COLUMNS, readPlacements } from './placed-offsets.ts';
import { settleAbsences } from './settle-absences.ts';
import { findRepeatedKeys, readStoredRows, type StoredRows } from './stored-keys.ts';

export interface VerifyRequest {
  readonly pipeline: string;
  readonly tables: TablePair;
  readonly cluster: KafkaCluster;
  readonly rulesFor: (snapshot: Snapshot) => AbsenceRules;
  /** Without it, only where each record is gets checked. */
  readonly contentsFor?: ((snapshot: Snapshot) => Contents) | undefined;
  /** Takes another engine's deletes and overwrites as meant, like Weir's own. */
  readonly trustsOtherEngines?: boolean | undefined;
  /** Beyond this many keys, a sample of them is compared with Kafka. */
  readonly maxKeys?: number | undefined;
  /** Wraps each request to Kafka. */
  readonly retry: Retry;
}

export interface Contents {
  /** Undefined if the config cannot make rows for the table as it is. `hash` is as the ledger notes it. */
  readonly rows: (ContentRules & { readonly hash: bigint; readonly isTransformed?: boolean }) | undefined;
  readonly deadLetters: (snapshot: Snapshot) => ContentRules;
}

/** One table's contents, and who judges what differs in them. */
interface Comparison {
  readonly content: ContentAudit;
  judge(audit: PartitionAudit, mismatch: Mismatch): void;
}

type SpanReader = (span: OffsetSpan) => AsyncIterable<RecordSlice>;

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
  /** Only for a keyed table. `superseded` and `deletes` count the records that leave no row of their own. */
  readonly keys?: KeyCoverage & { readonly superseded: number; readonly deletes: number };
  readonly faults: readonly (Finding<Fault> | RepeatedKeys)[];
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

  const keyed = rules.keyed && (await readKeys(request, snapshot, rules.keyed.rules, placements.offered));

  const contents = request.contentsFor?.(snapshot);
  const comparisons = contents ? await readContents(request, contents, snapshot, deadLetters) : [];

  const audits: PartitionAudit[] = [];
  const readable = new Map<string, { audit: PartitionAudit; read: SpanReader }>();
  for (const partition of registeredPartitions(snapshot.txns, pipeline)) {
    const audit = new PartitionAudit(partition, snapshot.txns, placements.of(partition), rules, keyed?.audit);
    audits.push(audit);
    const read = await openPartition(partition, audit.startOffset, snapshot, request);
    if (read) {
      readable.set(partitionName(partition), { audit, read });
      for (const span of audit.spansToRead()) {
        for await (const slice of read(span)) {
          await audit.check(slice);
          for (const { content } of comparisons) await content.addRecords(slice);
        }
      }
    }
    audit.finish(read ? 'expired' : 'topic-gone');
  }

  const disorder = disorderOf(audits, snapshot);
  const coverage = keyed && !rules.isTransformed && judgeKeys(keyed.audit, audits, disorder);
  const expired = expiryProbe(snapshot.txns, contents?.rows);
  if (expired) for (const { audit, read } of readable.values()) await excuseExpired(audit, read, expired);
  if (rules.isTransformed)
    for (const { exemptions, startOffset, at } of audits)
      exemptions.add('transformed', startOffset, at.nextOffset - 1n);
  if (audits.some(({ absent }) => absent.span !== undefined)) {
    const { trustsOtherEngines = false } = request;
    const hasUnseenRecords = audits.some(({ exemptions }) => exemptions.list.length > 0);
    const rows = await readDeletions(tables.main, snapshot, trustsOtherEngines);
    if (rules.isTransformed) for (const audit of audits) audit.excuseSkipped(rows.traced.of(audit.at).once);
    settleAbsences(audits, {
      rows,
      deadLetters: deadLetters && (await readDeletions(tables.deadLetters, deadLetters, trustsOtherEngines)),
      mayExpectOtherRows:
        keyed !== undefined &&
        (hasUnseenRecords || keyed.audit.hasKeysAcrossPartitions || rows.loadedRows > 0),
      keptOutRows: keyed && disorder.hasGaps ? keyed.audit.state.suppressed : 0,
    });
  }

  // After the absences are settled: a row that is in doubt says nothing of records that have none.
  for (const { content, judge } of comparisons) {
    await content.compare({
      read: (at, span) => readable.get(partitionName(at))!.read(span),
      report: (at, mismatch) => judge(readable.get(partitionName(at))!.audit, mismatch),
    });
  }
  if (contents && !contents.rows && !rules.isTransformed) {
    for (const { exemptions, startOffset, at } of audits)
      exemptions.add('other-config', startOffset, at.nextOffset - 1n);
  }

  const total = (count: (audit: PartitionAudit) => number): number =>
    audits.reduce((sum, audit) => sum + count(audit), 0);
  const records = total((audit) => audit.records);
  const faults = [
    ...audits.flatMap((audit) => audit.faults.list),
    ...(keyed?.repeated ? [keyed.repeated] : []),
  ];
  const notChecked = audits.flatMap((audit) => audit.exemptions.list);
  const deleted = notChecked.filter(({ kind }) =>
    ['deleted', 'presumed-deleted', 'row-expired'].includes(kind),
  );
  const deletedRecords = deleted.reduce((sum, { count }) => sum + Number(count), 0);
  const isUnchecked = records === deletedRecords && notChecked.length > 0;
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
    ...(coverage && {
      keys: {
        ...coverage,
        superseded: total((audit) => audit.superseded),
        deletes: total((audit) => audit.deletes),
      },
    }),
    faults,
    notChecked,
  };
}

async function readKeys(
  { tables, maxKeys, retry }: VerifyRequest,
  snapshot: Snapshot,
  rules: MergeRules,
  rowCount: number,
): Promise<{ audit: KeyAudit; repeated: RepeatedKeys | undefined }> {
  const stored: StoredRows = () => readStoredRows(tables.main.store, snapshot, rules);
  const repeated = await findRepeatedKeys(stored, rowCount);
  const state = await readMergeState({ store: tables.main.store, retry }, snapshot);
  const audit = new KeyAudit(rules, state, String(snapshot.version), maxKeys);
  for await (const rows of stored()) for (const row of rows) audit.addRow(row);
  return { audit, repeated };
}

function disorderOf(audits: readonly PartitionAudit[], { txns }: Snapshot): Disorder {
  const hasOtherPipelines = registeredPartitions(txns).length > audits.length;
  return {
    hasReplays: correctionCount(txns) > 0n,
    hasUnseenChanges: hasOtherPipelines || audits.some(({ isRepeating }) => isRepeating),
    hasGaps: audits.some(({ hasGaps }) => hasGaps),
    hasDeletedRows: (txns.get(DELETED_ROWS) ?? 0n) > 0n || expiriesOf(txns).length > 0,
  };
}

/** Only now is it known which records of a keyed table should have a row, so they are read once more. */
async function excuseExpired(audit: PartitionAudit, read: SpanReader, probe: ExpiryProbe): Promise<void> {
  const { absent, exemptions } = audit;
  const { span } = absent;
  if (!span) return;
  for (const { firstOffset, lastOffset } of audit.readSpans) {
    const from = firstOffset > span.firstOffset ? firstOffset : span.firstOffset;
    const to = lastOffset < span.lastOffset ? lastOffset : span.lastOffset;
    if (from > to) continue;
    for await (const slice of read({ firstOffset: from, lastOffset: to }))
      for (const offset of await probe(slice, absent))
        if (absent.delete(offset)) exemptions.add('row-expired', offset);
  }
}

function judgeKeys(keys: KeyAudit, audits: readonly PartitionAudit[], disorder: Disorder): KeyCoverage {
  const byName = new Map(audits.map((audit) => [partitionName(audit.at), audit]));
  const stale = new Map(audits.map((audit) => [audit, new OffsetSet()]));
  const coverage = keys.finish(disorder, ({ kind, partition, offset }) => {
    // A row of another pipeline is for that one's audit.
    const audit = byName.get(partition);
    if (audit) (kind === 'stale' ? stale.get(audit)! : audit.absent).add(offset);
  });
  for (const [audit, offsets] of stale) for (const offset of offsets) audit.faults.add('stale', offset);
  return coverage;
}

async function readContents(
  { tables, pipeline }: VerifyRequest,
  { rows, deadLetters }: Contents,
  snapshot: Snapshot,
  published: Snapshot | undefined,
): Promise<Comparison[]> {
  const comparisons: Comparison[] = [];
  if (rows && !rows.isTransformed) {
    const content = new ContentAudit(tables.main.store, rows);
    await content.addTable(snapshot);
    comparisons.push({
      content,
      judge: (audit, mismatch) =>
        audit.judgeRow(mismatch, shapedSpan(snapshot.txns, pipeline, audit.at, rows.hash)),
    });
  }
  if (published) {
    const content = new ContentAudit(tables.deadLetters.store, deadLetters(published));
    await content.addTable(published);
    comparisons.push({ content, judge: (audit, mismatch) => audit.judgeDeadLetter(mismatch) });
  }
  return comparisons;
}

/** Reads only offsets that the pipeline answers for. Undefined if Kafka no longer has the partition. */
async function openPartition(
  at: RegisteredPartition,
  startOffset: bigint,
  snapshot: Snapshot,
  { cluster, retry }: VerifyRequest,
): Promise<SpanReader | undefined> {
  const [topic] = await retry(() => cluster.describeTopics([at.topic]));
  if (
    topic === undefined ||
    at.partition >= topic.partitionCount ||
    isTopicReplaced(snapshot.txns, at.pipeline, topic)
  ) {
    return undefined;
  }
  await retry(() => assertLogsContinue(cluster, snapshot.txns, at.pipeline, [at]));
  const [logEnd] = await retry(() => cluster.listOffsets([at], 'high-watermark'));
  if (logEnd! < at.nextOffset) return undefined;
  return ({ firstOffset, lastOffset }) => {
    const offset = firstOffset > startOffset ? firstOffset : startOffset;
    const from = { topic: at.topic, partition: at.partition, topicId: topic.id, offset };
    return readSpan(cluster, from, lastOffset < at.nextOffset ? lastOffset + 1n : at.nextOffset, retry);
  };
}

function whyUnverifiable(snapshot: Snapshot, pipeline: string): string | undefined {
  if (registeredPartitions(snapshot.txns, pipeline).length === 0)
    return 'the table has no offsets for this pipeline';
  const names = new Set(snapshot.fields.map((field) => field.name.toLowerCase()));
  const lacking = POSITION_COLUMNS.filter((name) => !names.has(name));
  return lacking.length === 0 ? undefined : `the table has no column ${lacking.join(', ')}`;
}
