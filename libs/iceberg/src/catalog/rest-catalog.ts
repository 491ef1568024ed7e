/** One table in an Iceberg REST catalog, which writes metadata.json itself. */

import { isDeepStrictEqual } from 'node:util';
import type { IcebergCatalogConfig } from '@weir/config';
import type { Clock, HttpReply, HttpRequest, WeirError } from '@weir/runtime';
import * as z from 'zod';
import { formatJson, metadataIn, type TableLayout, type TableMetadata } from '../format/metadata.ts';
import { type Catalog, type Properties, requirementsOf, type Update } from './catalog.ts';
import { DELETES_AFTER_COMMIT } from './file-catalog.ts';
import { type Authorize, authorizerOf, bearer, send, unexpected } from './http.ts';

const LAST_ADDED = -1;
const MAX_PAGES = 1000;
const STATUS = { ok: 200, unauthorized: 401, notFound: 404, conflict: 409, expired: 419 } as const;

const settings = z.looseObject({
  prefix: z.string().optional(),
  'namespace-separator': z.string().optional(),
});
const configReply = z.object({ defaults: settings.optional(), overrides: settings.optional() });
const texts = z.record(z.string(), z.string());
const tableReply = z.object({
  metadata: z.unknown(),
  'metadata-location': z.string().nullish(),
  config: texts.nullish(),
  'storage-credentials': z.array(z.object({ prefix: z.string(), config: texts })).nullish(),
});
const listReply = z.object({
  identifiers: z.array(z.object({ name: z.string() })).default([]),
  'next-page-token': z.string().nullish(),
});
const notFoundReply = z.object({ error: z.object({}) });

interface Paths {
  readonly namespaces: string;
  readonly tables: string;
  readonly table: string;
}

/** Where a table's files are, and what the catalog says of reaching them. */
export interface StorageGrant {
  readonly location: string;
  readonly config: Properties;
}

export interface RestOptions {
  /** Whether to ask for credentials to the table's storage. */
  readonly wantsCredentials?: boolean | undefined;
  /** In place of HTTP. Where no reply comes, it throws a transient error. */
  readonly send?: ((request: HttpRequest) => Promise<HttpReply>) | undefined;
}

export class RestCatalog implements Catalog {
  readonly isService = true;
  /** As of the latest load that found the table. */
  grant: StorageGrant | undefined;
  readonly name: string;
  private readonly root: string;
  private readonly origin: string;
  private readonly namespace: readonly string[];
  private readonly tableName: string;
  private readonly authorize: Authorize;
  private paths: Paths | undefined;
  private newest: { readonly file: string | null | undefined; readonly metadata: TableMetadata } | undefined;

  constructor(
    private readonly config: IcebergCatalogConfig,
    identifier: string,
    /** Undefined leaves it to the catalog. */
    private readonly location: string | undefined,
    clock: Clock,
    private readonly options: RestOptions = {},
  ) {
    this.root = `${config.uri.replace(/\/+$/, '')}/v1`;
    this.origin = new URL(config.uri).origin;
    this.name = `${identifier} at ${this.origin}`;
    this.namespace = identifier.split('.').slice(0, -1);
    this.tableName = identifier.split('.').at(-1)!;
    this.authorize = authorizerOf(config, this.root, clock);
  }

  async load(): Promise<TableMetadata | undefined> {
    const reply = await this.request((await this.findPaths()).table);
    return isNotFound(reply) ? undefined : this.tableIn(reply, 'load');
  }

  async create({ schema, spec }: TableLayout, properties: Properties): Promise<TableMetadata | undefined> {
    const { tables } = await this.findPaths();
    const body = {
      name: this.tableName,
      location: this.location,
      schema,
      'partition-spec': spec,
      'stage-create': false,
      properties: {
        ...properties,
        'format-version': '2',
        [DELETES_AFTER_COMMIT]: 'true',
      },
    };
    let reply = await this.request(tables, body);
    if (reply.status === STATUS.notFound) {
      await this.createNamespace();
      reply = await this.request(tables, body);
    }
    return reply.status === STATUS.conflict ? undefined : this.tableIn(reply, 'create');
  }

  async commit(base: TableMetadata, update: Update): Promise<TableMetadata | 'conflict'> {
    const identifier = { namespace: this.namespace, name: this.tableName };
    const body = { identifier, requirements: requirementsOf(base), updates: [...updatesOf(base, update)] };
    const reply = await this.request((await this.findPaths()).table, body, this.grant?.config.token);
    return reply.status === STATUS.conflict ? 'conflict' : this.metadataIn(reply, 'commit to');
  }

  /** The full names of all tables in this one's namespace. */
  async siblings(): Promise<string[]> {
    const { tables } = await this.findPaths();
    const names: string[] = [];
    for (let pages = 0, query = ''; ; pages++) {
      const reply = await this.request(tables + query);
      if (isNotFound(reply)) return [];
      const { data } = listReply.safeParse(reply.body);
      if (reply.status !== STATUS.ok || !data || pages === MAX_PAGES)
        throw this.failure(reply, 'list the tables beside');
      for (const { name } of data.identifiers) names.push([...this.namespace, name].join('.'));
      if (!data['next-page-token']) return names;
      query = `?pageToken=${encodeURIComponent(data['next-page-token'])}`;
    }
  }

  /** A catalog also refuses a sequence number that is taken. */
  mayAccept(base: TableMetadata, now: TableMetadata): boolean {
    return (
      base['last-sequence-number'] === now['last-sequence-number'] &&
      isDeepStrictEqual(requirementsOf(base), requirementsOf(now))
    );
  }

  async repair(): Promise<void> {}

  isObsolete(): boolean {
    return false;
  }

  /** Parents first, since some catalogs do not make them. */
  private async createNamespace(): Promise<void> {
    const { namespaces } = await this.findPaths();
    for (let depth = 1; depth <= this.namespace.length; depth++) {
      const reply = await this.request(namespaces, {
        namespace: this.namespace.slice(0, depth),
        properties: {},
      });
      const exists = reply.status === STATUS.ok || reply.status === STATUS.conflict;
      if (!exists && depth === this.namespace.length) throw this.failure(reply, 'create the namespace of');
    }
  }

  private async findPaths(): Promise<Paths> {
    if (this.paths) return this.paths;
    const { warehouse } = this.config;
    const reply = await this.request(
      `config${warehouse ? `?warehouse=${encodeURIComponent(warehouse)}` : ''}`,
    );
    const { data } = configReply.safeParse(reply.body);
    if (reply.status !== STATUS.ok || !data) throw this.failure(reply, 'give its settings for');
    const { prefix, 'namespace-separator': separator = '%1F' } = { ...data.defaults, ...data.overrides };
    const namespaces = prefix ? `${prefix}/namespaces` : 'namespaces';
    const tables = `${namespaces}/${this.namespace.map(encodeURIComponent).join(separator)}/tables`;
    this.paths = { namespaces, tables, table: `${tables}/${encodeURIComponent(this.tableName)}` };
    return this.paths;
  }

  /** A table's own token stands in for the catalog's until it is refused. */
  private async request(path: string, body?: object, tableToken?: string): Promise<HttpReply> {
    const request: HttpRequest = {
      url: new URL(`${this.root}/${path}`),
      headers: {
        accept: 'application/json',
        ...(this.options.wantsCredentials && { 'x-iceberg-access-delegation': 'vended-credentials' }),
        ...(body && { 'content-type': 'application/json' }),
      },
      body: body && formatJson(body),
    };
    const ownToken = this.config.sigv4 ? undefined : tableToken;
    const attempt = async (isRenewal: boolean): Promise<HttpReply> => {
      const credentials =
        ownToken && !isRenewal ? bearer(ownToken) : await this.authorize(request, isRenewal);
      return (this.options.send ?? send)({ ...request, headers: { ...request.headers, ...credentials } });
    };
    const reply = await attempt(false);
    const mayHaveExpired = reply.status === STATUS.unauthorized || reply.status === STATUS.expired;
    return mayHaveExpired && (this.config.oauth2 || ownToken) ? attempt(true) : reply;
  }

  private metadataIn(reply: HttpReply, verb: string): TableMetadata {
    const { data } = tableReply.safeParse(reply.body);
    const file = data?.['metadata-location'];
    if (reply.status === STATUS.ok && file && file === this.newest?.file) return this.newest.metadata;
    const metadata = reply.status === STATUS.ok ? metadataIn(data?.metadata) : undefined;
    if (!metadata) throw this.failure(reply, verb);
    this.newest = { file, metadata };
    return metadata;
  }

  /** The credentials with the longest matching prefix win over the table's plain settings. */
  private tableIn(reply: HttpReply, verb: string): TableMetadata {
    const metadata = this.metadataIn(reply, verb);
    const { location } = metadata;
    const { config, 'storage-credentials': credentials } = tableReply.parse(reply.body);
    const [best] = (credentials ?? [])
      .filter(({ prefix }) => `${location}/`.startsWith(prefix))
      .sort((a, b) => b.prefix.length - a.prefix.length);
    this.grant = { location, config: { ...config, ...best?.config } };
    return metadata;
  }

  private failure(reply: HttpReply, verb: string): WeirError {
    const identifier = [...this.namespace, this.tableName].join('.');
    return unexpected(reply, `The catalog at ${this.origin}`, `${verb} ${identifier}`);
  }
}

/** A proxy's own 404 must not pass for "no table": VACUUM would then spare nothing. */
function isNotFound({ status, body }: HttpReply): boolean {
  return status === STATUS.notFound && notFoundReply.safeParse(body).success;
}

function* updatesOf(
  base: TableMetadata,
  { layout, properties, unset = [], formatVersion, snapshot, expired }: Update,
): Iterable<object> {
  const { schema, spec, lastColumnId } = layout;
  if (formatVersion) yield { action: 'upgrade-format-version', 'format-version': formatVersion };
  if (schema['schema-id'] !== base['current-schema-id']) {
    const isNew = !base.schemas.includes(schema);
    if (isNew) yield { action: 'add-schema', schema, 'last-column-id': lastColumnId };
    yield { action: 'set-current-schema', 'schema-id': isNew ? LAST_ADDED : schema['schema-id'] };
  }
  if (spec['spec-id'] !== base['default-spec-id']) {
    const isNew = !base['partition-specs'].includes(spec);
    if (isNew) yield { action: 'add-spec', spec };
    yield { action: 'set-default-spec', 'spec-id': isNew ? LAST_ADDED : spec['spec-id'] };
  }
  if (Object.keys(properties).length > 0) yield { action: 'set-properties', updates: properties };
  if (unset.length > 0) yield { action: 'remove-properties', removals: unset };
  if (snapshot) {
    yield { action: 'add-snapshot', snapshot };
    yield {
      // The branch's own retention settings would otherwise be lost.
      ...base.refs.main,
      action: 'set-snapshot-ref',
      'ref-name': 'main',
      type: 'branch',
      'snapshot-id': snapshot['snapshot-id'],
    };
  }
  // Some catalogs take only one id in each.
  for (const id of expired) yield { action: 'remove-snapshots', 'snapshot-ids': [id] };
}
