import { type ColumnBuilder, columnByteLength, concatenate, createBuilder, type Rows } from '@weir/columns';
import { type Compression, type FileLayout, ParquetWriter, StatisticsCollector } from '@weir/parquet';
import { type ObjectStore, PART_BYTES, type PartUpload } from '@weir/store';
import type { Retry } from '../maintenance.ts';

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
  readonly layout: Pick<FileLayout, 'fields' | 'statsColumns' | 'hasExactStats'>;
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
      statistics: new StatisticsCollector(layout.fields, layout),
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
    this.written.push({ key, sizeBytes, rows: writer.rowCount, stats: statistics.finish(writer) });
  }
}

/** Writes one object piece by piece, holding at most a part of it. A small object is one plain `put`. */
export class PartWriter {
  sizeBytes = 0;
  private held: Uint8Array[] = [];
  private partCount = 0;
  private upload: PartUpload | undefined;

  constructor(
    private readonly store: ObjectStore,
    readonly key: string,
    private readonly retry: Retry,
  ) {}

  async write(bytes: Uint8Array): Promise<void> {
    this.held.push(bytes);
    this.sizeBytes += bytes.length;
    if (!this.store.startUpload || this.sizeBytes <= (this.partCount + 1) * PART_BYTES) return;
    this.upload ??= await this.retry(() => this.store.startUpload!(this.key));
    while (this.sizeBytes > (this.partCount + 1) * PART_BYTES)
      await this.putPart(this.upload, this.takePart());
  }

  async finish(): Promise<void> {
    const { upload } = this;
    const rest = concatenate(this.held.splice(0));
    if (!upload) return this.retry(() => this.store.put(this.key, rest));
    await this.putPart(upload, rest);
    await this.retry(() => upload.complete());
    this.upload = undefined;
  }

  /** Never throws: parts that stay behind are invisible, and the error that led here matters more. */
  async abandon(): Promise<void> {
    await this.upload?.abort().catch(() => {});
  }

  private takePart(): Uint8Array {
    const pieces: Uint8Array[] = [];
    for (let wanted = PART_BYTES; wanted > 0; ) {
      const next = this.held.shift()!;
      if (next.length > wanted) this.held.unshift(next.subarray(wanted));
      pieces.push(next.subarray(0, wanted));
      wanted -= next.length;
    }
    return concatenate(pieces);
  }

  private async putPart(upload: PartUpload, bytes: Uint8Array): Promise<void> {
    const index = this.partCount++;
    await this.retry(() => upload.putPart(index, bytes));
  }
}
