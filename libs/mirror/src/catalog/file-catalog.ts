/**
 * A table without a catalog service: whoever creates `vN.metadata.json` owns version N. `version-hint.text` only
 * tells where to start looking, though some readers look no further.
 */
import { type Clock, messageOf, type Random } from '@weir/runtime';
import { damaged, type IcebergFolder, METADATA_FOLDER } from '../folder.ts';
import type { Layout } from '../format/layout.ts';
import {
  formatJson,
  NO_PARTITION_ID,
  parseJson,
  type TableMetadata,
  tableMetadata,
} from '../format/metadata.ts';
import { ambiguousField } from '../format/schema.ts';
import type { Catalog, Properties, Update } from './catalog.ts';

const HINT_KEY = `${METADATA_FOLDER}version-hint.text`;
const LOGGED_VERSIONS = 10;
/** Past this, others are publishing so often that one of them will write the hint. */
const MAX_HINT_WRITES = 10;

const keyOf = (version: number): string => `${METADATA_FOLDER}v${version}.metadata.json`;

function versionOf(key: string): number | undefined {
  const version = Number(/\/v(\d+)\.metadata\.json$/.exec(key)?.[1]);
  return key === keyOf(version) ? version : undefined;
}

export class FileCatalog implements Catalog {
  readonly name: string;
  private newest: { readonly version: number; readonly metadata: TableMetadata } | undefined;

  constructor(
    private readonly folder: IcebergFolder,
    private readonly clock: Clock,
    private readonly random: Random,
  ) {
    this.name = folder.uri;
  }

  async load(): Promise<TableMetadata | undefined> {
    const known = this.newest?.version;
    if (known !== undefined) {
      const [isOld, hasNext] = await Promise.all([this.isLeftBehind(known), this.exists(known + 1)]);
      if (!isOld && !hasNext) return this.newest!.metadata;
    }
    const hinted = await this.readHint();
    const start = hinted !== undefined && (await this.exists(hinted)) ? hinted : await this.newestListed();
    this.newest = undefined;
    if (start === undefined) return undefined;
    const version = await this.newestFrom(start);
    this.newest = { version, metadata: await this.read(version) };
    return this.newest.metadata;
  }

  /** Nothing is written until the first commit, so readers never see the table empty. */
  async create(layout: Layout, properties: Properties): Promise<TableMetadata> {
    return tableMetadata.parse({
      'format-version': 2,
      'table-uuid': this.random.uuid(),
      location: this.folder.uri,
      'last-updated-ms': this.clock.nowMs(),
      'last-column-id': layout.lastColumnId,
      schemas: [layout.schema],
      'current-schema-id': layout.schema['schema-id'],
      'partition-specs': [layout.spec],
      'default-spec-id': layout.spec['spec-id'],
      'last-partition-id': NO_PARTITION_ID + layout.spec.fields.length,
      'sort-orders': [{ 'order-id': 0, fields: [] }],
      'default-sort-order-id': 0,
      properties,
    });
  }

  async commit(base: TableMetadata, update: Update): Promise<'committed' | 'conflict'> {
    const { store } = this.folder;
    const previous = this.newest?.version;
    const version = (previous ?? 0) + 1;
    const logged = previous === undefined ? [] : [this.folder.uriOf(keyOf(previous))];
    const metadata = {
      ...applied(base, update, this.clock.nowMs()),
      'metadata-log': [
        ...base['metadata-log'],
        ...logged.map((uri) => ({ 'metadata-file': uri, 'timestamp-ms': base['last-updated-ms'] })),
      ].slice(-LOGGED_VERSIONS),
    };
    if ((await store.create(keyOf(version), Buffer.from(formatJson(metadata)))) === 'exists')
      return 'conflict';
    // VACUUM frees the names of old versions, so a process that slept through many can win one of them.
    const isStale =
      previous === undefined ? (await this.newestListed()) !== 1 : await this.isLeftBehind(previous);
    if (isStale) {
      this.newest = undefined;
      return 'conflict';
    }
    this.newest = { version, metadata };
    await this.writeHint(version);
    return 'committed';
  }

  async repair(): Promise<void> {
    if (this.newest && ((await this.readHint()) ?? 0) < this.newest.version)
      await this.writeHint(this.newest.version);
  }

  isObsolete(key: string): boolean {
    return (versionOf(key) ?? Infinity) < (this.newest?.version ?? 0) - LOGGED_VERSIONS;
  }

  /**
   * Whether newer versions may exist even if the very next one does not. VACUUM deletes old versions in no useful order and may
   * stop half-way, so one can outlast its successors, and then only the hint tells.
   */
  private async isLeftBehind(version: number): Promise<boolean> {
    const [isThere, hinted = 0] = await Promise.all([this.exists(version), this.readHint()]);
    return !isThere || (hinted > version + LOGGED_VERSIONS && (await this.exists(hinted)));
  }

  /** A slow write can land on top of a newer hint, so each writer looks for a newer version afterwards. */
  private async writeHint(from: number): Promise<void> {
    for (let version = from, writes = 0; writes < MAX_HINT_WRITES; writes++) {
      await this.folder.store.put(HINT_KEY, Buffer.from(String(version)));
      const newest = await this.newestFrom(version);
      if (newest === version) return;
      version = newest;
    }
  }

  private async readHint(): Promise<number | undefined> {
    const text = Buffer.from((await this.folder.store.get(HINT_KEY)) ?? [])
      .toString()
      .trim();
    return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
  }

  private async newestFrom(start: number): Promise<number> {
    let version = start;
    while (await this.exists(version + 1)) version++;
    return version;
  }

  private async newestListed(): Promise<number | undefined> {
    let newest = 0;
    for await (const { key } of this.folder.store.list(`${METADATA_FOLDER}v`))
      newest = Math.max(newest, versionOf(key) ?? 0);
    return newest || undefined;
  }

  private async exists(version: number): Promise<boolean> {
    return (await this.folder.store.head(keyOf(version))) !== undefined;
  }

  private async read(version: number): Promise<TableMetadata> {
    const uri = this.folder.uriOf(keyOf(version));
    const bytes = await this.folder.store.get(keyOf(version));
    let json: unknown;
    try {
      json = parseJson(Buffer.from(bytes ?? []).toString());
    } catch (error) {
      throw damaged(uri, messageOf(error));
    }
    const { data } = tableMetadata.safeParse(json);
    if (!data) throw damaged(uri, 'it is not the metadata of an Iceberg table');
    return data;
  }
}

/** What a catalog service would make of the update. */
function applied(base: TableMetadata, update: Update, nowMs: number): TableMetadata {
  const { schema, spec, lastColumnId } = update.layout;
  const { snapshot } = update;
  const isKept = (each: { 'snapshot-id': unknown }): boolean =>
    !update.expired.some((id) => id === each['snapshot-id']);
  const including = <T>(items: T[], item: T): T[] => (items.includes(item) ? items : [...items, item]);
  const metadata = {
    ...base,
    'last-updated-ms': Math.max(nowMs, base['last-updated-ms'], snapshot?.['timestamp-ms'] ?? 0),
    'last-column-id': lastColumnId,
    // Readers refuse the whole table for one such schema, though no snapshot uses it any more.
    schemas: including(base.schemas, schema).filter(({ fields }) => !ambiguousField(fields)),
    'current-schema-id': schema['schema-id'],
    'partition-specs': including(base['partition-specs'], spec),
    'default-spec-id': spec['spec-id'],
    'last-partition-id': Math.max(
      base['last-partition-id'],
      ...spec.fields.map((field) => field['field-id']),
    ),
    properties: { ...base.properties, ...update.properties },
    snapshots: base.snapshots.filter(isKept),
    // A log with a gap would send a query for a time within the gap to the wrong snapshot.
    'snapshot-log': base['snapshot-log'].slice(
      base['snapshot-log'].findLastIndex((each) => !isKept(each)) + 1,
    ),
  };
  if (!snapshot) return metadata;
  const { 'snapshot-id': id, 'timestamp-ms': timestampMs } = snapshot;
  return {
    ...metadata,
    'last-sequence-number': snapshot['sequence-number'],
    'current-snapshot-id': id,
    snapshots: [...metadata.snapshots, snapshot],
    refs: { ...base.refs, main: { 'snapshot-id': id, type: 'branch' } },
    'snapshot-log': [...metadata['snapshot-log'], { 'snapshot-id': id, 'timestamp-ms': timestampMs }],
  };
}
