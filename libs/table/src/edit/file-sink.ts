import { columnByteLength, columnFromValues, type Field, type Rows } from '@weir/columns';
import { FileEncoder, type FileLayout } from '@weir/parquet';
import type { DataFile } from '../data-file.ts';
import { uploadDataFiles } from '../upload.ts';
import type { Positions, RowEdit } from './row-edit.ts';

const MAX_BUFFERED_BYTES = 32 << 20;
const CHANGE_TYPE: Field = { name: '_change_type', type: { kind: 'string' }, nullable: true };

export type ChangeType = 'insert' | 'delete' | 'update_preimage' | 'update_postimage';

/** Uploads a stream of a table's rows as files, by partition. */
export class FileSink {
  private readonly encoder: FileEncoder;
  private readonly files: DataFile[] = [];
  private bufferedBytes = 0;

  constructor(
    private readonly edit: RowEdit,
    private readonly layout: FileLayout = edit.table.layout,
    private readonly folder: string = '',
  ) {
    this.encoder = new FileEncoder(layout, {
      compression: edit.context.compression,
      maxBufferedBytes: Infinity,
    });
  }

  async add(rows: Rows): Promise<void> {
    this.encoder.add(rows);
    for (const column of rows.columns) this.bufferedBytes += columnByteLength(column);
    if (this.bufferedBytes >= MAX_BUFFERED_BYTES) await this.finish();
    await this.edit.pace(rows.length * rows.columns.length);
  }

  async finish(): Promise<DataFile[]> {
    const { context, generation } = this.edit;
    this.bufferedBytes = 0;
    const uploaded = await uploadDataFiles(context.store, this.encoder.finish(), {
      batchId: this.edit.newId().toString('hex', 0, 8),
      folder: this.folder,
      partitionColumns: this.layout.partitionColumns,
      generation,
      nowMs: context.clock.nowMs(),
      retry: context.retry,
    });
    this.files.push(...uploaded);
    return this.files;
  }
}

/** The files of a change data feed. A commit that has any must describe all of its changes in them. */
export class ChangeDataSink {
  private readonly sink: FileSink;

  constructor(private readonly edit: RowEdit) {
    const layout = edit.table.layout;
    const withType = { ...layout, fields: [...layout.fields, CHANGE_TYPE], statsColumns: [] };
    this.sink = new FileSink(edit, withType, '_change_data/');
  }

  /** Copies the rows at these ascending positions. */
  async add(file: DataFile, positions: Positions, typeAt: (index: number) => ChangeType): Promise<void> {
    let index = 0;
    for await (const { fields, columns, length } of this.edit.rowsAt(file, positions)) {
      const types = columnFromValues(
        CHANGE_TYPE.type,
        Array.from({ length }, () => typeAt(index++)),
      );
      await this.sink.add({ fields: [...fields, CHANGE_TYPE], columns: [...columns, types], length });
    }
  }

  finish(): Promise<DataFile[]> {
    return this.sink.finish();
  }
}
