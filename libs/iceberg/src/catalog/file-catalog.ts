/**
 * A table without a catalog service: whoever creates `vN.metadata.json` owns version N. `version-hint.text` only
 * tells where to start looking, though some readers look no further.
 *
 * Deleting old versions frees their names, so a process that slept through many can create one that never counts. The
 * newest version is never deleted. Where commits delete, a listing therefore decides, and elsewhere the hint does.
 */
import { type Clock, messageOf, type Random, WeirError } from '@weir/runtime';
import { type ObjectStore, urlOf } from '@weir/store';
import {
  formatJson,
  metadataIn,
  parseJson,
  type TableLayout,
  type TableMetadata,
} from '../format/metadata.ts';
import { unsupported } from '../format/schema.ts';
import { applyUpdate, type Catalog, newMetadata, type Properties, type Update } from './catalog.ts';

export const DELETES_AFTER_COMMIT = 'write.metadata.delete-after-commit.enabled';
export const PREVIOUS_VERSIONS = 'write.metadata.previous-versions-max';

const LOGGED_VERSIONS = 10;
const DELETED_AT_ONCE = 10;
const MAX_READS = 5;
/** Past this, others are committing so often that one of them will write the hint. */
const MAX_HINT_WRITES = 10;

export interface MetadataFolder {
  readonly store: ObjectStore;
  /** The table's location. */
  readonly uri: string;
  /** The folder's key, with its slash. */
  readonly prefix: string;
  damaged(uri: string, reason: string): WeirError;
}

export class FileCatalog implements Catalog {
  readonly isService = false;
  private readonly hintKey: string;
  private readonly versions = new WeakMap<TableMetadata, number>();
  private newest: TableMetadata | undefined;

  constructor(
    private readonly folder: MetadataFolder,
    private readonly clock: Clock,
    private readonly random: Random,
  ) {
    this.hintKey = `${folder.prefix}version-hint.text`;
  }

  get name(): string {
    return this.folder.uri;
  }

  async load(): Promise<TableMetadata | undefined> {
    const known = this.newest;
    let version =
      known && deletesAfterCommit(known) ? (await this.list()).at(-1) : await this.newestProbed(known);
    if (known && version === this.versions.get(known)) return known;
    for (let reads = 0; version !== undefined; reads++) {
      const metadata = await this.read(version);
      // The name may have been freed since it was found, and even taken again.
      const newest = metadata && !deletesAfterCommit(metadata) ? version : (await this.list()).at(-1);
      if (metadata && newest !== undefined && newest <= version + LOGGED_VERSIONS) {
        this.versions.set(metadata, version);
        this.newest = metadata;
        return metadata;
      }
      if (reads === MAX_READS)
        throw new WeirError('transient', 'log_changed', `${this.uriOf(version)} vanished while in use`);
      version = newest;
    }
    this.newest = undefined;
    return undefined;
  }

  /** Nothing is written until the first commit, so readers never see the table empty. */
  async create(layout: TableLayout, properties: Properties): Promise<TableMetadata> {
    return newMetadata(layout, properties, {
      uuid: this.random.uuid(),
      location: this.folder.uri,
      nowMs: this.clock.nowMs(),
    });
  }

  async commit(base: TableMetadata, update: Update): Promise<TableMetadata | 'conflict'> {
    const previous = this.versions.get(base) ?? 0;
    const version = previous + 1;
    const applied = applyUpdate(base, update, this.clock.nowMs());
    if (/^gzip$/i.test(applied.properties['write.metadata.compression-codec'] ?? ''))
      throw unsupported('compressed metadata and no catalog');
    const logged =
      previous === 0
        ? []
        : [{ 'metadata-file': this.uriOf(previous), 'timestamp-ms': base['last-updated-ms'] }];
    const metadata = {
      ...applied,
      'metadata-log': [...base['metadata-log'], ...logged].slice(-keptVersions(applied)),
    };
    if ((await this.folder.store.create(this.keyOf(version), Buffer.from(formatJson(metadata)))) === 'exists')
      return 'conflict';
    const listed = previous === 0 || deletesAfterCommit(base) ? await this.list() : undefined;
    const isStale = listed
      ? (listed.at(-1) ?? Infinity) > version + LOGGED_VERSIONS
      : await this.isLeftBehind(previous);
    if (isStale) return 'conflict';
    this.versions.set(metadata, version);
    if (version > (this.newest ? this.versions.get(this.newest)! : 0)) this.newest = metadata;
    await this.writeHint(version);
    if (listed && deletesAfterCommit(metadata))
      await this.deleteOld(listed.filter((each) => each < version - keptVersions(metadata)));
    return metadata;
  }

  mayAccept(base: TableMetadata, now: TableMetadata): boolean {
    return this.versions.get(base) === this.versions.get(now);
  }

  async repair(): Promise<void> {
    const version = this.newest && this.versions.get(this.newest)!;
    if (version && ((await this.readHint()) ?? 0) < version) await this.writeHint(version);
  }

  /** Whether this is a version that the table, as last loaded, has outgrown. */
  isObsolete(key: string): boolean {
    return (
      (this.versionOf(key) ?? Infinity) <
      (this.newest ? this.versions.get(this.newest)! : 0) - LOGGED_VERSIONS
    );
  }

  private async newestProbed(known: TableMetadata | undefined): Promise<number | undefined> {
    const version = known && this.versions.get(known);
    if (version !== undefined) {
      const [isOld, hasNext] = await Promise.all([this.isLeftBehind(version), this.exists(version + 1)]);
      if (!isOld && !hasNext) return version;
    }
    const hinted = await this.readHint();
    const start = hinted !== undefined && (await this.exists(hinted)) ? hinted : (await this.list()).at(-1);
    return start === undefined ? undefined : this.newestFrom(start);
  }

  /**
   * Whether newer versions may exist even if the very next one does not. VACUUM deletes old versions in no useful order
   * and may stop half-way, so one can outlast its successors, and then only the hint tells.
   */
  private async isLeftBehind(version: number): Promise<boolean> {
    const [isThere, hinted = 0] = await Promise.all([this.exists(version), this.readHint()]);
    return !isThere || (hinted > version + LOGGED_VERSIONS && (await this.exists(hinted)));
  }

  /** A slow write can land on top of a newer hint, so each writer looks for a newer version afterwards. */
  private async writeHint(from: number): Promise<void> {
    for (let version = from, writes = 0; writes < MAX_HINT_WRITES; writes++) {
      await this.folder.store.put(this.hintKey, Buffer.from(String(version)));
      const isListed = this.newest && deletesAfterCommit(this.newest);
      const newest = isListed ? ((await this.list()).at(-1) ?? version) : await this.newestFrom(version);
      if (newest === version) return;
      version = newest;
    }
  }

  /** The commit has landed, so a fault here fails nothing. A later one deletes these too. */
  private async deleteOld(versions: readonly number[]): Promise<void> {
    if (versions.length < DELETED_AT_ONCE) return;
    await this.folder.store.delete(versions.map((version) => this.keyOf(version))).catch((error: unknown) => {
      if (!(error instanceof WeirError)) throw error;
    });
  }

  private async readHint(): Promise<number | undefined> {
    const text = Buffer.from((await this.folder.store.get(this.hintKey)) ?? [])
      .toString()
      .trim();
    return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
  }

  private async newestFrom(start: number): Promise<number> {
    let version = start;
    while (await this.exists(version + 1)) version++;
    return version;
  }

  /** Ascending. */
  private async list(): Promise<number[]> {
    const versions: number[] = [];
    for await (const { key } of this.folder.store.list(`${this.folder.prefix}v`))
      versions.push(this.versionOf(key) ?? 0);
    return versions.filter(Boolean).sort((a, b) => a - b);
  }

  private async exists(version: number): Promise<boolean> {
    return (await this.folder.store.head(this.keyOf(version))) !== undefined;
  }

  private async read(version: number): Promise<TableMetadata | undefined> {
    const bytes = await this.folder.store.get(this.keyOf(version));
    if (!bytes) return undefined;
    let json: unknown;
    try {
      json = parseJson(Buffer.from(bytes).toString());
    } catch (error) {
      throw this.folder.damaged(this.uriOf(version), messageOf(error));
    }
    const metadata = metadataIn(json);
    if (!metadata)
      throw this.folder.damaged(this.uriOf(version), 'it is not the metadata of an Iceberg table');
    return metadata;
  }

  private keyOf(version: number): string {
    return `${this.folder.prefix}v${version}.metadata.json`;
  }

  private uriOf(version: number): string {
    return `${urlOf(this.folder.store)}/${this.keyOf(version)}`;
  }

  private versionOf(key: string): number | undefined {
    const version = Number(/\/v(\d+)\.metadata\.json$/.exec(key)?.[1]);
    return key === this.keyOf(version) ? version : undefined;
  }
}

function deletesAfterCommit({ properties }: TableMetadata): boolean {
  return properties[DELETES_AFTER_COMMIT]?.toLowerCase() === 'true';
}

/** Never fewer than `LOGGED_VERSIONS`, so that a version so close to the newest has never been deleted. */
function keptVersions(metadata: TableMetadata): number {
  return Math.max(LOGGED_VERSIONS, Number(metadata.properties[PREVIOUS_VERSIONS]) || 0);
}
