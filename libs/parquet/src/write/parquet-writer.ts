/**
 * Writes Parquet straight from our columns. parquet-wasm takes them only as Arrow's stream format, copied into its
 * own memory, and costs several times the CPU. The same columns always give the same bytes.
 */
import { type Column, concatenate, type Field, type Rows, rowNumbers } from '@weir/columns';
import { needMemory } from '@weir/runtime';
import { ByteSink } from '../byte-sink.ts';
import { ELEMENT, FILE, MAGIC, ROW_GROUP, serializeFooter } from '../metadata.ts';
import { i32, i64, list, numberIn, serializeThrift, struct, text, WIRE } from '../thrift.ts';
import { ColumnChunk } from './column-chunk.ts';
import type { Compression } from './compression.ts';
import { withKernel } from './kernel/kernel.ts';
import { schemaElements } from './schema.ts';
import { SchemaNode, shred } from './shred.ts';
import { StructWriter } from './struct-writer.ts';
import type { ExtremeRows } from './values.ts';

/** Java's reader trusts the bounds of strings only from a writer that names itself in this form. */
const CREATED_BY = 'weir version 1.0.0 (build 1)';
/** Says that bounds go by each type's own order. */
const TYPE_ORDER = serializeThrift(struct({ 1: struct({}) }).value);
/** Kept until the footer is written. */
const CHUNK_DESCRIPTION_BYTES = 512;

export interface RowGroupBytes {
  /** The file's next bytes, the whole of their own buffer. */
  readonly bytes: Uint8Array;
  /** Of the leaf columns that have a value. */
  readonly extremes: ReadonlyMap<Column, ExtremeRows>;
}

/** Values include nulls and NaNs. */
type LeafCounts = [storedBytes: number, values: number, nulls: number, nans: number];

interface FileSchema {
  readonly nodes: readonly SchemaNode[];
  /** Serialized, for the footer. */
  readonly elements: readonly Uint8Array[];
  readonly leafIds: readonly (number | undefined)[];
}

/** A batch may make hundreds of files with the same fields. */
const schemas = new WeakMap<readonly Field[], FileSchema>();

function schemaOf(fields: readonly Field[]): FileSchema {
  if (!schemas.has(fields)) {
    const elements = schemaElements(fields);
    schemas.set(fields, {
      nodes: fields.map((field) => new SchemaNode(field)),
      elements: elements.map(serializeThrift),
      leafIds: elements
        .filter((each) => each.has(ELEMENT.type))
        .map((leaf) => numberIn(leaf, ELEMENT.fieldId)),
    });
  }
  return schemas.get(fields)!;
}

const pageSink = new ByteSink();
const descriptionSink = new ByteSink();

/** Its pages and descriptions lie in the sinks among those of other files, from each even bound to the next. */
interface RowGroup {
  readonly pageBounds: number[];
  readonly descriptionBounds: number[];
  readonly extremes: Map<Column, ExtremeRows>;
  uncompressedBytes: number;
}

function stretchesOf({ bytes }: ByteSink, bounds: readonly number[]): Uint8Array[] {
  const stretches: Uint8Array[] = [];
  for (let i = 0; i < bounds.length; i += 2) stretches.push(bytes.subarray(bounds[i], bounds[i + 1]));
  return stretches;
}

function extend(bounds: number[], start: number, end: number): void {
  if (bounds.at(-1) === start) bounds[bounds.length - 1] = end;
  else bounds.push(start, end);
}

/** One file, a row group at a time. It keeps only what the footer will need. */
export class ParquetWriter {
  rowCount = 0;
  /** Of the next chunk. */
  private position = MAGIC.length;
  private isStarted = false;
  private readonly schema: FileSchema;
  private readonly rowGroups: Uint8Array[] = [];
  private readonly counts: LeafCounts[] = [];

  constructor(
    fields: readonly Field[],
    readonly compression: Compression,
  ) {
    this.schema = schemaOf(fields);
  }

  /**
   * Gives each writer a row group of its selection of the rows, which ascends and is not empty. The writers have the
   * same fields, which the columns match by position. Many at once cost little more than one of all their rows.
   */
  static writeRowGroups(
    writers: readonly ParquetWriter[],
    { columns, length }: Pick<Rows, 'columns' | 'length'>,
    selections: readonly Int32Array[],
  ): RowGroupBytes[] {
    const { schema, compression } = writers[0]!;
    if (columns.length !== schema.nodes.length || columns.some((column) => column.length !== length)) {
      throw new Error('The rows do not have the shape of the file');
    }
    const groups = writers.map(
      (): RowGroup => ({ pageBounds: [], descriptionBounds: [], extremes: new Map(), uncompressedBytes: 0 }),
    );
    const [pages, descriptions] = [new StructWriter(pageSink), new StructWriter(descriptionSink)];
    try {
      withKernel((kernel) => {
        const target = { kernel, compression, pages, descriptions };
        let leafIndex = 0;
        shred(kernel, schema.nodes, columns, selections, (leaf, values, entries) => {
          needMemory(writers.length * CHUNK_DESCRIPTION_BYTES);
          for (const [i, writer] of writers.entries()) {
            const { count, valueCount } = entries[i]!;
            const group = groups[i]!;
            const [pagesStart, descriptionStart] = [pageSink.length, descriptionSink.length];
            const chunk = new ColumnChunk(target, leaf, values, entries[i]!, writer.position);
            extend(group.pageBounds, pagesStart, pageSink.length);
            extend(group.descriptionBounds, descriptionStart, descriptionSink.length);
            group.uncompressedBytes += chunk.uncompressedBytes;
            if (chunk.extremes) group.extremes.set(values.column, chunk.extremes);
            writer.position += chunk.storedBytes;
            writer.count(leafIndex, [chunk.storedBytes, count, count - valueCount, chunk.nanCount]);
          }
          leafIndex++;
        });
      });
      return writers.map((writer, i) => writer.endRowGroup(groups[i]!, selections[i]!.length));
    } finally {
      pageSink.clear();
      descriptionSink.clear();
    }
  }

  /** The columns match the fields by position. */
  writeRowGroup(rows: Pick<Rows, 'columns' | 'length'>): RowGroupBytes {
    if (rows.length === 0) return { bytes: this.nextBytes([]), extremes: new Map() };
    return ParquetWriter.writeRowGroups([this], rows, [rowNumbers(rows.length)])[0]!;
  }

  /** Of all row groups so far. */
  countsByFieldId(): Record<number, Readonly<LeafCounts>> {
    return Object.fromEntries(this.counts.map((counts, leaf) => [this.schema.leafIds[leaf], counts]));
  }

  /** The file's last bytes. */
  finish(): Uint8Array {
    if (!this.isStarted) throw new Error('No row group was written');
    const { elements, leafIds } = this.schema;
    const footer = struct({
      [FILE.version]: i32(1),
      [FILE.schema]: list(WIRE.struct, elements),
      [FILE.numRows]: i64(this.rowCount),
      [FILE.rowGroups]: list(WIRE.struct, this.rowGroups),
      [FILE.createdBy]: text(CREATED_BY),
      [FILE.columnOrders]: list(
        WIRE.struct,
        leafIds.map(() => TYPE_ORDER),
      ),
    });
    return serializeFooter(footer.value);
  }

  private count(leaf: number, counts: LeafCounts): void {
    const before = this.counts[leaf];
    for (let i = 0; before && i < counts.length; i++) counts[i]! += before[i]!;
    this.counts[leaf] = counts;
  }

  private endRowGroup(group: RowGroup, rowCount: number): RowGroupBytes {
    const out = new StructWriter(new ByteSink());
    out.begin().list(ROW_GROUP.columns, WIRE.struct, this.counts.length);
    for (const stretch of stretchesOf(descriptionSink, group.descriptionBounds)) out.sink.write(stretch);
    out.i64(ROW_GROUP.totalByteSize, group.uncompressedBytes).i64(ROW_GROUP.numRows, rowCount).end();
    this.rowGroups.push(out.sink.content);
    this.rowCount += rowCount;
    return { bytes: this.nextBytes(stretchesOf(pageSink, group.pageBounds)), extremes: group.extremes };
  }

  private nextBytes(pieces: readonly Uint8Array[]): Uint8Array {
    const bytes = concatenate(this.isStarted ? pieces : [MAGIC, ...pieces]);
    this.isStarted = true;
    return bytes;
  }
}

/** One Parquet file of these rows, in one row group, and the whole of its own buffer. */
export function encodeParquet(rows: Rows, compression: Compression): Uint8Array {
  const writer = new ParquetWriter(rows.fields, compression);
  return concatenate([writer.writeRowGroup(rows).bytes, writer.finish()]);
}
