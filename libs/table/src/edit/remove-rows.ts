/** Takes rows out of data files: with deletion vectors where the table has them, else by copying the rest. */
import {
  type AddFile,
  type DeletionVectorDescriptor,
  DeletionVectorFile,
  inlineDeletionVector,
  keepsRowIds,
  parseStats,
  type RemoveFile,
  removeOf,
  rowTrackingFields,
  type Snapshot,
} from '@weir/delta';
import { WeirError } from '@weir/runtime';
import { parse, stringify } from 'lossless-json';
import { rewriteFiles } from '../rewrite/rewrite.ts';
import { fingerprint } from './number-lists.ts';
import { type Positions, type RowEdit, vectorIdOf } from './row-edit.ts';

/** A copy has fewer rows than its source, so this only keeps it in one piece. */
const MAX_COPY_BYTES = 1 << 30;

export interface Removal {
  readonly file: AddFile;
  /** Rows in the file, deleted ones included. */
  readonly rowCount: number;
  /** Not yet deleted. */
  readonly positions: Positions;
}

export interface FileActions {
  readonly adds: AddFile[];
  readonly removes: RemoveFile[];
}

/** Remembers what it wrote, so that another attempt writes only for the files that another writer changed. */
export class RowRemover {
  private readonly written: Map<string, { readonly id: string; readonly adds: readonly AddFile[] }> =
    new Map();

  constructor(private readonly edit: RowEdit) {}

  async remove(removals: readonly Removal[]): Promise<FileActions> {
    const { store, retry, clock } = this.edit.context;
    let vectors: DeletionVectorFile | undefined;
    const fresh: typeof this.written = new Map();
    for (const removal of removals) {
      const { file, rowCount, positions } = removal;
      const id = fingerprint(vectorIdOf(file), Uint32Array.from(positions));
      if (this.written.get(file.path)?.id === id) continue;
      const deleted = union(await this.edit.deletedRows(file), positions);
      let adds: AddFile[] = [];
      if (deleted.length < rowCount && this.edit.usesDeletionVectors) {
        vectors ??= new DeletionVectorFile(this.edit.newId());
        adds = [{ ...withVector(file, rowCount, vectors.add(deleted)), dataChange: true }];
      } else if (deleted.length < rowCount) {
        adds = await this.copyWithout(file, rowCount, deleted);
      }
      fresh.set(file.path, { id, adds });
      await this.edit.pace(deleted.length);
    }
    if (vectors) {
      const [key, bytes] = [vectors.key, vectors.finish()];
      await retry(() => store.put(key, bytes));
    }
    for (const [path, entry] of fresh) this.written.set(path, entry);
    const nowMs = clock.nowMs();
    return {
      adds: removals.flatMap(({ file }) => this.written.get(file.path)!.adds),
      removes: removals.map(({ file }) => removeOf(file, { nowMs, dataChange: true })),
    };
  }

  private async copyWithout(file: AddFile, rowCount: number, deleted: Uint32Array): Promise<AddFile[]> {
    const { context, table, generation } = this.edit;
    assertRowIdsCanBeKept(table);
    const { adds } = await rewriteFiles({
      ...context,
      snapshot: table,
      generation,
      files: [{ ...file, deletionVector: inlineDeletionVector(deleted) }],
      rowCounts: new Map([[file.path, rowCount - deleted.length]]),
      signal: undefined,
      targetFileSizeBytes: MAX_COPY_BYTES,
      zOrderBy: [],
    });
    return adds.map((add) => ({ ...add, dataChange: true }));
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
export function withVector(
  file: AddFile,
  rowCount: number,
  deletionVector: DeletionVectorDescriptor,
): AddFile {
  const known = parseStats(file);
  if (known?.tightBounds === false && known.numRecords === rowCount) return { ...file, deletionVector };
  const stats = stringify({
    ...(known && (parse(file.stats!) as object)),
    numRecords: rowCount,
    tightBounds: false,
  });
  return { ...file, stats, deletionVector };
}

export function assertRowIdsCanBeKept({ metadata }: Pick<Snapshot, 'metadata'>): void {
  if (!keepsRowIds(metadata) || rowTrackingFields(metadata).length > 0) return;
  const message =
    'Rewriting files would change row ids: the table has the feature rowTracking but no columns to keep them in';
  throw new WeirError('stop', 'unsupported_table', message, {
    hint: 'Set delta.rowTracking.materializedRowIdColumnName and delta.rowTracking.materializedRowCommitVersionColumnName.',
  });
}
