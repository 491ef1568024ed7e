/**
 * Writes Parquet straight from our columns. parquet-wasm takes them only as Arrow's stream format, copied into its
 * own memory, and costs over twice the CPU. The same columns always give the same bytes.
 */
import { type Column, concatenate, type Field, type Rows, rowNumbers, Scratch } from '@weir/columns';
import { needMemory } from '@weir/runtime';
import { ByteSink } from '../byte-sink.ts';
import type { ExtremeRows } from '../files/extremes.ts';
import { ELEMENT, FILE, MAGIC, ROW_GROUP, serializeFooter } from '../metadata.ts';
import { i32, i64, list, numberIn, struct, type ThriftValue, text, WIRE } from '../thrift.ts';
import { type LeafCounts, type WrittenChunk, writeColumnChunk } from './column-chunk.ts';
import type { Compression } from './compression.ts';
import { schemaElements } from './schema.ts';
import { shred } from './shred.ts';

/** Java's reader trusts the bounds of strings only from a writer that names itself in this form. */
const CREATED_BY = 'weir version 1.0.0 (build 1)';
/** Says that bounds go by each type's own order. */
const TYPE_ORDER = struct({ 1: struct({}) }).value;

/** Kept until the footer is written. */
const CHUNK_DESCRIPTION_BYTES = 4096;

export interface RowGroupBytes {
  /** The file's next bytes, the whole of their own buffer. */
  readonly bytes: Uint8Array;
  /** Of the leaf columns that have a value. */
  readonly extremes: ReadonlyMap<Column, ExtremeRows>;
}

const output = new ByteSink();
const scratch = new Scratch();
/** A batch may make hundreds of files with the same fields. */
const schemas = new WeakMap<readonly Field[], ReturnType<typeof schemaElements>>();

/** One file, a row group at a time. It keeps only what the footer will need. */
export class ParquetWriter {
  rowCount = 0;
  private position = 0;
  private readonly rowGroups: ThriftValue[] = [];
  private counts: readonly LeafCounts[] = [];

  constructor(
    private readonly fields: readonly Field[],
    private readonly compression: Compression,
  ) {
    if (!schemas.has(fields)) schemas.set(fields, schemaElements(fields));
  }

  /** The columns match the fields by position. `chosen` are the rows to write, ascending. */
  writeRowGroup(
    { columns, length }: Pick<Rows, 'columns' | 'length'>,
    chosen: Int32Array = rowNumbers(length),
  ): RowGroupBytes {
    const { fields, compression } = this;
    if (columns.length !== fields.length || columns.some((column) => column.length !== length)) {
      throw new Error('The rows do not have the shape of the file');
    }
    output.length = 0;
    if (this.position === 0) output.write(MAGIC);
    const extremes = new Map<Column, ExtremeRows>();
    if (chosen.length > 0) {
      const target = { output, outputStart: this.position, compression, scratch };
      const chunks: WrittenChunk[] = [];
      for (const [i, field] of fields.entries()) {
        shred(field, columns[i]!, chosen, scratch, (leaf) => {
          needMemory(CHUNK_DESCRIPTION_BYTES);
          const chunk = writeColumnChunk(leaf, target);
          chunks.push(chunk);
          if (chunk.extremes) extremes.set(leaf.column, chunk.extremes);
        });
      }
      this.rowGroups.push(describeRowGroup(chunks, chosen.length));
      this.counts = chunks.map(({ counts }, leaf): LeafCounts => {
        const [bytes, values, nulls, nans] = this.counts[leaf] ?? [0, 0, 0, 0];
        return [bytes + counts[0], values + counts[1], nulls + counts[2], nans + counts[3]];
      });
    }
    this.rowCount += chosen.length;
    this.position += output.length;
    const bytes = concatenate([output.content]);
    output.clear();
    return { bytes, extremes };
  }

  /** Of all row groups so far. */
  countsByFieldId(): Record<number, LeafCounts> {
    const leaves = schemas.get(this.fields)!.filter((element) => element.has(ELEMENT.type));
    return Object.fromEntries(
      this.counts.map((counts, leaf) => [numberIn(leaves[leaf], ELEMENT.fieldId), counts]),
    );
  }

  /** The file's last bytes. */
  finish(): Uint8Array {
    if (this.position === 0) throw new Error('No row group was written');
    const schema = schemas.get(this.fields)!;
    const leaves = schema.filter((element) => element.has(ELEMENT.type));
    const footer = struct({
      [FILE.version]: i32(1),
      [FILE.schema]: list(WIRE.struct, schema),
      [FILE.numRows]: i64(this.rowCount),
      [FILE.rowGroups]: list(WIRE.struct, this.rowGroups),
      [FILE.createdBy]: text(CREATED_BY),
      [FILE.columnOrders]: list(
        WIRE.struct,
        leaves.map(() => TYPE_ORDER),
      ),
    });
    return serializeFooter(footer.value);
  }
}

function describeRowGroup(chunks: readonly WrittenChunk[], rowCount: number): ThriftValue {
  return struct({
    [ROW_GROUP.columns]: list(
      WIRE.struct,
      chunks.map(({ description }) => description.value),
    ),
    [ROW_GROUP.totalByteSize]: i64(chunks.reduce((sum, chunk) => sum + chunk.uncompressedBytes, 0)),
    [ROW_GROUP.numRows]: i64(rowCount),
  }).value;
}

/** One Parquet file of these rows, in one row group, and the whole of its own buffer. */
export function encodeParquet(rows: Rows, compression: Compression): Uint8Array {
  const writer = new ParquetWriter(rows.fields, compression);
  return concatenate([writer.writeRowGroup(rows).bytes, writer.finish()]);
}
