/** Shapes a load's rows a piece at a time and uploads each piece, so that memory holds only one. */
import type { Field } from '@weir/columns';
import { parseSchema, type Snapshot } from '@weir/delta';
import { WeirError } from '@weir/errors';
import { ABSENT } from '@weir/kafka';
import {
  type EncodedRecords,
  encodeRecords,
  type FirstBadRecord,
  type ForEachRecord,
  type PipelineTable,
  type RowPlan,
  type UploadedRecords,
  uploadRecords,
  withColumns,
  withoutBytes,
} from '@weir/pipeline';
import { type BadRow, badRowError, DeadLetterPile, OUTSIDE_CONDITION } from './bad-rows.ts';
import type { FileRows, Messages, UnreadRow } from './readers/messages.ts';
import { Wanted } from './readers/wanted.ts';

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
      const cursor = {
        bytes,
        baseOffset: BigInt(lines[0] ?? 0),
        offsetDelta: 0,
        timestampMs: -1,
        keyStart: ABSENT,
        keyEnd: ABSENT,
        valueStart: 0,
        valueEnd: 0,
        headersStart: 0,
        headersEnd: 0,
      };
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
  private readonly deadLetters: DeadLetterPile;
  private readonly units = new Map<string, string>();
  private readonly batchId: string;
  private batches: FileMessages[] = [];
  private unread: (UnreadRow & { readonly file: string })[] = [];
  private heldBytes = 0;

  constructor(
    private readonly table: PipelineTable,
    private readonly shapedFor: Snapshot,
    private plan: RowPlan,
  ) {
    this.deadLetters = new DeadLetterPile(table.config);
    this.batchId = table.env.random.uuid().replaceAll('-', '').slice(-24);
  }

  /** For the next file: earlier ones may have added columns. */
  get wanted(): Wanted {
    if (this.wantedByPlan?.plan !== this.plan)
      this.wantedByPlan = { plan: this.plan, wanted: new Wanted(this.plan) };
    return this.wantedByPlan.wanted;
  }

  async add(file: string, { unit, fields, batches }: FileRows): Promise<void> {
    const { maxSizeBytes } = this.table.config.flush;
    this.units.set(file, unit);
    // Held rows come first: they may have the same new field, with values of another type.
    if (fields.length > 0 && this.heldBytes > 0) await this.upload(this.encode());
    this.grow(fields.slice(0, Math.max(0, this.plan.maxColumns - this.plan.fields.length)));
    for await (const { messages, unread } of batches) {
      this.batches.push({ file, ...messages });
      this.heldBytes += messages.bytes.length + BYTES_PER_ROW * messages.lines.length;
      for (const row of unread) {
        this.unread.push({ file, ...row });
        this.heldBytes += row.text.length + row.fault.message.length + 8 * BYTES_PER_ROW;
      }
      this.rowCount += messages.lines.length + unread.length;
      const isDoomed = unread.length > 0 && !this.keepsBadRows;
      if (isDoomed || this.heldBytes >= Math.min(maxSizeBytes, MAX_PIECE_BYTES))
        await this.upload(this.encode());
    }
  }

  /** At least one piece. The last has all the dead letters. */
  async finish(): Promise<UploadedRecords[]> {
    const { pieces } = this;
    await this.upload({ ...this.encode(), deadLetters: this.deadLetters.finish() });
    const changes = pieces.flatMap(({ records }) => records.changes ?? []);
    if (changes.length > 1 && changes.some(({ keeps }) => keeps.size > 0)) {
      const message = 'These change events leave out unchanged values, and are too many to be merged at once';
      throw new WeirError('failed', 'load_too_large', message, {
        hint: 'Nothing was loaded. Load them in parts of less than 16 MiB.',
      });
    }
    return pieces;
  }

  private get keepsBadRows(): boolean {
    return this.table.config.files.onBadRecord === 'dead-letter';
  }

  private grow(fields: readonly Field[]): void {
    if (fields.length > 0) this.plan = withColumns(this.plan, fields);
  }

  private encode(): EncodedRecords {
    const { batches, unread } = this;
    [this.batches, this.unread, this.heldBytes] = [[], [], 0];
    const records = encodeRecords(this.plan, asRecords(batches));
    const outside = records.firstBadByCode[OUTSIDE_CONDITION];
    const first = this.earlierOf(records.firstBadRecord, unread[0]);
    if (first && !this.keepsBadRows) throw badRowError(first);
    if (outside) throw badRowError(this.earlierOf(outside, undefined)!);
    this.firstBadRow ??= first;

    if (records.deadLetters) this.deadLetters.add(records.deadLetters, first!);
    if (unread.length > 0) this.deadLetters.add(this.deadLetters.encode(unread), first!);
    const { counts, schemaChange } = records;
    counts.deadLetters += unread.length;
    for (const { fault } of unread)
      counts.deadLettersByCode[fault.code] = (counts.deadLettersByCode[fault.code] ?? 0) + 1;
    if (schemaChange) this.grow(parseSchema(schemaChange.metadata.schemaString));
    return { ...records, deadLetters: undefined };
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
    // A piece that is named under the newest generation need not be copied after a VACUUM.
    if (pieces.length > 0) await table.refresh();
    const batchId = `${this.batchId}-${pieces.length}`;
    pieces.push(withoutBytes(await uploadRecords(table, { batchId, records, shapedFor })));
  }
}
