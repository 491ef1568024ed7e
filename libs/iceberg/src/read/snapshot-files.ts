/** The files of a snapshot, and those by which two snapshots differ. */
import { mapLimited } from '@weir/runtime';
import { CONTENT, liveFileCount, type ManifestFile } from '../format/manifests.ts';
import type { IcebergSnapshot } from '../format/metadata.ts';
import type { IcebergDefinition, ListedFile } from '../iceberg-definition.ts';
import { DeleteIndex, DeleteResolver, identityOfEntry, type ResolvedVectors } from './deletes.ts';
import type { Listed, ManifestStore, Naming } from './manifest-store.ts';

const READS_AT_ONCE = 8;

/** Entries of data and of deletes. */
export interface Difference {
  readonly added: readonly Listed[];
  readonly removed: readonly Listed[];
}

/** Under the names of one definition. Undefined stands for a table with no snapshot. */
export class SnapshotFiles {
  constructor(
    private readonly manifests: ManifestStore,
    private readonly resolved: ResolvedVectors,
    private readonly table: IcebergDefinition,
    private readonly naming: Naming,
  ) {}

  async *live(snapshot: IcebergSnapshot | undefined): AsyncIterable<ListedFile> {
    const all = await this.manifests.manifestsOf(snapshot);
    const [deletes, resolver] = [await this.deletesIn(all), this.newResolver()];
    for await (const data of this.entries(all.filter(isData))) yield await fileOf(data, deletes, resolver);
  }

  /** It needs no snapshot between the two, and reads only the manifests that just one of them has. */
  async difference(from: IcebergSnapshot | undefined, to: IcebergSnapshot | undefined): Promise<Difference> {
    const [before, after] = [await this.manifests.manifestsOf(from), await this.manifests.manifestsOf(to)];
    const removed = new Map<string, Listed>();
    for await (const entry of this.entries(without(before, after)))
      removed.set(identityOfEntry(entry), entry);
    const added: Listed[] = [];
    for await (const entry of this.entries(without(after, before)))
      if (!removed.delete(identityOfEntry(entry))) added.push(entry);
    return { added, removed: [...removed.values()] };
  }

  /** As a commit's files: one whose deletes have changed is both removed and added. */
  async changes(
    from: IcebergSnapshot | undefined,
    to: IcebergSnapshot,
  ): Promise<{ adds: ListedFile[]; removes: ListedFile[] }> {
    const { added, removed } = await this.difference(from, to);
    const [before, after] = [await this.manifests.manifestsOf(from), await this.manifests.manifestsOf(to)];
    const touched = new DeleteIndex([...added, ...removed].filter((entry) => !isData(entry)));
    const isNew = new Set(added.map(identityOfEntry));
    const staying: Listed[] = [];
    if (![...added, ...removed].every(isData)) {
      for await (const data of this.entries(after.filter(isData)))
        if (!isNew.has(identityOfEntry(data)) && touched.reaching(data).length > 0) staying.push(data);
    }
    const resolver = this.newResolver();
    const filesOf = async (
      entries: readonly Listed[],
      manifests: readonly ManifestFile[],
    ): Promise<ListedFile[]> => {
      const data = [...entries.filter(isData), ...staying];
      const deletes = await this.deletesIn(data.length > 0 ? manifests : []);
      return mapLimited(data, 1, (each) => fileOf(each, deletes, resolver));
    };
    return { adds: await filesOf(added, after), removes: await filesOf(removed, before) };
  }

  async *entries(manifests: readonly ManifestFile[]): AsyncIterable<Listed> {
    const filled = manifests.filter((each) => liveFileCount(each) > 0);
    for (let start = 0; start < filled.length; start += READS_AT_ONCE) {
      const batch = filled.slice(start, start + READS_AT_ONCE);
      for (const listed of await Promise.all(batch.map((each) => this.manifests.listed(each, this.naming))))
        yield* listed;
    }
  }

  private async deletesIn(manifests: readonly ManifestFile[]): Promise<DeleteIndex> {
    const deletes: Listed[] = [];
    for await (const entry of this.entries(manifests.filter((each) => !isData(each)))) deletes.push(entry);
    return new DeleteIndex(deletes);
  }

  private newResolver(): DeleteResolver {
    return new DeleteResolver(this.manifests.reader, this.table, this.naming.metadata, this.resolved);
  }
}

export function isData({ content }: { readonly content: number }): boolean {
  return content === CONTENT.data;
}

function without(manifests: readonly ManifestFile[], others: readonly ManifestFile[]): ManifestFile[] {
  const paths = new Set(others.map((each) => each.manifest_path));
  return manifests.filter((each) => !paths.has(each.manifest_path));
}

async function fileOf(data: Listed, deletes: DeleteIndex, resolver: DeleteResolver): Promise<ListedFile> {
  const { path, uri, manifest, partitionValues, size, stats, sequenceNumber, firstRowId } = data;
  const [modificationTime, tags] = data.arrival;
  const deletionVector = await resolver.vectorOf(data, deletes.reaching(data));
  return {
    path,
    uri,
    manifest,
    partitionValues,
    size,
    stats,
    sequenceNumber,
    firstRowId,
    modificationTime,
    tags: tags ?? undefined,
    deletionVector,
  };
}
