/** The one step that shapes replayed records and commits them, together with the end of their dead letters. */

import { valueAt } from '@weir/columns';
import {
  CORRECTION_SLOT,
  type CorrectionId,
  claimCorrection,
  correctionKey,
  emptyLedgerChange,
  type Ledger,
  type LedgerChange,
  noteFilter,
  noteOfRanges,
  noteReplayShaping,
  registeredPartitions,
  trackDeadLetterRun,
} from '@weir/ledger';
import { type EncodedFile, FileEncoder, readParquet, sourceOfBytes } from '@weir/parquet';
import {
  DEAD_LETTER_FIELDS,
  deadLetterFields,
  dropIdleEncoders,
  type EncodedRecords,
  encodeRecords,
  outOfTurn,
  shapingHash,
  skipRuleOf,
} from '@weir/rows';
import { within } from '@weir/runtime';
import {
  type CommittedRecords,
  commitRecords,
  DeadLetterTally,
  deadLetterIds,
  type PipelineTable,
  rowsWhere,
  stageCorrection,
  uploadRecords,
  withSchemas,
} from '@weir/sink';
import type { Snapshot } from '@weir/table';
import { asRecords, type KafkaLetter, recordName } from './as-records.ts';
import { type LateLetters, lateLetters } from './late-letters.ts';

export interface ShapedBatch {
  readonly shapedFor: Snapshot;
  readonly shaping: bigint;
  readonly records: EncodedRecords;
  /** Those that today's config makes a row of, or skips by a rule. */
  readonly resolved: readonly KafkaLetter[];
  /** The bad items of those that stood for whole records. */
  readonly newLetters?: EncodedFile | undefined;
}

/**
 * Leaves out those whose keys have been deleted since, which are resolved, and those whose keys may have been.
 * Throws `OutOfMemory` if the thread would need more than `maxBytes`.
 */
export async function shapeInTime(
  table: PipelineTable,
  letters: readonly KafkaLetter[],
  { insertsOld, maxBytes }: { readonly insertsOld?: boolean | undefined; readonly maxBytes?: number },
): Promise<{ batch: ShapedBatch; late: LateLetters }> {
  const whole = await shapeBatch(table, letters, maxBytes);
  const { deleted, inDoubt } = await lateLetters(table, whole);
  const late = { deleted, inDoubt: insertsOld ? [] : inDoubt };
  const leftOut = new Set([...deleted, ...late.inDoubt]);
  if (leftOut.size === 0) return { batch: whole, late };
  const rest = await shapeBatch(
    table,
    letters.filter((letter) => !leftOut.has(letter)),
  );
  return { batch: { ...rest, resolved: [...rest.resolved, ...deleted] }, late };
}

async function shapeBatch(
  table: PipelineTable,
  letters: readonly KafkaLetter[],
  maxBytes: number = Infinity,
): Promise<ShapedBatch> {
  const { snapshot, plan } = await table.state();
  const found = new Set<KafkaLetter>();
  const forEachRecord = asRecords(letters, (letter) => found.add(letter));
  const records = await withSchemas(table, outOfTurn(plan), (known) =>
    within({ maxBytes, shed: dropIdleEncoders }, () => encodeRecords(known, forEachRecord)),
  );
  if (goesByPlace(table, letters))
    return {
      shapedFor: snapshot,
      shaping: shapingHash(plan),
      records,
      ...(await resolvedByPlace(letters, found, records)),
    };
  const failing = new DeadLetterTally(await failingIds(records));
  const resolved = letters.filter(({ id }) => !failing.take(id));
  if (resolved.length !== letters.length - records.counts.deadLetters)
    throw new Error(
      `Of ${letters.length} dead letters ${records.counts.deadLetters} failed, but ${resolved.length} did not`,
    );
  return { shapedFor: snapshot, shaping: shapingHash(plan), records, resolved };
}

/** If so, a dead letter that fails again may not hold what it did, and no two in a batch may share a place. */
export function goesByPlace({ config }: PipelineTable, letters: readonly KafkaLetter[]): boolean {
  return (
    !!(config.drop ?? config.transform ?? config.source?.explode) ||
    letters.some(({ isPartial }) => isPartial)
  );
}

async function resolvedByPlace(
  letters: readonly KafkaLetter[],
  found: ReadonlySet<KafkaLetter>,
  { deadLetters }: EncodedRecords,
): Promise<Pick<ShapedBatch, 'resolved' | 'newLetters'>> {
  const fields = deadLetterFields(true);
  const places = ['_kafka_topic', '_kafka_partition', '_kafka_offset', '_kafka_item'].map((name) =>
    fields.findIndex((field) => field.name === name),
  );
  const wholes = new Set(letters.filter(({ item }) => !item).map(recordName));
  const failing = new Set<string>();
  const encoder = new FileEncoder(
    { fields, partitionColumns: [], statsColumns: [] },
    { compression: 'snappy', maxBufferedBytes: Infinity },
  );
  for await (const rows of deadLetters
    ? readParquet(sourceOfBytes('the items that still fail', deadLetters.bytes), fields)
    : []) {
    const isNew = (row: number): boolean => {
      const [topic, partition, offset, item] = places.map((at) => valueAt(rows.columns[at]!, row));
      failing.add(`${topic}:${partition}:${offset}#${item}`);
      return item !== null && wholes.has(`${topic}:${partition}:${offset}`);
    };
    encoder.add(rowsWhere(rows, isNew));
  }
  const resolved = letters.filter(
    (letter) =>
      (!letter.item || found.has(letter)) &&
      !failing.has(`${recordName(letter)}#${letter.item?.index ?? null}`),
  );
  return { resolved, newLetters: encoder.finish()[0] };
}

/** Undefined if the table has moved on, so that the dead letters must be read afresh. */
export async function commitRecovered(
  table: PipelineTable,
  batch: ShapedBatch,
  id: CorrectionId,
): Promise<CommittedRecords | undefined> {
  const { shapedFor, resolved, newLetters } = batch;
  const paths = [...new Set(resolved.map(({ path }) => path))];
  const ids = resolved.flatMap((letter) => [letter.id, letter.partialId ?? []].flat());
  const copy = '0.parquet';
  if (newLetters) await table.retry(() => table.main.store.put(correctionKey(id, copy), newLetters.bytes));
  const modificationTime = Math.floor(table.env.clock.nowMs());
  const added = newLetters && [
    { copy, path: undefined, numRecords: newLetters.numRecords, partitionValues: {}, modificationTime },
  ];
  const correction = { kind: 'remove', ids, paths, ...(added && { added }) } as const;
  await table.retry(() => stageCorrection(table.main.store, id, correction));
  // What still fails is in the dead-letter table already.
  const records = {
    ...batch.records,
    deadLetters: undefined,
    counts: { ...batch.records.counts, deadLetters: 0 },
  };
  const uploaded = await uploadRecords(table, { batchId: id.fileId.toString(16), records, shapedFor });
  const ranges = resolved.map(({ topic, partition, offset }) => ({
    topic,
    partition,
    firstOffset: offset,
    lastOffset: offset,
  }));
  const outcome = await commitRecords(table, uploaded, {
    operation: 'REPLAY DEAD LETTERS',
    notes: { pipeline: table.config.name, offsets: noteOfRanges(ranges) },
    outboxSlot: CORRECTION_SLOT,
    ledgerFor: ({ txns }) => {
      const ledger = emptyLedgerChange();
      if (records.counts.filtered > 0) noteFilterInForce(ledger, txns, table, batch.shaping);
      noteReplayShaping(ledger, txns, { pipeline: table.config.name, ranges }, batch.shaping);
      trackDeadLetterRun(ledger, txns, table.config.name, records.counts);
      return claimCorrection(ledger, txns, id) ? ledger : undefined;
    },
  });
  return outcome.kind === 'committed' ? outcome : undefined;
}

async function failingIds({ deadLetters }: EncodedRecords): Promise<string[]> {
  const chunks: string[][] = [];
  if (deadLetters === undefined) return [];
  const source = sourceOfBytes('the records that still fail', deadLetters.bytes);
  for await (const rows of readParquet(source, DEAD_LETTER_FIELDS)) chunks.push(deadLetterIds(rows));
  return chunks.flat();
}

/** So that an audit can explain the skipped records even if no ingester ever runs with this filter. */
export function noteFilterInForce(
  ledger: LedgerChange,
  txns: Ledger,
  { config }: PipelineTable,
  shaping: bigint,
): void {
  const ranges = registeredPartitions(txns, config.name).map((at) => ({
    ...at,
    firstOffset: at.nextOffset,
    lastOffset: at.nextOffset - 1n,
  }));
  noteFilter(ledger, txns, { pipeline: config.name, epoch: undefined, ranges }, skipRuleOf(config, shaping));
}
