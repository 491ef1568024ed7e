/** Remembers what the current manifests hold, at four bytes a file, so that a removal reads only those it changes. */
import { hashBytes } from '@weir/columns';
import { type ContentFile, isLive, type ManifestEntry, type ManifestFile } from '../format/manifests.ts';

/** The data file that an entry is, or deletes from. */
export function dataFileOf(file: ContentFile): string {
  return file.referenced_data_file ?? file.file_path;
}

export function hashOfUri(uri: string): number {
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
