import { type ColumnBuilder, columnByteLength, createBuilder, type Rows } from '@weir/columns';
import { type Compression, type FileLayout, ParquetWriter, StatisticsCollector } from '@weir/parquet';
import type { PartWriter } from './part-writer.ts';

/** A file is closed within a tenth of its limit, rather than topped up with ever smaller row groups. */
const FULL_SHARE = 0.9;

export interface WrittenFile {
  readonly key: string;
  readonly sizeBytes: number;
  readonly rows: number;
  readonly stats: string;
}

export interface OutputOptions {
  /** Without the partition columns. */
  readonly layout: Pick<FileLayout, 'fields' | 'statsColumns'>;
  readonly compression: Compression;
  readonly maxFileBytes: number;
  /** Column data in one row group, before encoding. */
  readonly rowGroupBytes: number;
  /** Starts an object under a new name. */
  readonly startObject: () => PartWriter;
}

interface OpenFile {
  readonly object: PartWriter;
  readonly writer: ParquetWriter;
  readonly statistics: StatisticsCollector;
}

/** Turns a stream of rows into full-sized files and a last one with the rest. It holds one row group. */
export class Output {
  private readonly written: WrittenFile[] = [];
  private readonly staged: readonly ColumnBuilder[];
  private stagedRows = 0;
  private stagedBytes = 0;
  /** Encoded size over column size, of the latest row group. */
  private ratio = 1;
  private open: OpenFile | undefined;

  constructor(private readonly options: OutputOptions) {
    this.staged = options.layout.fields.map((field) => createBuilder(field.type));
  }

  async add({ columns, length }: Pick<Rows, 'columns' | 'length'>): Promise<void> {
    const bytesPerRow = columns.reduce((sum, column) => sum + columnByteLength(column), 1) / length;
    for (let start = 0; start < length; ) {
      const fileRoomBytes = this.options.maxFileBytes - (this.open?.object.sizeBytes ?? 0);
      const groupBytes = Math.min(this.options.rowGroupBytes, fileRoomBytes / this.ratio);
      const roomRows = Math.max(1, Math.floor((groupBytes - this.stagedBytes) / bytesPerRow));
      const count = Math.min(roomRows, length - start);
      for (const [index, builder] of this.staged.entries()) {
        builder.appendRange(columns[index]!, start, start + count);
      }
      start += count;
      this.stagedRows += count;
      this.stagedBytes += count * bytesPerRow;
      if (count === roomRows) await this.writeRowGroup();
    }
  }

  async finish(): Promise<WrittenFile[]> {
    if (this.stagedRows > 0) await this.writeRowGroup();
    if (this.open) await this.close(this.open);
    return this.written;
  }

  async abandon(): Promise<void> {
    await this.open?.object.abandon();
  }

  private async writeRowGroup(): Promise<void> {
    const { layout, compression, maxFileBytes, startObject } = this.options;
    const columns = this.staged.map((builder) => builder.finish());
    const rows = { columns, length: this.stagedRows };
    this.open ??= {
      object: startObject(),
      writer: new ParquetWriter(layout.fields, compression),
      statistics: new StatisticsCollector(layout.fields, layout.statsColumns),
    };
    const { bytes, extremes } = this.open.writer.writeRowGroup(rows);
    this.open.statistics.add(rows, extremes);
    this.ratio = bytes.length / this.stagedBytes;
    this.stagedRows = 0;
    this.stagedBytes = 0;
    await this.open.object.write(bytes);
    if (this.open.object.sizeBytes >= maxFileBytes * FULL_SHARE) await this.close(this.open);
  }

  private async close({ object, writer, statistics }: OpenFile): Promise<void> {
    await object.write(writer.finish());
    await object.finish();
    this.open = undefined;
    const { key, sizeBytes } = object;
    this.written.push({ key, sizeBytes, rows: writer.rowCount, stats: statistics.finish() });
  }
}
