import {
  type ColumnBuilder,
  columnByteLength,
  concatenate,
  createBuilder,
  type Field,
  grown,
  type PartitionValues,
  type Rows,
  releaseIfLarge,
} from '@weir/columns';
import type { Compression } from '../write/compression.ts';
import { ParquetWriter } from '../write/parquet-writer.ts';
import { type DerivedPartition, groupRows, Partitioner, partitionOfColumn } from './partitioner.ts';
import { StatisticsCollector } from './statistics.ts';

/** How a table's rows are laid out in its data files. All names are physical ones. */
export interface FileLayout {
  /** In table order, partition columns included. Their metadata may give them ids. */
  readonly fields: readonly Field[];
  /** The names of a file's partition values. */
  readonly partitionColumns: readonly string[];
  /** One for each of those. Without this they are columns, which the files leave out. */
  readonly derivedPartitions?: readonly DerivedPartition[] | undefined;
  /** Bounds of times are not rounded, booleans have bounds, and `counts` has the `LeafCounts` of each field id. */
  readonly hasExactStats?: boolean | undefined;
  /** Paths of the leaf columns that get statistics. */
  readonly statsColumns: readonly (readonly string[])[];
}

export function storedFieldsOf({
  fields,
  partitionColumns,
  derivedPartitions,
}: FileLayout): readonly Field[] {
  return derivedPartitions ? fields : fields.filter(({ name }) => !partitionColumns.includes(name));
}

export interface EncodedFile {
  /** The whole of its own buffer, so it can be transferred to another thread. */
  readonly bytes: Uint8Array;
  readonly partitionValues: PartitionValues;
  readonly numRecords: number;
  readonly stats: string;
}

export interface FileEncoderOptions {
  readonly compression: Compression;
  /** Once this much column data, before compression, is in unfinished files, they are all finished. */
  readonly maxBufferedBytes: number;
}

/** Column data in one row group. */
const ROW_GROUP_BYTES = 4 << 20;

/** Each turn copies every column, and holds the descriptions of all its files' chunks. */
const PARTITIONS_AT_ONCE = 256;

interface OpenFile {
  readonly writer: ParquetWriter;
  readonly rowGroups: Uint8Array[];
  readonly statistics: StatisticsCollector;
}

/**
 * Turns rows into Parquet files, one for each table partition. The same calls always give the same bytes.
 * Rows of all partitions wait in one set of builders, so a partition costs no buffers of its own.
 */
export class FileEncoder {
  private readonly dataFields: readonly Field[];
  private readonly dataIndexes: readonly number[];
  private readonly partitioning: readonly DerivedPartition[];
  private readonly staged: readonly ColumnBuilder[];
  private partitioner: Partitioner;
  private partitionOfRow = new Int32Array(0);
  private stagedRowsByPartition = new Int32Array(0);
  private stagedRows = 0;
  private stagedBytes = 0;
  private unfinishedBytes = 0;
  private readonly openFiles = new Map<number, OpenFile>();
  private files: EncodedFile[] = [];

  constructor(
    private readonly layout: FileLayout,
    private readonly options: FileEncoderOptions,
  ) {
    const { fields, partitionColumns, derivedPartitions } = layout;
    this.partitioning = derivedPartitions ?? partitionColumns.map((name) => partitionOfColumn(fields, name));
    this.dataFields = storedFieldsOf(layout);
    this.dataIndexes = this.dataFields.map((field) => fields.indexOf(field));
    this.staged = this.dataFields.map((field) => createBuilder(field.type));
    this.partitioner = new Partitioner(this.partitioning);
  }

  /** Copies the rows, whose columns match the layout's fields by position. */
  add(rows: Rows): void {
    if (rows.length === 0) return;
    const { columns, length } = rows;
    if (columns.length !== this.layout.fields.length || columns.some((column) => column.length !== length)) {
      throw new Error('The rows do not have the shape of the file layout');
    }
    const largestPartitionRows = this.stagePartitions(this.partitioner.assign(columns, length));
    for (const [i, builder] of this.staged.entries()) {
      const column = columns[this.dataIndexes[i]!]!;
      builder.appendRange(column, 0, length);
      const bytes = columnByteLength(column);
      this.stagedBytes += bytes;
      this.unfinishedBytes += bytes;
    }
    if (this.unfinishedBytes >= this.options.maxBufferedBytes) {
      this.finishFiles();
    } else if ((largestPartitionRows / this.stagedRows) * this.stagedBytes >= ROW_GROUP_BYTES) {
      this.encodeStaged({ finishing: false });
    }
  }

  /** The files of all rows added since the last call. The encoder, and its buffers, can then be used again. */
  finish(): EncodedFile[] {
    this.finishFiles();
    const { files } = this;
    this.files = [];
    return files;
  }

  /** Returns the most staged rows that any of these partitions now has. */
  private stagePartitions(ids: Int32Array): number {
    const rowCount = this.stagedRows + ids.length;
    if (rowCount > this.partitionOfRow.length) this.partitionOfRow = grown(this.partitionOfRow, rowCount);
    this.partitionOfRow.set(ids, this.stagedRows);
    this.stagedRows = rowCount;
    const partitionCount = this.partitioner.partitions.length;
    if (partitionCount > this.stagedRowsByPartition.length) {
      this.stagedRowsByPartition = grown(this.stagedRowsByPartition, partitionCount);
    }
    const counts = this.stagedRowsByPartition;
    let largest = 0;
    for (let row = 0; row < ids.length; row++) largest = Math.max(largest, ++counts[ids[row]!]!);
    return largest;
  }

  private finishFiles(): void {
    this.encodeStaged({ finishing: true });
    for (const id of [...this.openFiles.keys()]) this.finishFile(id);
    this.partitioner = new Partitioner(this.partitioning);
    this.unfinishedBytes = 0;
  }

  /** Makes a row group of each partition's staged rows. */
  private encodeStaged({ finishing }: { finishing: boolean }): void {
    const rows = { columns: this.staged.map((builder) => builder.finish()), length: this.stagedRows };
    const ids = this.partitionOfRow.subarray(0, this.stagedRows);
    const groups = [...groupRows(ids, this.partitioner.partitions.length)];
    while (groups.length > 0) {
      const some = groups.splice(0, PARTITIONS_AT_ONCE);
      const files = some.map(([id]) => this.openFiles.get(id) ?? this.openFile(id));
      const selections = some.map(([, selection]) => selection);
      const writers = files.map(({ writer }) => writer);
      for (const [i, { bytes, extremes }] of ParquetWriter.writeRowGroups(
        writers,
        rows,
        selections,
      ).entries()) {
        files[i]!.rowGroups.push(bytes);
        files[i]!.statistics.add(rows, extremes, selections[i]);
        if (finishing) this.finishFile(some[i]![0]);
      }
    }
    this.stagedRowsByPartition.fill(0);
    this.stagedRows = 0;
    this.stagedBytes = 0;
  }

  private openFile(id: number): OpenFile {
    const file = {
      writer: new ParquetWriter(this.dataFields, this.options.compression),
      rowGroups: [],
      statistics: new StatisticsCollector(this.dataFields, this.layout),
    };
    this.openFiles.set(id, file);
    return file;
  }

  private finishFile(id: number): void {
    const { writer, rowGroups, statistics } = this.openFiles.get(id)!;
    this.openFiles.delete(id);
    this.files.push({
      bytes: concatenate([...rowGroups, writer.finish()]),
      partitionValues: this.partitioner.partitions[id]!,
      numRecords: statistics.numRecords,
      stats: statistics.finish(writer),
    });
    for (const bytes of rowGroups) releaseIfLarge(bytes);
  }
}
