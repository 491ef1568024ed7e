/** Writes the manifests of one new snapshot. Those of its parent that nothing touches are reused. */

import { hashBytes } from '@weir/columns';
import type { AddFile } from '@weir/delta';
import {
  CONTENT,
  type ContentFile,
  deletedEntry,
  encodeManifest,
  isLive,
  liveFileCount,
  MAX_MANIFEST_ENTRIES,
  type ManifestEntry,
  type ManifestFile,
  planMerges,
  STATUS,
} from '@weir/iceberg';
import { mapLimited } from '@weir/runtime';
import type { Step } from './changes.ts';
import { type Draft, describeDataFile, writeDeleteFile } from './content-files.ts';
import type { Settings } from './settings.ts';

const FILES_AT_ONCE = 8;
const NEW_MANIFEST_ENTRIES = MAX_MANIFEST_ENTRIES / 2;

export class SnapshotWriter {
  private readonly manifests: ManifestFile[] = [];
  /** Data files that the parent lists and that stay, though their deletion vector may change. */
  private readonly staying = new Set<AddFile>();

  constructor(
    private readonly draft: Draft,
    private readonly index: ManifestIndex,
  ) {}

  /** The manifests of a snapshot that reuses none of its parent's. */
  async writeAll(): Promise<ManifestFile[]> {
    await this.add(this.draft.delta.liveFiles());
    return this.manifests;
  }

  async writeStep(parent: readonly ManifestFile[], step: Step, settings: Settings): Promise<ManifestFile[]> {
    const { folder } = this.draft;
    const changes = [...step.files];
    const sought = new Map(
      changes.flatMap(([key, { add, mayBeListed }]) => (mayBeListed ? [[folder.uriOf(key), add]] : [])),
    );
    const hashes = new Set([...sought.keys()].map(hashOfUri));
    const untouched: ManifestFile[] = [];
    for (const manifest of parent.filter((each) => liveFileCount(each) > 0)) {
      const isRewritten =
        this.index.mayHoldAny(manifest, hashes) && (await this.removeFrom(manifest, sought));
      if (!isRewritten) untouched.push(manifest);
    }
    await this.add(changes.flatMap(([, { add }]) => add ?? []));

    const groups = planMerges(untouched, settings);
    for (const group of groups)
      await this.write((await Promise.all(group.map((each) => this.carry(each)))).flat());
    const merged = new Set(groups.flat());
    return [...this.manifests, ...untouched.filter((manifest) => !merged.has(manifest))];
  }

  /** Whether the manifest had anything to remove, and so has been written anew. */
  private async removeFrom(
    manifest: ManifestFile,
    sought: ReadonlyMap<string, AddFile | undefined>,
  ): Promise<boolean> {
    const carried = await this.carry(manifest);
    this.index.note(manifest, carried);
    const entries = carried.map((entry): ManifestEntry => {
      const uri = dataFileOf(entry.data_file);
      if (!sought.has(uri)) return entry;
      const add = sought.get(uri);
      if (!add || manifest.content === CONTENT.deletes) return deletedEntry(entry, this.draft.identity.id);
      this.staying.add(add);
      return entry;
    });
    if (entries.every(isLive)) return false;
    await this.write(entries);
    return true;
  }

  /** A manifest's live entries, as a later manifest must state them. */
  private async carry(manifest: ManifestFile): Promise<ManifestEntry[]> {
    const entries = await this.draft.folder.entriesOf(manifest);
    return entries.filter(isLive).map(({ data_file: file, ...entry }) => ({
      ...entry,
      status: STATUS.existing,
      data_file: { ...file, column_sizes: file.column_sizes ?? [] },
    }));
  }

  private async add(adds: AsyncIterable<AddFile> | Iterable<AddFile>): Promise<void> {
    let batch: AddFile[] = [];
    for await (const add of adds) {
      if (batch.push(add) < NEW_MANIFEST_ENTRIES) continue;
      await this.addBatch(batch);
      batch = [];
    }
    await this.addBatch(batch);
  }

  private async addBatch(adds: readonly AddFile[]): Promise<void> {
    const { draft } = this;
    const { id, sequenceNumber } = draft.identity;
    const entryOf = (file: ContentFile): ManifestEntry => ({
      status: STATUS.added,
      snapshot_id: id,
      sequence_number: sequenceNumber,
      file_sequence_number: sequenceNumber,
      data_file: file,
    });
    const unlisted = adds.filter((add) => !this.staying.has(add));
    const files = await mapLimited(unlisted, FILES_AT_ONCE, (add) => describeDataFile(draft, add));
    await this.write(files.map(entryOf));
    const deletes = await mapLimited(adds, FILES_AT_ONCE, (add) => writeDeleteFile(draft, add));
    await this.write(deletes.filter((file) => file !== undefined).map(entryOf));
  }

  private async write(entries: readonly ManifestEntry[]): Promise<void> {
    if (entries.length === 0) return;
    const { folder, layout, identity } = this.draft;
    const { bytes, description } = encodeManifest(entries, layout, identity);
    const manifest = {
      manifest_path: await folder.write('manifest', identity.sequenceNumber, bytes),
      ...description,
    };
    this.index.note(manifest, entries);
    this.manifests.push(manifest);
  }
}

// Remembers what the current manifests hold, at four bytes a file, so that a removal reads only those it changes.

/** The data file that an entry is, or deletes from. */
function dataFileOf(file: ContentFile): string {
  return file.referenced_data_file ?? file.file_path;
}

function hashOfUri(uri: string): number {
  const bytes = Buffer.from(uri);
  return hashBytes(bytes, 0, bytes.length);
}

export class ManifestIndex {
  private readonly hashes = new Map<string, Int32Array>();

  note(manifest: ManifestFile, entries: readonly ManifestEntry[]): void {
    const hashes = Int32Array.from(entries.filter(isLive), (entry) => hashOfUri(dataFileOf(entry.data_file)));
    this.hashes.set(manifest.manifest_path, hashes);
  }

  /** True of a manifest that this process has neither read nor written. */
  mayHoldAny(manifest: ManifestFile, wanted: ReadonlySet<number>): boolean {
    return (
      wanted.size > 0 && (this.hashes.get(manifest.manifest_path)?.some((hash) => wanted.has(hash)) ?? true)
    );
  }

  keepOnly(manifests: readonly ManifestFile[]): void {
    const current = new Set(manifests.map((manifest) => manifest.manifest_path));
    for (const path of this.hashes.keys()) if (!current.has(path)) this.hashes.delete(path);
  }
}
