import { parse, stringify } from 'lossless-json';
import { type DataFile, type DeletionVector, parseStats, vectorIdOf } from '../data-file.ts';
import { assertRowIdsCanBeKept, type VectorFile } from '../definition.ts';
import { rewriteFiles } from '../rewrite/rewrite.ts';
import { fingerprint } from './number-lists.ts';
import type { Positions, RowEdit } from './row-edit.ts';

/** A copy has fewer rows than its source, so this only keeps it in one piece. */
const MAX_COPY_BYTES = 1 << 30;

export interface Removal {
  readonly file: DataFile;
  /** Rows in the file, deleted ones included. */
  readonly rowCount: number;
  /** Not yet deleted. */
  readonly positions: Positions;
}

export interface FileActions {
  readonly adds: DataFile[];
  readonly removes: DataFile[];
}

/** Remembers what it wrote, so that another attempt writes only for the files that another writer changed. */
export class RowRemover {
  private readonly written: Map<string, { readonly id: string; readonly adds: readonly DataFile[] }> =
    new Map();

  constructor(private readonly edit: RowEdit) {}

  async remove(removals: readonly Removal[]): Promise<FileActions> {
    const { context, table, generation } = this.edit;
    let vectors: VectorFile | undefined;
    const fresh: typeof this.written = new Map();
    for (const removal of removals) {
      const { file, rowCount, positions } = removal;
      const id = fingerprint(vectorIdOf(file), Uint32Array.from(positions));
      if (this.written.get(file.path)?.id === id) continue;
      const deleted = union(await this.edit.deletedRows(file), positions);
      let adds: DataFile[] = [];
      if (deleted.length < rowCount && table.usesDeletionVectors) {
        vectors ??= table.format.newVectorFile?.(this.edit.newId());
        const vector = vectors?.add(deleted) ?? table.format.inlineVector(deleted);
        adds = [{ ...withVector(file, rowCount, vector), generation: file.generation ?? generation }];
      } else if (deleted.length < rowCount) {
        adds = await this.copyWithout(file, rowCount, deleted);
      }
      fresh.set(file.path, { id, adds });
      await this.edit.pace(deleted.length);
    }
    if (vectors) {
      const [key, bytes] = [vectors.key, vectors.finish()];
      await context.retry(() => context.store.put(key, bytes));
    }
    for (const [path, entry] of fresh) this.written.set(path, entry);
    return {
      adds: removals.flatMap(({ file }) => this.written.get(file.path)!.adds),
      removes: removals.map(({ file }) => file),
    };
  }

  private async copyWithout(file: DataFile, rowCount: number, deleted: Uint32Array): Promise<DataFile[]> {
    const { context, table, generation } = this.edit;
    assertRowIdsCanBeKept(table);
    const { adds } = await rewriteFiles({
      ...context,
      snapshot: table,
      generation,
      files: [{ ...file, deletionVector: table.format.inlineVector(deleted) }],
      rowCounts: new Map([[file.path, rowCount - deleted.length]]),
      signal: undefined,
      targetFileSizeBytes: MAX_COPY_BYTES,
      zOrderBy: [],
    });
    return adds;
  }
}

function union(deleted: Uint32Array, positions: Positions): Uint32Array {
  const all = new Uint32Array(deleted.length + positions.length);
  for (let at = 0, old = 0, added = 0; at < all.length; at++) {
    const isOldNext =
      added === positions.length || (old < deleted.length && deleted[old]! < positions[added]!);
    all[at] = isOldNext ? deleted[old++]! : positions[added++]!;
  }
  return all;
}

/** A file with a vector must state its row count, and that its bounds may describe deleted rows. */
export function withVector(file: DataFile, rowCount: number, deletionVector: DeletionVector): DataFile {
  const known = parseStats(file);
  if (known?.tightBounds === false && known.numRecords === rowCount) return { ...file, deletionVector };
  const stats = stringify({
    ...(known && (parse(file.stats!) as object)),
    numRecords: rowCount,
    tightBounds: false,
  });
  return { ...file, stats, deletionVector };
}
