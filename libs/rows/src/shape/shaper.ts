import { type Column, type Rows, takeRows } from '@weir/columns';
import { schemaBinder } from '@weir/formats';
import { CHANGE, type MergeRules } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import type { ChunkChanges } from '../batch/change-collector.ts';
import type { BadRecord } from '../batch/dead-letters.ts';
import { EventLog } from '../cdc/event-log.ts';
import { isDeparture } from '../cdc/key-updates.ts';
import { IdentityReader, primaryFieldsOf } from '../cdc/row-identities.ts';
import { mergeRulesOf } from '../plan/keys.ts';
import type { RowRules } from '../plan/plan.ts';
import type { BindSchema, RecordChunk } from '../records/record-chunk.ts';
import {
  changesOf,
  compileDeletes,
  compileFilter,
  compileRows,
  type DeleteProgram,
  type DeletePurpose,
  type RowProgram,
  transformedKeyOf,
} from './compile.ts';
import { type Program, type ProgramResult, runProgram } from './program.ts';
import { keepsOf } from './unavailable-values.ts';

/** Each record of the chunk is a row, a delete, bad, filtered or skipped. Valid until the next chunk. */
export interface ShapedChunk {
  readonly rows: Rows;
  /** Each row's fields that have no column. */
  readonly rescued: Column | undefined;
  /** Under a key: the rows' changes, and the deletes. */
  readonly changes: readonly ChunkChanges[];
  readonly deletes: number;
  /** In the order of the records. */
  readonly bad: readonly BadRecord[];
  readonly filteredRecords: readonly number[];
  /** Truncates, and the tombstones that have nothing to say. */
  readonly skippedRecords: readonly number[];
  readonly rowsWithIgnoredFields: number;
}

/** What became of the records that are not rows. */
interface Others {
  readonly deletes: ChunkChanges[];
  bad: BadRecord[];
  filtered: number[];
  skipped: number[];
  /** Deletes that only their primary key can place. */
  keyless: ReadonlySet<number>;
}

type RecordKind = 'rows' | 'tombstones' | 'events' | 'truncates' | 'echoes';

/** A delete event with no row has only its Kafka key, as a tombstone does. */
function kindOf(chunk: RecordChunk, record: number): RecordKind {
  if (chunk.values.isAbsent(record)) return 'tombstones';
  const event = chunk.eventAt(record);
  if (event?.op === 'd') return event.row ? 'events' : 'tombstones';
  return event?.op === 't' ? 'truncates' : 'rows';
}

/** Turns chunks of records into a table's rows. Making one checks every expression of the rules. */
export class Shaper {
  readonly bindSchema: BindSchema;
  private readonly program: RowProgram;
  private readonly filterOnly: Program | undefined;
  private readonly deleters: Partial<Record<DeletePurpose, DeleteProgram>> = {};
  /** Keeps the truncates that pass the filter. */
  private readonly truncates: Program | undefined;
  /** Set if the filter picks among source tables. A tombstone does not say which it is from. */
  private readonly choosesTables: boolean;
  private readonly merge: MergeRules | undefined;
  private readonly transformedKey: string | undefined;
  private identityReader:
    | { readonly fields: string; readonly reader: IdentityReader | undefined }
    | undefined;

  constructor(private readonly rules: RowRules) {
    const merge = mergeRulesOf(rules);
    this.merge = merge;
    this.program = compileRows(rules, merge);
    this.filterOnly = compileFilter(rules);
    const { areChangeEvents } = rules.encodings;
    this.bindSchema = schemaBinder(this.program.messageInputs, areChangeEvents, rules.reshaping?.explode);
    this.choosesTables =
      areChangeEvents && /\$value\W+source\W+(db|schema|table)\b/i.test(rules.filter?.text ?? '');
    if (areChangeEvents && rules.write?.mode === 'upsert') {
      this.truncates = compileDeletes(
        rules,
        { mode: 'upsert', key: [], orderBy: [], position: [] },
        'events',
      );
    }
    if (merge?.mode !== 'upsert') return;
    if (areChangeEvents) this.deleters.events = compileDeletes(rules, merge, 'events');
    this.deleters.tombstones = compileDeletes(rules, merge, 'tombstones');
    this.transformedKey = transformedKeyOf(rules, merge)?.name;
    if (rules.write?.deleteWhen) this.deleters.deleteWhen = compileDeletes(rules, merge, 'deleteWhen');
  }

  /** If not, tombstones must be kept out of the chunks. */
  get takesTombstones(): boolean {
    return this.deleters.tombstones !== undefined;
  }

  /** `events` is told of change events that are upserted. Give the same one for all the chunks of a batch. */
  shape(chunk: RecordChunk, events: EventLog = new EventLog()): ShapedChunk {
    const { outputSlots, rescuedSlot, changeSlots, unavailable } = this.program;
    // A placeholder can show a renamed column even before the key is known.
    if (this.rules.encodings.areChangeEvents)
      chunk.readEvents(unavailable?.blanked ?? (this.truncates && new Set()));
    else if (unavailable) chunk.readPlaceholders(unavailable.blanked);
    const others: Others = { deletes: [], bad: [], filtered: [], skipped: [], keyless: new Set() };
    const result = runProgram(this.program, chunk, this.withoutDeletes(chunk, others, events));
    const { columns, keptRows, keptCount } = result;
    const kept = (slot: number): Column => (keptRows ? takeRows(columns[slot]!, keptRows) : columns[slot]!);
    const rescued = rescuedSlot === undefined ? undefined : kept(rescuedSlot);
    const dropsRescued = rescued !== undefined && !outputSlots.includes(rescuedSlot!);
    const refused = this.sortOutDeleteWhen(chunk, result, others);
    const unwanted = this.unwanted(chunk, refused);
    const bad = [...others.bad, ...refused.filter(({ record }) => !unwanted.has(record))];
    const puts = changeSlots && changesOf(changeSlots, result, CHANGE.put);
    const keeps = puts && unavailable && keepsOf(unavailable, chunk, puts.records);
    const changes = puts ? [{ ...puts, keeps }, ...others.deletes] : [];
    for (const { records } of this.truncates ? changes : []) events.noteChanges(chunk, records);
    const reader = this.identityReaderFor(chunk, events);
    if (reader) {
      const { merge: rules, primaryFields, primaryKey } = reader;
      events.identities ??= { rules, primaryFields, primaryKey, events: [] };
      events.identities.events.push(...reader.read(chunk, changes, others.keyless));
    }
    return {
      rows: { fields: this.rules.fields, columns: outputSlots.map(kept), length: keptCount },
      rescued,
      changes,
      deletes: others.deletes.reduce((sum, { records }) => sum + records.length, 0),
      bad: bad.sort((a, b) => a.record - b.record),
      filteredRecords: [...result.filtered, ...others.filtered, ...unwanted],
      skippedRecords: others.skipped,
      rowsWithIgnoredFields: dropsRescued ? keptCount - rescued.nullCount : result.rowsWithIgnoredFields,
    };
  }

  /** Deals with the records that are known to delete before they are decoded, and returns the rest. */
  private withoutDeletes(chunk: RecordChunk, others: Others, events: EventLog): Int32Array {
    const records = new Int32Array(chunk.length);
    for (let record = 0; record < records.length; record++) records[record] = record;
    if (!this.takesTombstones && !this.truncates) return records;
    const echoes = this.truncates ? events.read(chunk) : new Set<number>();
    const isEcho = (record: number): boolean =>
      echoes.has(record) || (chunk.values.isAbsent(record) && this.isIgnoredTombstone(chunk, record));
    const kinds = Array.from(records, (record) => (isEcho(record) ? 'echoes' : kindOf(chunk, record)));
    const ofKind = (kind: RecordKind): Int32Array => records.filter((record) => kinds[record] === kind);
    others.keyless =
      this.identityReaderFor(chunk, events)?.keyless(chunk, ofKind('events'), ofKind('tombstones')) ??
      others.keyless;
    for (const record of others.keyless) kinds[record] = 'echoes';
    if (this.truncates) {
      const { filtered } = runProgram(this.truncates, chunk, ofKind('truncates'));
      const noticed = [...ofKind('truncates')].filter((record) => !filtered.includes(record));
      for (const record of noticed) events.noteTruncate(chunk, record);
      others.filtered.push(...filtered);
      others.skipped.push(...noticed, ...ofKind('echoes'));
    }
    for (const purpose of ['tombstones', 'events'] as const) {
      if (!this.deleters[purpose]) continue;
      const result = this.delete(purpose, chunk, ofKind(purpose), others);
      if (this.transformedKey) this.refuseTombstones(chunk, ofKind(purpose), result);
      others.bad.push(...result.bad);
      others.filtered.push(...result.filtered);
    }
    // Until the key has columns, a delete's row can only help to infer them.
    return this.takesTombstones ? ofKind('rows') : records.filter((record) => kinds[record] !== 'truncates');
  }

  private refuseTombstones(chunk: RecordChunk, records: Int32Array, { filtered }: ProgramResult): void {
    const skipped = new Set(filtered);
    const record = records.find((each) => !skipped.has(each));
    if (record === undefined) return;
    const { topic, partition } = chunk.sources[record]!;
    const message = `The tombstone at ${topic}:${partition} offset ${chunk.offsetAt(record)} does not tell which row to delete, since the transform gives the key ${this.transformedKey}`;
    throw new WeirError('usage', 'transformed_key', message, {
      hint: 'Declare that column with a `from` that computes the same value from the Kafka key, such as `$key.id` or `$key`.',
    });
  }

  private identityReaderFor(chunk: RecordChunk, events: EventLog): IdentityReader | undefined {
    if (!this.deleters.events || this.rules.write!.isKafkaKey) return undefined;
    events.primaryFields ??= primaryFieldsOf(chunk);
    const fields = JSON.stringify(events.primaryFields);
    if (this.identityReader?.fields !== fields)
      this.identityReader = {
        fields,
        reader: IdentityReader.of(this.rules, this.merge!, events.primaryFields),
      };
    return this.identityReader.reader;
  }

  /** For a tombstone among change events. One for a table with no primary key has not even a key. */
  private isIgnoredTombstone(chunk: RecordChunk, record: number): boolean {
    return this.choosesTables || (this.rules.encodings.areChangeEvents && chunk.keys.isAbsent(record));
  }

  /** A record that is no good as a row may be good as a delete. Returns those that are neither. */
  private sortOutDeleteWhen(
    chunk: RecordChunk,
    { bad, deleted }: ProgramResult,
    others: Others,
  ): BadRecord[] {
    if (!this.deleters.deleteWhen) return bad;
    const candidates = Int32Array.from([...deleted, ...bad.map(({ record }) => record)]).sort();
    const result = this.delete('deleteWhen', chunk, candidates, others);
    const good = new Set(others.deletes.at(-1)!.records);
    const sure = new Set(deleted);
    others.filtered.push(...result.filtered.filter((record) => sure.has(record)));
    return [
      ...bad.filter(({ record }) => !good.has(record)),
      ...result.bad.filter(({ record }) => sure.has(record)),
    ];
  }

  private delete(
    purpose: DeletePurpose,
    chunk: RecordChunk,
    records: Int32Array,
    others: Others,
  ): ProgramResult {
    const program = this.deleters[purpose]!;
    const result = runProgram(program, chunk, records);
    const changes = changesOf(program.changeSlots, result, CHANGE.delete);
    // Under another key than the primary one, both halves of an update may have the same key.
    if (this.merge!.isByPosition && !this.rules.write!.isKafkaKey) {
      for (const [row, record] of changes.records.entries())
        if (isDeparture(chunk, record)) changes.kinds[row] = CHANGE.departure;
    }
    others.deletes.push(changes);
    return result;
  }

  /** A record that the filter turns away need not fit the table. Only bad records are decoded this second time. */
  private unwanted(chunk: RecordChunk, bad: readonly BadRecord[]): Set<number> {
    if (!this.filterOnly || bad.length === 0) return new Set();
    const records = Int32Array.from(bad, ({ record }) => record);
    return new Set(runProgram(this.filterOnly, chunk, records).filtered);
  }
}
