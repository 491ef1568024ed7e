/**
 * What a rebuild may do to a keyed table. A row is swapped only for its own record under its own key, which no order
 * can make wrong. A record with no row is merged out of turn, as a replayed dead letter is.
 */
import { columnFromValues, type Value, valueAt } from '@weir/columns';
import { ABSENT, offsetOf, partitionName, readHeaders, readRecords, type TopicPartition } from '@weir/kafka';
import { correctionCount } from '@weir/ledger';
import { CHANGE, findRows, type MergeRules } from '@weir/merge';
import { changeProbe, DEAD_LETTER_FIELDS, ITEM_LETTER_FIELDS } from '@weir/rows';
import { deadLetterIds, type PipelineTable, withSchemas } from '@weir/sink';
import { correctionAfter } from '../attempts.ts';
import type { KafkaLetter } from '../dead-letters/as-records.ts';
import { commitRecovered, shapeInTime } from '../dead-letters/recover-batch.ts';
import type { RecordChange } from '../verify/key-audit.ts';
import { POSITION_COLUMNS } from '../verify/placed-offsets.ts';
import { fingerprint, keyText } from '../verify/stored-keys.ts';
import type { RebuildCounts } from './report.ts';
import { type Batch, recordsOf, type Survey } from './survey.ts';

/** Some tens of bytes each. Beyond this, any absent key may have a later record. */
const MAX_LATER_KEYS = 2_000_000;

interface StoredAt {
  /** Undefined for a row that came from no topic. */
  readonly partition: string | undefined;
  readonly offset: bigint;
}

interface Standing extends RecordChange {
  /** The rows that have its key. */
  readonly stored: readonly StoredAt[];
}

/** Of records that have a row, those to which today's config gives a row of the same key. */
export async function keepingTheirRows(
  survey: Survey,
  batch: Batch,
  { left }: RebuildCounts,
): Promise<Batch> {
  const name = partitionName(batch.at);
  const offsets = new Set<bigint>();
  for (const { kind, offset, stored } of await standingsOf(survey.table, batch))
    if (kind === CHANGE.put && stored.some((row) => row.partition === name && row.offset === offset))
      offsets.add(offset);
  left.otherKey += batch.offsets.size - offsets.size;
  return { ...batch, offsets };
}

/** Takes dead letters and missing records into the table, a commit for each batch. */
export class LateMerge {
  private corrections: bigint;
  private later:
    | { readonly partition: string; readonly offsets: Map<number, bigint> | undefined }
    | undefined;

  constructor(
    private readonly survey: Survey,
    private readonly counts: RebuildCounts,
    private readonly dryRun: boolean,
  ) {
    this.corrections = correctionCount(survey.state.snapshot.txns);
  }

  /** False if the table has moved so that the records must be read again. */
  async add(whole: Batch): Promise<boolean> {
    const { survey, dryRun } = this;
    const { table } = survey;
    if (!survey.holdsIn((await table.refresh())!)) return false;
    const doubtful = await this.doubtfulAmong(whole);
    const letters = asLetters(whole).filter(({ offset }) => !doubtful.has(offset));
    const { batch, late } = await shapeInTime(table, letters, {});
    if (!dryRun && (await table.widener.widen(batch.records.widenings))) return false;
    let superseded = 0;
    if (!dryRun && batch.resolved.length > 0) {
      await survey.assertLogsContinue();
      const committed = await commitRecovered(
        table,
        batch,
        correctionAfter(this.corrections++, table.env.random),
      );
      if (!committed) return false;
      await table.outbox.publish();
      this.counts.version = committed.version;
      superseded = committed.merged?.superseded ?? 0;
    }

    const { before, after, left } = this.counts;
    const applied = (batch.records.changes?.kinds.length ?? 0) - superseded;
    const resolved = new Set(batch.resolved);
    const inDoubt = new Set(late.inDoubt);
    left.maybeOutdated += doubtful.size + inDoubt.size;
    for (const letter of letters.filter((each) => !inDoubt.has(each))) {
      const wasDead = survey.placeOf(letter, letter.offset) === 'dead letter';
      if (resolved.has(letter) || wasDead) before[wasDead ? 'deadLetters' : 'missing']++;
      if (!resolved.has(letter) && wasDead) after.deadLetters++;
      if (!resolved.has(letter) && !wasDead) left.missing++;
    }
    after.rows += applied;
    after.skipped += resolved.size - applied;
    this.counts.firstFailure ??= batch.records.firstBadRecord ?? null;
    return true;
  }

  /** The records that a merge might let through although a newer one has come. Under dedupe no row is replaced. */
  private async doubtfulAmong(batch: Batch): Promise<Set<bigint>> {
    const { table, state } = this.survey;
    const { write } = state.plan;
    const doubtful = new Set<bigint>();
    if (write?.mode !== 'upsert') return doubtful;
    const name = partitionName(batch.at);
    const rememberedSinceMs = table.env.clock.nowMs() - table.config.write.rememberDeletesForMs;
    for (const { kind, offset, timestampMs, key, stored } of await standingsOf(table, batch)) {
      const hasOrder = write.orderBy.length > 0 && (kind === CHANGE.put || kind === CHANGE.delete);
      // A delete in between starts the order afresh, and an old one is forgotten.
      const isRanked = hasOrder && timestampMs >= rememberedSinceMs;
      const isDecided = (row: StoredAt): boolean =>
        isRanked || (row.partition === name && (row.offset < offset || !hasOrder));
      const mayRevive = stored.length === 0 && kind === CHANGE.put && this.survey.range.addsMissing;
      if (!stored.every(isDecided) || (mayRevive && (await this.hasLaterRecord(batch.at, key, offset))))
        doubtful.add(offset);
    }
    return doubtful;
  }

  /** Beyond the range. A condition may have deleted that record's row, which leaves no trace by the key. */
  private async hasLaterRecord(at: TopicPartition, key: readonly Value[], offset: bigint): Promise<boolean> {
    const partition = partitionName(at);
    if (this.later?.partition !== partition)
      this.later = { partition, offsets: await this.lastOffsetsBeyond(partition) };
    const { offsets } = this.later;
    return !offsets || (offsets.get(fingerprint(keyText(key))) ?? -1n) > offset;
  }

  private async lastOffsetsBeyond(partition: string): Promise<Map<number, bigint> | undefined> {
    const { survey } = this;
    const at = survey.partitions.find((each) => partitionName(each) === partition)!;
    const lastOffsets = new Map<number, bigint>();
    for await (const slice of survey.read(at)) {
      const offsets = new Set<bigint>();
      readRecords(
        slice,
        (record) => void (survey.holdsTime(record.timestampMs) || offsets.add(offsetOf(record))),
      );
      for (const { key, offset } of (await changesOf(survey.table, { at, slices: [slice], offsets })).changes)
        lastOffsets.set(fingerprint(keyText(key)), offset);
      if (lastOffsets.size > MAX_LATER_KEYS) return undefined;
    }
    return lastOffsets;
  }
}

async function changesOf(
  table: PipelineTable,
  { slices, offsets }: Batch,
): Promise<{ rules: MergeRules | undefined; changes: RecordChange[] }> {
  const { plan } = await table.state();
  const changes = await withSchemas(table, plan, ({ schemas }) => {
    const probe = changeProbe(plan);
    return slices.flatMap((slice) => probe?.run(slice, offsets, schemas).changes ?? []);
  });
  return { rules: changeProbe(plan)?.rules, changes };
}

/** Of the records that change a key. */
async function standingsOf(table: PipelineTable, batch: Batch): Promise<Standing[]> {
  const { snapshot } = await table.state();
  const { rules, changes } = await changesOf(table, batch);
  if (!rules || changes.length === 0) return [];
  const keys = rules.key.map(({ type }, part) =>
    columnFromValues(
      type,
      changes.map(({ key }) => key[part]!),
    ),
  );
  const { edit, found } = await findRows(table.mergeContext, snapshot, rules.key, keys);
  const stored = new Map<string, StoredAt[]>();
  for (const { file, positions, keys: firstChanges } of found) {
    let index = 0;
    for await (const { columns, length } of edit.rowsAt(file, positions, POSITION_COLUMNS)) {
      for (let row = 0; row < length; row++) {
        const [topic, partition, offset] = columns.map((column) => valueAt(column, row));
        const name =
          topic === null ? undefined : partitionName({ topic: String(topic), partition: Number(partition) });
        const text = keyText(changes[firstChanges[index++]!]!.key);
        stored.set(text, [...(stored.get(text) ?? []), { partition: name, offset: offset as bigint }]);
      }
    }
  }
  return changes.map((change) => ({ ...change, stored: stored.get(keyText(change.key)) ?? [] }));
}

/** With the ids that their dead letters have, or would have. */
function asLetters(batch: Batch): KafkaLetter[] {
  const letters: Omit<KafkaLetter, 'id'>[] = [];
  recordsOf(batch)((_, record) => {
    const part = (start: number, end: number): Uint8Array | null =>
      start === ABSENT ? null : record.bytes.slice(start, end);
    letters.push({
      topic: batch.at.topic,
      partition: batch.at.partition,
      offset: offsetOf(record),
      timestampMs: record.timestampMs,
      key: part(record.keyStart, record.keyEnd),
      value: part(record.valueStart, record.valueEnd),
      headers: readHeaders(record),
      path: '',
      errorCode: '',
      error: '',
      isPartial: false,
    });
  });
  const values: Record<string, (letter: (typeof letters)[number]) => Value> = {
    _kafka_topic: ({ topic }) => topic,
    _kafka_partition: ({ partition }) => partition,
    _kafka_offset: ({ offset }) => offset,
    _kafka_timestamp: ({ timestampMs }) => BigInt(timestampMs!) * 1000n,
    key: ({ key }) => key,
    value: ({ value }) => value,
  };
  const fields = DEAD_LETTER_FIELDS.filter(({ name }) => name in values);
  const columns = fields.map(({ name, type }) => columnFromValues(type, letters.map(values[name]!)));
  const ids = deadLetterIds({ fields, columns, length: letters.length });
  const partial = ITEM_LETTER_FIELDS.find(({ name }) => name === 'partial')!;
  const partialIds = deadLetterIds({
    fields: [...fields, partial],
    columns: [
      ...columns,
      columnFromValues(
        partial.type,
        letters.map(() => true),
      ),
    ],
    length: letters.length,
  });
  return letters.map((letter, index) => ({ ...letter, id: ids[index]!, partialId: partialIds[index] }));
}
