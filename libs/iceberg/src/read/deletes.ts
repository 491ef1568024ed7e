/**
 * Gives each data file one vector for all the deletes that reach it. What other engines write may span files, overlap or
 * go by value, so that is worked out by reading it.
 */
import { type Column, formatValue, isNullAt, type StructColumn, valueAt } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { type DeletionVector, type FileReader, fingerprint, NumberList, readFileRows } from '@weir/table';
import { inlineVector, readPositionDeletes, readVector, STORAGE } from '../format/delete-files.ts';
import { CONTENT } from '../format/manifests.ts';
import type { TableMetadata } from '../format/metadata.ts';
import { childrenOf, columnsAlong, unsupported } from '../format/schema.ts';
import { IcebergDefinition } from '../iceberg-definition.ts';
import type { Listed } from './manifest-store.ts';

export const DELETES_FOLDER = 'deletes/';

/** Weir's own hold each position of one data file once, so their row counts are exact. */
const OWN_POSITIONS = /^deletes\/positions-[\da-f-]{36}\.parquet$/;
/** Of deletes that span files, which are held in memory for one listing. */
const MAX_SHARED_ROWS = 4_000_000;
const MAX_REMEMBERED_BYTES = 8 << 20;

/** The delete files of one snapshot. */
export class DeleteIndex {
  private readonly byScope = new Map<string, Listed[]>();

  constructor(deletes: Iterable<Listed>) {
    for (const each of deletes) {
      const scope =
        each.target ??
        (each.content === CONTENT.equalityDeletes && each.isUnpartitioned ? '' : partitionOf(each));
      if (!this.byScope.get(scope)?.push(each)) this.byScope.set(scope, [each]);
    }
  }

  reaching(data: Listed): Listed[] {
    if (this.byScope.size === 0) return [];
    const all = [data.uri, partitionOf(data), ''].flatMap((scope) => this.byScope.get(scope) ?? []);
    const byValue = all.filter(
      (each) => each.content === CONTENT.equalityDeletes && each.sequenceNumber > data.sequenceNumber,
    );
    const byPosition = all.filter(
      (each) => each.content === CONTENT.deletes && each.sequenceNumber >= data.sequenceNumber,
    );
    // A deletion vector includes all earlier deletes by position.
    const vector = byPosition.find(({ blob }) => blob);
    return [...(vector ? [vector] : byPosition), ...byValue];
  }
}

function partitionOf({ partitionValues }: Listed): string {
  return JSON.stringify(partitionValues);
}

/** Tells an entry from any other. Several deletion vectors may share one file. */
export function identityOfEntry({ uri, blob, sequenceNumber }: Listed): string {
  return `${uri} ${blob?.offset} ${sequenceNumber}`;
}

/** What has been worked out, by the data file and its deletes. It serves all versions of a table. */
export class ResolvedVectors {
  private readonly vectors = new Map<string, DeletionVector | undefined>();
  private bytes = 0;

  async get(
    key: string,
    resolve: () => Promise<DeletionVector | undefined>,
  ): Promise<DeletionVector | undefined> {
    if (this.vectors.has(key)) return this.vectors.get(key);
    const vector = await resolve();
    this.bytes += 4 * key.length + (vector?.pathOrInlineDv.length ?? 0);
    if (this.bytes > MAX_REMEMBERED_BYTES) {
      this.vectors.clear();
      this.bytes = 0;
    }
    this.vectors.set(key, vector);
    return vector;
  }
}

/** Lasts for one listing. */
export class DeleteResolver {
  private readonly positions = new Map<string, ReadonlyMap<string, readonly number[]>>();
  private readonly keys = new Map<string, ReadonlySet<string>>();
  private heldRows = 0;

  constructor(
    private readonly reader: FileReader,
    private readonly table: IcebergDefinition,
    private readonly metadata: TableMetadata,
    private readonly resolved: ResolvedVectors,
  ) {}

  async vectorOf(data: Listed, deletes: readonly Listed[]): Promise<DeletionVector | undefined> {
    if (deletes.length === 0) return undefined;
    const stored = deletes.length === 1 ? storedVector(deletes[0]!) : undefined;
    return (
      stored ??
      this.resolved.get(fingerprint(...[data, ...deletes].map(identityOfEntry)), () =>
        this.resolve(data, deletes),
      )
    );
  }

  private async resolve(data: Listed, deletes: readonly Listed[]): Promise<DeletionVector | undefined> {
    const rows = new NumberList();
    const byColumns = new Map<string, Listed[]>();
    for (const each of deletes) {
      const columns = each.equalityIds.join();
      if (each.content === CONTENT.deletes)
        for (const row of await this.positionsIn(each, data)) rows.push(row);
      else if (!byColumns.get(columns)?.push(each)) byColumns.set(columns, [each]);
    }
    for (const group of byColumns.values()) {
      const sets: ReadonlySet<string>[] = [];
      for (const each of group) sets.push(await this.keysIn(each));
      await this.visitKeys(data, group[0]!.equalityIds, (key, row) => {
        if (sets.some((set) => set.has(key))) rows.push(row);
      });
    }
    const distinct = rows
      .finish()
      .sort()
      .filter((row, at, all) => row < data.rows && row !== all[at - 1]);
    return distinct.length > 0 ? inlineVector(distinct) : undefined;
  }

  private async positionsIn(deletes: Listed, data: Listed): Promise<Iterable<number>> {
    if (deletes.blob) return readVector(this.reader, storedVector(deletes)!);
    let positions = this.positions.get(deletes.uri);
    if (!positions && !deletes.target) this.hold(deletes);
    positions ??= await readPositionDeletes(this.reader, deletes);
    if (!deletes.target) this.positions.set(deletes.uri, positions);
    return positions.get(data.uri) ?? [];
  }

  private async keysIn(deletes: Listed): Promise<ReadonlySet<string>> {
    const known = this.keys.get(deletes.uri);
    if (known) return known;
    this.hold(deletes);
    const keys = new Set<string>();
    await this.visitKeys(deletes, deletes.equalityIds, (key) => keys.add(key));
    this.keys.set(deletes.uri, keys);
    return keys;
  }

  private hold({ rows }: Listed): void {
    this.heldRows += rows;
    if (this.heldRows <= MAX_SHARED_ROWS) return;
    const message = `Other engines' delete files in ${this.reader.location} hold more than ${MAX_SHARED_ROWS} rows that span data files`;
    throw new WeirError('stop', 'unsupported_table', message, {
      hint: 'Compact the table with the engine that wrote them.',
    });
  }

  /** A delete still counts after its column is dropped, so the columns may be those of an earlier schema. */
  private async visitKeys(
    file: Listed,
    ids: readonly number[],
    visit: (key: string, row: number) => void,
  ): Promise<void> {
    const { table, metadata } = this;
    const schemas = [table.shape.columns, ...metadata.schemas.toReversed().map(({ fields }) => fields)];
    const columns = schemas.find((each) => ids.every((id) => columnsAlong(each, id)));
    if (!columns || ids.length === 0) throw unsupported(`equality deletes by unknown columns (${file.uri})`);
    const isCurrent = columns === table.shape.columns;
    const paths = ids.map((id) => columnsAlong(columns, id)!);
    const keyed = isCurrent ? table : new IcebergDefinition({ ...table.shape, columns, terms: [] });
    const source = {
      path: file.path,
      size: file.size,
      modificationTime: 0,
      partitionValues: isCurrent ? file.partitionValues : {},
    };
    let position = 0;
    for await (const rows of readFileRows(
      this.reader,
      keyed,
      source,
      paths.map(([top]) => top!.name),
    )) {
      const leaves = paths.map((path, at) =>
        path
          .slice(1)
          .reduce(
            (column: Column, child, depth) =>
              (column as StructColumn).children[childrenOf(path[depth]!.type).indexOf(child)]!,
            rows.columns[at]!,
          ),
      );
      for (let row = 0; row < rows.length; row++)
        visit(
          JSON.stringify(
            leaves.map((leaf) => (isNullAt(leaf, row) ? null : formatValue(leaf.type, valueAt(leaf, row)))),
          ),
          position++,
        );
    }
  }
}

function storedVector({ path, blob, size, rows }: Listed): DeletionVector | undefined {
  const place = { pathOrInlineDv: path, cardinality: rows };
  if (blob) return { ...place, storageType: STORAGE.puffin, offset: blob.offset, sizeInBytes: blob.length };
  return OWN_POSITIONS.test(path)
    ? { ...place, storageType: STORAGE.positions, sizeInBytes: size }
    : undefined;
}
