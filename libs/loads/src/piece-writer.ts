/** Shapes a load's rows a piece at a time and uploads each piece, so that memory holds only one. */
import {
  columnFromValues,
  type Field,
  fieldsAlong,
  formatFieldPath,
  type RowFault,
  type Value,
} from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { fieldsWithout } from '@weir/formats';
import { newCursor } from '@weir/kafka';
import type { RescuedValues } from '@weir/ledger';
import { type EncodedFile, FileEncoder, joinParquetFiles } from '@weir/parquet';
import {
  asTyped,
  deadLetterFields,
  type EncodedRecords,
  encodeRecords,
  type FirstBadRecord,
  type ForEachRecord,
  type RowPlan,
  splitOf,
  type Widening,
  withColumns,
} from '@weir/rows';
import { WeirError } from '@weir/runtime';
import { type PipelineTable, type UploadedRecords, uploadRecords, withoutBytes } from '@weir/sink';
import type { Snapshot } from '@weir/table';
import type { FileRows, Messages, UnreadRow } from './readers/messages.ts';
import type { Retype } from './readers/retypes.ts';
import { Wanted } from './readers/wanted.ts';
import type { NeedsTypes, Retyping } from './retyping.ts';

/** Of JSON. `flush.maxSize` can only lower it. */
const MAX_PIECE_BYTES = 32 << 20;
/** Its position and its line, which outweigh a short message. */
const BYTES_PER_ROW = 24;

interface FileMessages extends Messages {
  readonly file: string;
}

function asRecords(batches: readonly FileMessages[]): ForEachRecord {
  return (visit) => {
    for (const { file, bytes, starts, ends, lines } of batches) {
      const source = { topic: '', partition: 0, file };
      const cursor = newCursor(bytes);
      cursor.baseOffset = BigInt(lines[0] ?? 0);
      cursor.timestampMs = -1;
      for (let row = 0; row < lines.length; row++) {
        cursor.offsetDelta = lines[row]! - lines[0]!;
        cursor.valueStart = starts[row]!;
        cursor.valueEnd = ends[row]!;
        visit(source, cursor);
      }
    }
  };
}

export class PieceWriter {
  /** Read so far, bad ones included. */
  rowCount = 0;
  firstBadRow: BadRow | undefined;
  private wantedByPlan: { readonly plan: RowPlan; readonly wanted: Wanted } | undefined;
  private readonly pieces: UploadedRecords[] = [];
  private readonly deadLetters: DeadLetterBuffer;
  private readonly units = new Map<string, string>();
  private readonly batchId: string;
  private batches: FileMessages[] = [];
  private unread: (UnreadRow & { readonly file: string })[] = [];
  private heldBytes = 0;
  private holdsTypedRows = false;
  /** For the table's own columns. They wait until the rows are known to be good, as they rewrite its files. */
  private widenings: Widening[] = [];
  private hasWidened = false;
  private readonly retypes = new Map<string, Retype>();

  constructor(
    private readonly table: PipelineTable,
    private readonly shapedFor: Snapshot,
    private plan: RowPlan,
    private readonly retyping: Retyping,
  ) {
    this.deadLetters = new DeadLetterBuffer(table.config);
    this.batchId = table.env.random.uuid().replaceAll('-', '').slice(-24);
  }

  /** For the next file: earlier ones may have added columns. */
  get wanted(): Wanted {
    if (this.wantedByPlan?.plan !== this.plan)
      this.wantedByPlan = { plan: this.plan, wanted: new Wanted(this.plan) };
    return this.wantedByPlan.wanted;
  }

  /** Once it is set nothing more is uploaded, and files are read only for what else they need. */
  get needsTypes(): NeedsTypes | undefined {
    return this.retypes.size > 0 || this.hasWidened
      ? { retypes: [...this.retypes.values()], fields: this.plan.fields }
      : undefined;
  }

  /** Held rows may add columns, which the next file must know of. */
  async settle(): Promise<void> {
    if (this.heldBytes > 0 && !this.holdsTypedRows && this.plan.unknownFields === 'add')
      await this.upload(await this.encode());
  }

  async add(file: string, { unit, fields, retypes, isTyped, batches }: FileRows): Promise<void> {
    const { maxSizeBytes } = this.table.config.flush;
    this.units.set(file, unit);
    if (isTyped !== this.holdsTypedRows && this.heldBytes > 0) await this.upload(await this.encode());
    this.holdsTypedRows = isTyped;
    const kept = this.plan.reshaping?.drop ? fieldsWithout(fields, this.plan.reshaping.drop.row) : fields;
    this.grow(kept.slice(0, Math.max(0, this.plan.maxColumns - this.plan.fields.length)));
    this.need(retypes);
    if (retypes.length > 0 || (isTyped && this.needsTypes)) return;
    for await (const { messages, unread } of batches) {
      this.batches.push({ file, ...messages });
      this.heldBytes += messages.bytes.length + BYTES_PER_ROW * messages.lines.length;
      for (const row of unread) {
        this.unread.push({ file, ...row });
        this.heldBytes += row.text.length + row.fault.message.length + 8 * BYTES_PER_ROW;
      }
      this.rowCount += messages.lines.length + unread.length;
      const willFail = unread.length > 0 && !this.keepsBadRows;
      if (willFail || this.heldBytes >= Math.min(maxSizeBytes, MAX_PIECE_BYTES))
        await this.upload(await this.encode());
    }
  }

  /** At least one piece. The last has all the dead letters. */
  async finish(): Promise<UploadedRecords[]> {
    const { pieces } = this;
    await this.upload({ ...(await this.encode()), deadLetters: this.deadLetters.finish() });
    if (!this.needsTypes) await this.widen();
    const changes = pieces.flatMap(({ records }) => records.changes ?? []);
    if (changes.length > 1 && changes.some(({ keeps }) => keeps.size > 0)) {
      const message = 'These change events leave out unchanged values, and are too many to be merged at once';
      throw new WeirError('failed', 'load_too_large', message, {
        hint: 'Nothing was loaded. Load them in parts of less than 16 MiB.',
      });
    }
    return pieces;
  }

  /** What stays in `_rescued` for want of a column that holds it, by column. */
  get rescued(): RescuedValues[] {
    const columns = new Map<string, RescuedValues>();
    for (const misfits of this.pieces.flatMap(({ records }) => records.rescued)) {
      const values = this.table.widener.remedyFor(misfits, this.plan.fields);
      const earlier = columns.get(values.column);
      const { type } = earlier?.type.includes('string') ? earlier : values;
      columns.set(values.column, { ...values, type, count: values.count + (earlier?.count ?? 0) });
    }
    return [...columns.values()];
  }

  private get keepsBadRows(): boolean {
    return this.table.config.files.onBadRecord === 'dead-letter';
  }

  private grow(fields: readonly Field[]): void {
    if (fields.length > 0) this.plan = withColumns(this.plan, fields);
  }

  private need(retypes: readonly Retype[]): void {
    for (const retype of retypes) {
      const key = formatFieldPath(retype.path);
      // Text holds everything. Any other conflict shows again in the next attempt.
      if (this.retypes.get(key)?.types[0]?.kind !== 'string') this.retypes.set(key, retype);
    }
  }

  private async widen(): Promise<void> {
    this.hasWidened ||= await this.table.widener.widen(this.widenings.splice(0));
  }

  private async encode(): Promise<EncodedRecords> {
    const { batches, unread } = this;
    [this.batches, this.unread, this.heldBytes] = [[], [], 0];
    const records = encodeRecords(this.holdsTypedRows ? asTyped(this.plan) : this.plan, asRecords(batches));
    const { counts, schemaChange } = records;
    for (const widening of records.widenings) {
      if (fieldsAlong(this.shapedFor.fields, widening.path)) this.widenings.push(widening);
      else this.need(this.retyping.retypesFor(this.plan, widening));
    }
    if (schemaChange) this.grow(schemaChange.fields);
    // A row may be bad only because its key is too wide for the column.
    if (records.firstBadRecord?.fault.misfit) await this.widen();
    if (this.needsTypes) return records;

    const outside = records.firstBadByCode[OUTSIDE_CONDITION];
    const first = this.earlierOf(records.firstBadRecord, unread[0]);
    if (first && !this.keepsBadRows) throw badRowError(first);
    if (outside) throw badRowError(this.earlierOf(outside, undefined)!);
    this.firstBadRow ??= first;

    if (records.deadLetters) this.deadLetters.add(records.deadLetters, first!);
    if (unread.length > 0) this.deadLetters.add(this.deadLetters.encode(unread), first!);
    counts.deadLetters += unread.length;
    for (const { fault } of unread)
      counts.deadLettersByCode[fault.code] = (counts.deadLettersByCode[fault.code] ?? 0) + 1;
    return { ...records, deadLetters: undefined, widenings: [] };
  }

  private earlierOf(
    shaped: FirstBadRecord | undefined,
    unread: PieceWriter['unread'][number] | undefined,
  ): BadRow | undefined {
    const other = shaped && { file: shaped.file!, line: Number(shaped.offset), fault: shaped.fault };
    const row =
      unread && (!other || (unread.file === other.file && unread.line < other.line)) ? unread : other;
    return row && { place: `${row.file}, ${this.units.get(row.file)} ${row.line}`, fault: row.fault };
  }

  private async upload(records: EncodedRecords): Promise<void> {
    const { table, shapedFor, pieces } = this;
    if (this.needsTypes) return;
    // A piece that is named under the newest generation need not be copied after a VACUUM.
    if (pieces.length > 0) await table.refresh();
    const batchId = `${this.batchId}-${pieces.length}`;
    pieces.push(withoutBytes(await uploadRecords(table, { batchId, records, shapedFor })));
  }
}

// What becomes of a load's bad rows: the first fails it, or all are gathered into one file of dead letters.

export const OUTSIDE_CONDITION = 'outside_replace_where';

/** They are staged as one file, which is held in memory. */
const MAX_DEAD_LETTER_BYTES = 32 << 20;

export interface BadRow {
  /** Such as `orders.csv, line 7`. */
  readonly place: string;
  readonly fault: RowFault;
}

function badRowError({ place, fault }: BadRow): WeirError {
  const next =
    fault.code === OUTSIDE_CONDITION
      ? 'Widen the condition, or leave such rows out with a filter.'
      : 'Mend the row, or state onBadRecord: dead-letter to load the others.';
  return new WeirError('failed', 'bad_row', `${place}: ${fault.message}`, {
    hint: `Nothing was loaded. ${next}`,
  });
}

class DeadLetterBuffer {
  private readonly files: EncodedFile[] = [];
  private sizeBytes = 0;

  constructor(private readonly config: PipelineConfig) {}

  add(file: EncodedFile, first: BadRow): void {
    this.files.push(file);
    this.sizeBytes += file.bytes.length;
    if (this.sizeBytes <= MAX_DEAD_LETTER_BYTES) return;
    const message = `The bad rows take more than the limit of 32 MiB. One is ${first.place}: ${first.fault.message}`;
    throw new WeirError('failed', 'too_many_bad_rows', message, { hint: 'Nothing was loaded.' });
  }

  /** As the pipeline would write them, had they been messages. */
  encode(rows: readonly (UnreadRow & { readonly file: string })[]): EncodedFile {
    const { name, table, drop } = this.config;
    const letters = rows.map(
      ({ file, line, text, fault }): Record<string, Value> => ({
        pipeline: name,
        value: drop ? null : Buffer.from(text),
        partial: drop !== undefined,
        error_code: fault.code,
        error: `${file}:${line}: ${fault.message}`,
      }),
    );
    const fields = deadLetterFields(drop !== undefined || splitOf(this.config) !== undefined);
    const columns = fields.map((field) =>
      columnFromValues(
        field.type,
        letters.map((letter) => letter[field.name] ?? null),
      ),
    );
    const encoder = new FileEncoder(
      { fields, partitionColumns: [], statsColumns: [] },
      { compression: table.compression, maxBufferedBytes: Number.POSITIVE_INFINITY },
    );
    encoder.add({ fields, columns, length: rows.length });
    return encoder.finish()[0]!;
  }

  finish(): EncodedFile | undefined {
    if (this.files.length === 0) return undefined;
    const numRecords = this.files.reduce((sum, file) => sum + file.numRecords, 0);
    const bytes = joinParquetFiles(this.files.map((file) => file.bytes));
    return { bytes, numRecords, partitionValues: {}, stats: JSON.stringify({ numRecords }) };
  }
}
