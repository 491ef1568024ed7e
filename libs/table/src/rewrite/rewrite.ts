/** Writes the live rows of some files of one partition into new files, for OPTIMIZE and ALTER. It commits nothing. */

import { type Rows, takeRows } from '@weir/columns';
import { type Compression, type FileLayout, storedFieldsOf } from '@weir/parquet';
import type { Clock, Random } from '@weir/runtime';
import {
  DATA_TIME_TAG,
  type DataFile,
  dataTimeOf,
  liveRowsOf,
  TIER_TAG,
  tierOf,
  totalBytes,
  Z_ORDER_TAG,
} from '../data-file.ts';
import { type Definition, unstoredFieldsOf } from '../definition.ts';
import { FileSink } from '../edit/file-sink.ts';
import { RowEdit } from '../edit/row-edit.ts';
import { partitionFolder, pathOfKey } from '../paths.ts';
import { contentDigest, dataFileKey, nameTag } from '../upload.ts';
import { type Input, readInput } from './input.ts';
import { Output, type OutputOptions, PartWriter, type WrittenFile } from './output.ts';
import { Sample } from './z-order.ts';

/** Column data in a row group. */
const ROW_GROUP_BYTES = 16 << 20;
/** Clustering has several files open, each holding a row group and a part. They share this much of either. */
const CLUSTERING_BYTES = 48 << 20;
const CLUSTERED_ROW_GROUP_BYTES = 8 << 20;
/** A row's cell is noted in one byte, for up to so many rows. */
const MAX_CELLS = 256;
const MAX_MAPPED_ROWS = 128 << 20;

/** Gives rows the columns of another definition of their table. */
export interface Reshape {
  readonly table: Definition;
  /** Rows may move to other partitions. Then `apply` gets partition columns too, and the rows lose their order. */
  readonly repartitions: boolean;
  apply(rows: Rows): Rows;
}

export interface Rewrite extends Input {
  readonly targetFileSizeBytes: number;
  readonly zOrderBy: readonly string[];
  /** Not together with `zOrderBy`. */
  readonly reshape?: Reshape | undefined;
  readonly generation: bigint;
  readonly compression: Compression;
  readonly clock: Clock;
  readonly random: Random;
}

export interface Rewritten {
  readonly adds: DataFile[];
  readonly rows: number;
  /**
   * Absent if `adds` hold the rows in the order in which they were read. Otherwise they hold one cell after another,
   * each in that order, and this has the cell of each row. It is empty where nobody could use it.
   */
  readonly cellOfRow?: Uint8Array | undefined;
}

interface Added extends Pick<Rewritten, 'cellOfRow'> {
  readonly rowsRead: number;
  readonly adds: readonly DataFile[];
}

interface Written extends Pick<Rewritten, 'cellOfRow'> {
  readonly rowsRead: number;
  readonly files: readonly WrittenFile[];
}

export async function rewriteFiles(rewrite: Rewrite): Promise<Rewritten> {
  const { snapshot, reshape } = rewrite;
  const target = reshape?.table ?? snapshot;
  const { layout } = target;
  const hidden = snapshot.rowIdFields;
  const partitionColumns = reshape?.repartitions ? [] : unstoredFieldsOf(snapshot);
  const columnNames = [...snapshot.fields, ...hidden]
    .filter((field) => !partitionColumns.includes(field))
    .map(({ name }) => name);

  const write = reshape?.repartitions ? repartition : withinPartition;
  const { rowsRead, adds, cellOfRow } = await write(rewrite, columnNames, {
    ...layout,
    fields: [...layout.fields, ...hidden],
  });
  const rows = adds.reduce((sum, add) => sum + liveRowsOf(add)!, 0);
  if (rows !== rowsRead) throw new Error(`A rewrite read ${rowsRead} rows and wrote ${rows}`);

  const tags = tagsOf(rewrite);
  return { adds: adds.map((add) => ({ ...add, tags })), rows, cellOfRow };
}

function tagsOf({ files, zOrderBy, reshape }: Rewrite): DataFile['tags'] {
  const highest = (of: (file: DataFile) => number): number =>
    files.reduce((most, file) => Math.max(most, of(file)), 0);
  const isCopy = files.length === 1;
  const kept = isCopy && !reshape ? files[0]!.tags?.[Z_ORDER_TAG] : undefined;
  const clustering = zOrderBy.length > 0 ? JSON.stringify(zOrderBy) : kept;
  return {
    [DATA_TIME_TAG]: String(highest(dataTimeOf)),
    [TIER_TAG]: String(highest(tierOf) + (isCopy ? 0 : 1)),
    ...(clustering && { [Z_ORDER_TAG]: clustering }),
  };
}

async function withinPartition(rewrite: Rewrite, columnNames: string[], layout: FileLayout): Promise<Added> {
  const { partitionValues } = rewrite.files[0]!;
  const { partitionColumns } = layout;
  const write = rewrite.zOrderBy.length > 0 && cellsWanted(rewrite) > 1 ? cluster : concatenate;
  const { rowsRead, files, cellOfRow } = await write(rewrite, columnNames, {
    layout: { ...layout, fields: storedFieldsOf(layout) },
    compression: rewrite.compression,
    // Cells are only about equal. Slack saves a large one from shedding a sliver that spans the same range.
    maxFileBytes: rewrite.targetFileSizeBytes * (rewrite.zOrderBy.length > 0 ? 2 : 1),
    rowGroupBytes: ROW_GROUP_BYTES,
    startObject: objectStarter(rewrite, partitionFolder(partitionColumns, partitionValues)),
  });
  const adds = files.map(({ key, sizeBytes, stats }) => ({
    path: pathOfKey(key),
    partitionValues,
    size: sizeBytes,
    modificationTime: rewrite.clock.nowMs(),
    stats,
    generation: rewrite.generation,
  }));
  return { rowsRead, adds, cellOfRow };
}

/** Any number of partitions share one buffer, so the files can be small. Compaction merges them later. */
async function repartition(rewrite: Rewrite, columnNames: string[], layout: FileLayout): Promise<Added> {
  const reshape = rewrite.reshape!;
  const sink = new FileSink(new RowEdit(rewrite, reshape.table, rewrite.generation), layout);
  let rowsRead = 0;
  for await (const rows of readInput(rewrite, columnNames)) {
    rowsRead += rows.length;
    await sink.add(reshape.apply(rows));
  }
  return { rowsRead, adds: await sink.finish() };
}

/**
 * A streamed file needs its name before its bytes are known, so a random id stands in for their hash. No other
 * attempt or process has that id, so one name still never has two contents.
 */
function objectStarter(
  { store, generation, retry, random, clock }: Rewrite,
  folder: string,
): () => PartWriter {
  const digest = contentDigest(Buffer.from(random.uuid()));
  const batchId = Buffer.from(digest).toString('hex', 0, 8);
  const tag = nameTag(digest, { generation, nowMs: clock.nowMs() });
  let index = 0;
  return () => new PartWriter(store, dataFileKey(folder, batchId, index++, tag), retry);
}

async function concatenate(
  rewrite: Rewrite,
  columnNames: string[],
  options: OutputOptions,
): Promise<Written> {
  const output = new Output(options);
  let rowsRead = 0;
  const files = await fill([output], readInput(rewrite, columnNames), (rows) => {
    rowsRead += rows.length;
    return output.add(rewrite.reshape?.apply(rows) ?? rows);
  });
  return { rowsRead, files };
}

function cellsWanted({ files, targetFileSizeBytes }: Rewrite): number {
  return Math.min(MAX_CELLS, Math.ceil(totalBytes(files) / targetFileSizeBytes));
}

/** Samples the keys, then reads the input once for every few cells. Nothing is sorted, so nothing is held. */
async function cluster(rewrite: Rewrite, columnNames: string[], options: OutputOptions): Promise<Written> {
  const { zOrderBy, targetFileSizeBytes } = rewrite;
  const sample = new Sample();
  let rowsRead = 0;
  for await (const { columns, length } of readInput(rewrite, zOrderBy)) {
    sample.add(columns, length);
    rowsRead += length;
  }
  const cells = sample.cells(cellsWanted(rewrite));
  const isMapped = rewrite.snapshot.usesDeletionVectors && rowsRead <= MAX_MAPPED_ROWS;
  const cellOfRow = new Uint8Array(isMapped ? rowsRead : 0);

  const keyIndexes = zOrderBy.map((name) => columnNames.indexOf(name));
  const rowGroupBytes = Math.min(CLUSTERED_ROW_GROUP_BYTES, Math.max(targetFileSizeBytes, 1 << 20));
  const cellsAtOnce = Math.floor(CLUSTERING_BYTES / rowGroupBytes);
  const files: WrittenFile[] = [];
  for (let first = 0; first < cells.count; first += cellsAtOnce) {
    const outputs = Array.from(
      { length: Math.min(cellsAtOnce, cells.count - first) },
      () => new Output({ ...options, rowGroupBytes }),
    );
    let start = 0;
    const distribute = async ({ columns, length }: Rows): Promise<void> => {
      const keys = keyIndexes.map((index) => columns[index]!);
      const rowsByCell = cells.assign(keys, length);
      for (const [index, output] of outputs.entries()) {
        const chosen = Int32Array.from(rowsByCell[first + index]!);
        if (isMapped) for (const row of chosen) cellOfRow[start + row] = first + index;
        await output.add({
          columns: columns.map((column) => takeRows(column, chosen)),
          length: chosen.length,
        });
      }
      start += length;
    };
    files.push(...(await fill(outputs, readInput(rewrite, columnNames), distribute)));
  }
  return { rowsRead, files, cellOfRow };
}

async function fill(
  outputs: readonly Output[],
  input: AsyncIterable<Rows>,
  consume: (rows: Rows) => Promise<void>,
): Promise<WrittenFile[]> {
  try {
    for await (const rows of input) await consume(rows);
    const files: WrittenFile[] = [];
    for (const output of outputs) files.push(...(await output.finish()));
    return files;
  } catch (error) {
    for (const output of outputs) await output.abandon();
    throw error;
  }
}
