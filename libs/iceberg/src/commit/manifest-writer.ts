/** Writes the manifests of one change. After a lost race it is asked again, and writes only for those that are new to it. */
import assert from 'node:assert';
import { mapLimited } from '@weir/runtime';
import { type Change, comparablePath, type DataFile } from '@weir/table';
import type { Long } from '../format/avro.ts';
import {
  CONTENT,
  type ContentFile,
  deletedEntry,
  encodeManifest,
  isLive,
  liveFileCount,
  type ManifestEntry,
  type ManifestFile,
  STATUS,
} from '../format/manifests.ts';
import { MAX_MANIFEST_ENTRIES, planMerges } from '../format/merges.ts';
import type { Specs } from '../format/partitions.ts';
import type { IcebergDefinition } from '../iceberg-definition.ts';
import type { IcebergVersion } from '../iceberg-version.ts';
import { mergeSettings } from '../properties.ts';
import { MANIFEST_FOLDER, targetOf } from '../read/manifest-store.ts';
import { isData } from '../read/snapshot-files.ts';
import { REMOVALS_PREFIX } from '../retention.ts';
import { type NewFile, NewFiles, type WriteContext } from './new-files.ts';

const NEW_MANIFEST_ENTRIES = MAX_MANIFEST_ENTRIES / 2;
const MANIFESTS_AT_ONCE = 4;
/** In a manifest that was written before its snapshot had a sequence number. */
const UNNUMBERED = Number.MAX_SAFE_INTEGER;

export interface WrittenManifests {
  readonly manifests: readonly ManifestFile[];
  readonly added: readonly ContentFile[];
  readonly removed: readonly ContentFile[];
}

interface Rewritten {
  readonly manifest: ManifestFile;
  readonly removed: readonly ContentFile[];
}

export class ManifestWriter {
  private readonly rewritten = new Map<string, Rewritten>();
  private readonly merged = new Map<string, ManifestFile>();
  private fresh:
    | { readonly files: readonly NewFile[]; readonly manifests: readonly ManifestFile[] }
    | undefined;
  private split:
    | { readonly fresh: DataFile[]; readonly staying: DataFile[]; readonly gone: ReadonlySet<string> }
    | undefined;

  constructor(
    private readonly context: WriteContext,
    private readonly change: Change,
    /** The table as the change leaves it. */
    private readonly table: IcebergDefinition,
    private readonly specs: Specs,
    private readonly snapshotId: Long,
    private readonly generation: bigint,
  ) {}

  async write(parent: IcebergVersion, sequenceNumber: number): Promise<WrittenManifests> {
    const { context, table, specs, generation } = this;
    const inherited = (await context.manifests.manifestsOf(parent.parts.snapshot)).filter(
      (each) => liveFileCount(each) > 0,
    );
    this.split ??= await this.splitAdds(parent, inherited);
    const { fresh, staying, gone } = this.split;
    if (!this.fresh) {
      const files = await new NewFiles(
        context,
        table,
        { metadata: parent.parts.metadata, specs },
        generation,
      ).describe(fresh, staying);
      this.fresh = { files, manifests: await this.writeAdded(files) };
    }

    const isGone = (uri: string): boolean => gone.has(comparablePath(context.manifests.pathOf(uri)));
    const data = await this.removing(
      parent,
      inherited.filter(isData),
      gone.size > 0 ? '' : undefined,
      ({ uri }) => isGone(uri),
    );
    assert.equal(
      data.flatMap(({ removed }) => removed).length,
      gone.size,
      'a removed file is not in the table once',
    );
    // Deletes that are older than all data reach nothing, now or ever.
    const oldest = Math.min(
      sequenceNumber,
      ...data.flatMap(({ manifest }) => (liveFileCount(manifest) > 0 ? manifest.min_sequence_number : [])),
    );
    const changed = new Set([...gone, ...staying.map(({ path }) => comparablePath(path))]);
    const deletes = await this.removing(
      parent,
      inherited.filter((each) => !isData(each)),
      changed.size > 0 ? String(oldest) : undefined,
      ({ target, sequenceNumber: own }) =>
        target === undefined ? own < oldest : changed.has(comparablePath(context.manifests.pathOf(target))),
    );

    const carried = [...data, ...deletes];
    const untouched = carried.flatMap(({ manifest, removed }) => (removed.length === 0 ? manifest : []));
    const own = [
      ...this.fresh.manifests,
      ...carried.flatMap(({ manifest, removed }) => (removed.length > 0 ? manifest : [])),
    ];
    const numbered = (manifest: ManifestFile): ManifestFile =>
      manifest.sequence_number === UNNUMBERED
        ? {
            ...manifest,
            sequence_number: sequenceNumber,
            min_sequence_number: Math.min(manifest.min_sequence_number, sequenceNumber),
          }
        : manifest;
    return {
      manifests: [...own, ...(await this.merging(parent, untouched))].map(numbered),
      added: this.fresh.files.map(({ file }) => file),
      removed: carried.flatMap(({ removed }) => removed),
    };
  }

  /**
   * A file that is both removed and added only gets another vector. A restore may bring rows back, though, and deletes
   * that span files would go on hiding those. So where there are any, it adds the file anew.
   */
  private async splitAdds(
    parent: IcebergVersion,
    inherited: readonly ManifestFile[],
  ): Promise<NonNullable<ManifestWriter['split']>> {
    const { adds = [], removes = [], replacesWholeFiles } = this.change;
    const gone = new Set(removes.map(({ path }) => comparablePath(path)));
    let staying = adds.filter(({ path }) => gone.has(comparablePath(path)));
    if (replacesWholeFiles && staying.length > 0) {
      for await (const { target } of parent.files.entries(inherited.filter((each) => !isData(each))))
        if (target === undefined) staying = [];
    }
    for (const { path } of staying) gone.delete(comparablePath(path));
    const stays = new Set(staying);
    return { fresh: adds.filter((add) => !stays.has(add)), staying, gone };
  }

  /** `rule` stands for `isRemoved` in the cache. Undefined if it holds of nothing. */
  private removing(
    parent: IcebergVersion,
    manifests: readonly ManifestFile[],
    rule: string | undefined,
    isRemoved: (entry: {
      readonly uri: string;
      readonly target: string | undefined;
      readonly sequenceNumber: number;
    }) => boolean,
  ): Promise<Rewritten[]> {
    return mapLimited(manifests, MANIFESTS_AT_ONCE, async (manifest) => {
      const key = `${rule} ${manifest.manifest_path} ${manifest.first_row_id}`;
      const known = this.rewritten.get(key);
      if (known) return known;
      if (
        rule === undefined ||
        !(await this.context.manifests.listed(manifest, parent.naming)).some(isRemoved)
      )
        return { manifest, removed: [] };
      const entries = (await this.carry(parent, manifest)).map((entry) => {
        const { data_file: file, sequence_number: sequenceNumber } = entry;
        return isRemoved({ uri: file.file_path, target: targetOf(file), sequenceNumber: sequenceNumber! })
          ? deletedEntry(entry, this.snapshotId)
          : entry;
      });
      const removed = entries.flatMap((entry) => (isLive(entry) ? [] : entry.data_file));
      const rewritten = { manifest: await this.store(manifest.partition_spec_id, entries), removed };
      this.rewritten.set(key, rewritten);
      return rewritten;
    });
  }

  private async merging(parent: IcebergVersion, manifests: readonly ManifestFile[]): Promise<ManifestFile[]> {
    const settings = mergeSettings(this.table.properties);
    // Oldest first, so that the groups stay the same when others add manifests.
    const groups = settings ? planMerges(manifests.toReversed(), settings) : [];
    const replacements = new Map<ManifestFile, ManifestFile[]>();
    for (const group of groups) {
      const key = group.map((each) => `${each.manifest_path} ${each.first_row_id}`).join();
      if (!this.merged.has(key)) {
        const entries = await mapLimited(group.toReversed(), MANIFESTS_AT_ONCE, (each) =>
          this.carry(parent, each),
        );
        this.merged.set(key, await this.store(group[0]!.partition_spec_id, entries.flat()));
      }
      for (const each of group) replacements.set(each, each === group.at(-1) ? [this.merged.get(key)!] : []);
    }
    return manifests.flatMap((each) => replacements.get(each) ?? each);
  }

  private carry({ parts: { metadata } }: IcebergVersion, manifest: ManifestFile): Promise<ManifestEntry[]> {
    return this.context.manifests.carry(manifest, { metadata, specs: this.specs });
  }

  /** Their entries leave out the sequence number, so they serve whichever the commit gets. */
  private async writeAdded(files: readonly NewFile[]): Promise<ManifestFile[]> {
    const open = new Map<string, ManifestEntry[]>();
    const groups: { specId: number; entries: ManifestEntry[] }[] = [];
    for (const { specId, file, arrival } of files) {
      const kind = `${specId} ${file.content === CONTENT.data}`;
      if ((open.get(kind)?.length ?? NEW_MANIFEST_ENTRIES) === NEW_MANIFEST_ENTRIES) {
        open.set(kind, []);
        groups.push({ specId, entries: open.get(kind)! });
      }
      open.get(kind)!.push({
        status: STATUS.added,
        snapshot_id: this.snapshotId,
        sequence_number: null,
        file_sequence_number: null,
        data_file: file,
        arrival,
      });
    }
    return mapLimited(groups, MANIFESTS_AT_ONCE, ({ specId, entries }) => this.store(specId, entries));
  }

  private async store(specId: number, entries: readonly ManifestEntry[]): Promise<ManifestFile> {
    const { manifests, random } = this.context;
    const { bytes, description } = encodeManifest(entries, this.specs.layoutOf(specId), {
      id: this.snapshotId,
      sequenceNumber: UNNUMBERED,
    });
    const prefix = entries.every(isLive) ? `${MANIFEST_FOLDER}manifest-` : REMOVALS_PREFIX;
    return { manifest_path: await manifests.write(`${prefix}${random.uuid()}.avro`, bytes), ...description };
  }
}
