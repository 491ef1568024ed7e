/** The store of a table in a REST catalog, which says where its files are and may lend the credentials to them. */

import { type Clock, WeirError } from '@weir/runtime';
import {
  type ByteRange,
  type DeleteFailure,
  keyOfUrl,
  type ObjectInfo,
  type ObjectStore,
  type PartUpload,
  type S3Options,
  type StoreOptions,
  urlOf,
} from '@weir/store';
import pLimit from 'p-limit';
import { elsewhere } from '../table-state.ts';
import { reserveTable } from './placeholder.ts';
import type { RestCatalog, StorageGrant } from './rest-catalog.ts';
import type { SideFiles } from './side-files.ts';

/** Weir's own files, which no snapshot names. */
const SIDE_FILE = /^_(weir|iceberg)\//;
/** S3 Tables keeps each table in a bucket of its own, with such a name. */
const MANAGED_BUCKET = /^s3:\/\/[^/]*--table-s3(\/|$)/;
const RENEW_EARLY_MS = 5 * 60_000;

export interface CatalogStoreOptions {
  readonly catalog: RestCatalog;
  /** What Weir calls the table. */
  readonly location: string;
  /** Where its files must be. Undefined leaves that to the catalog. */
  readonly place: string | undefined;
  readonly clock: Clock;
  /** Whether the config shows that the catalog keeps the storage to itself. */
  readonly isManaged: boolean;
  openStore(location: string, lent: StoreOptions): ObjectStore;
  /** Throws if a new table must not be made at `location`. */
  assertVacant(): Promise<void>;
  /** Undefined for the table that holds them. */
  openSideFiles: (() => SideFiles) | undefined;
}

/** Where there is no table it is empty, and the first write reserves one. */
export class CatalogStore implements ObjectStore {
  readonly location: string;
  private opened: { readonly store: ObjectStore; readonly token: string | undefined } | undefined;
  private sideFiles: SideFiles | undefined;
  private readonly inTurn = pLimit(1);

  constructor(private readonly options: CatalogStoreOptions) {
    this.location = options.location;
  }

  /** Known for sure once the table has been loaded. */
  get isManaged(): boolean {
    return this.options.isManaged || MANAGED_BUCKET.test(this.options.catalog.grant?.location ?? '');
  }

  get url(): string | undefined {
    const inner = this.inner();
    return inner && (inner.url ?? inner.location);
  }

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return (this.sideFor(await this.existing(), key) ?? this.inner())?.get(key, range);
  }

  async head(key: string): Promise<ObjectInfo | undefined> {
    return (this.sideFor(await this.existing(), key) ?? this.inner())?.head(key);
  }

  async put(key: string, bytes: Uint8Array, sha256?: Uint8Array): Promise<void> {
    const inner = await this.reserved();
    return this.sideFor(inner, key)?.put(key, bytes) ?? inner.put(key, bytes, sha256);
  }

  async startUpload(key: string): Promise<PartUpload> {
    return (await this.reserved()).startUpload!(key);
  }

  async create(key: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    return (await this.reserved()).create(key, bytes);
  }

  /** Managed storage allows no listing, and removes unused files by itself. So only Weir's own show, and can be deleted. */
  async *list(prefix: string, startAfter?: string): AsyncIterable<ObjectInfo> {
    const inner = await this.existing();
    yield* (this.sideFor(inner) ?? inner)?.list(prefix, startAfter) ?? [];
  }

  async folders(): Promise<string[]> {
    const inner = await this.existing();
    return inner && !this.sideFor(inner) ? inner.folders() : [];
  }

  async delete(keys: readonly string[]): Promise<DeleteFailure[]> {
    const inner = await this.existing();
    return (await (this.sideFor(inner) ?? inner)?.delete(keys)) ?? [];
  }

  child(): never {
    throw new Error('A folder of a table in a catalog is no store of its own');
  }

  private sideFor(inner: ObjectStore | undefined, key?: string): SideFiles | undefined {
    if (!inner || !this.isManaged || (key !== undefined && !SIDE_FILE.test(key))) return undefined;
    this.sideFiles ??= this.options.openSideFiles?.();
    return this.sideFiles;
  }

  private async existing(): Promise<ObjectStore | undefined> {
    const { catalog, clock } = this.options;
    if (!catalog.grant || tokenOf(catalog.grant).endMs < clock.nowMs() + RENEW_EARLY_MS) await catalog.load();
    return this.inner();
  }

  private async reserved(): Promise<ObjectStore> {
    if (!(await this.existing())) {
      await this.inTurn(async () => {
        if (this.inner()) return;
        await this.options.assertVacant();
        await reserveTable(this.options.catalog);
      });
    }
    return this.inner()!;
  }

  private inner(): ObjectStore | undefined {
    const { catalog, place, openStore } = this.options;
    const { grant } = catalog;
    if (!grant) return undefined;
    const { token } = tokenOf(grant);
    if (this.opened && this.opened.token === token) return this.opened.store;
    const s3 = grant.config['s3.access-key-id'] ? this.lentToS3(grant) : undefined;
    const store = openStore(place ?? grant.location, { s3, azure: { sasToken: token }, gcs: { token } });
    if (keyOfUrl(store, `${grant.location.replace(/\/+$/, '')}/.`) !== '.')
      throw elsewhere(catalog.name, grant.location, urlOf(store));
    this.opened = { store, token };
    return store;
  }

  /** The store asks again when its credentials near their end, and when they are refused. */
  private lentToS3({ config }: StorageGrant): S3Options {
    const { catalog } = this.options;
    let used: StorageGrant | undefined;
    const credentials: S3Options['credentials'] = async () => {
      if (used) await catalog.load();
      used = catalog.grant!;
      const {
        's3.access-key-id': accessKeyId,
        's3.secret-access-key': secretAccessKey,
        's3.session-token': sessionToken,
      } = used.config;
      if (!accessKeyId || !secretAccessKey)
        throw new WeirError(
          'failed',
          'no_credentials',
          `The catalog no longer gives credentials for ${catalog.name}`,
        );
      const endMs = Number(used.config['s3.session-token-expires-at-ms']);
      return { accessKeyId, secretAccessKey, sessionToken, expiration: endMs ? new Date(endMs) : undefined };
    };
    const pathStyle = config['s3.path-style-access'];
    return {
      credentials,
      endpoint: config['s3.endpoint'],
      region: config['client.region'] ?? config['s3.region'],
      forcePathStyle: pathStyle === undefined ? pathStyle : pathStyle === 'true',
    };
  }
}

/** The one for Azure or Google Cloud Storage. Their stores take a token as it is, so a new one needs a new store. */
function tokenOf({ location, config }: StorageGrant): { token: string | undefined; endMs: number } {
  const host = /^abfss?:\/\/[^@/]*@([^/]+)/i.exec(location)?.[1];
  const ofAccount = (name: string): string | undefined =>
    config[`${name}.${host}`] ?? config[`${name}.${host!.split('.')[0]}`];
  const [token, end] = host
    ? [ofAccount('adls.sas-token'), ofAccount('adls.sas-token-expires-at-ms')]
    : location.startsWith('gs:')
      ? [config['gcs.oauth2.token'], config['gcs.oauth2.token-expires-at']]
      : [];
  return { token, endMs: Number(end) || Infinity };
}
