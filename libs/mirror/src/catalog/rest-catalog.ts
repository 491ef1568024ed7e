/** One table in an Iceberg REST catalog, which writes metadata.json itself. */

import type { IcebergCatalogConfig } from '@weir/config';
import type { Clock, HttpReply, HttpRequest, WeirError } from '@weir/runtime';
import * as z from 'zod';
import type { Layout } from '../format/layout.ts';
import { currentSnapshot, formatJson, type TableMetadata, tableMetadata } from '../format/metadata.ts';
import type { Catalog, Properties, Update } from './catalog.ts';
import { type Authorize, authorizerOf, send, unexpected } from './http.ts';

const LAST_ADDED = -1;
const STATUS = { ok: 200, unauthorized: 401, notFound: 404, conflict: 409, expired: 419 } as const;

const settings = z.looseObject({
  prefix: z.string().optional(),
  'namespace-separator': z.string().optional(),
});
const configReply = z.object({ defaults: settings.optional(), overrides: settings.optional() });
const tableReply = z.object({ metadata: tableMetadata });
const notFoundReply = z.object({ error: z.object({}) });

interface Paths {
  readonly namespaces: string;
  readonly tables: string;
  readonly table: string;
}

export class RestCatalog implements Catalog {
  readonly name: string;
  private readonly root: string;
  private readonly origin: string;
  private readonly namespace: readonly string[];
  private readonly tableName: string;
  private readonly authorize: Authorize;
  private paths: Paths | undefined;

  constructor(
    private readonly config: IcebergCatalogConfig,
    identifier: string,
    private readonly location: string,
    clock: Clock,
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
    // A proxy's own 404 must not pass for "no table": VACUUM would then spare nothing.
    if (reply.status === STATUS.notFound && notFoundReply.safeParse(reply.body).success) return undefined;
    return this.metadataIn(reply, 'load');
  }

  async create({ schema, spec }: Layout, properties: Properties): Promise<TableMetadata | undefined> {
    const { tables } = await this.findPaths();
    const body = {
      name: this.tableName,
      location: this.location,
      schema,
      'partition-spec': spec,
      properties: {
        ...properties,
        'format-version': '2',
        'write.metadata.delete-after-commit.enabled': 'true',
      },
    };
    let reply = await this.request(tables, body);
    if (reply.status === STATUS.notFound) {
      await this.createNamespace();
      reply = await this.request(tables, body);
    }
    return reply.status === STATUS.conflict ? undefined : this.metadataIn(reply, 'create');
  }

  async commit(base: TableMetadata, update: Update): Promise<'committed' | 'conflict'> {
    const requirements = [
      { type: 'assert-table-uuid', uuid: base['table-uuid'] },
      {
        type: 'assert-ref-snapshot-id',
        ref: 'main',
        'snapshot-id': currentSnapshot(base)?.['snapshot-id'] ?? null,
      },
      { type: 'assert-current-schema-id', 'current-schema-id': base['current-schema-id'] },
      { type: 'assert-default-spec-id', 'default-spec-id': base['default-spec-id'] },
    ];
    const identifier = { namespace: this.namespace, name: this.tableName };
    const body = { identifier, requirements, updates: [...updatesOf(base, update)] };
    const reply = await this.request((await this.findPaths()).table, body);
    if (reply.status === STATUS.conflict) return 'conflict';
    this.metadataIn(reply, 'commit to');
    return 'committed';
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

  private async request(path: string, body?: object): Promise<HttpReply> {
    const request: HttpRequest = {
      url: new URL(`${this.root}/${path}`),
      headers: { accept: 'application/json', ...(body && { 'content-type': 'application/json' }) },
      body: body && formatJson(body),
    };
    const attempt = async (isRenewal: boolean): Promise<HttpReply> =>
      send({ ...request, headers: { ...request.headers, ...(await this.authorize(request, isRenewal)) } });
    const reply = await attempt(false);
    const mayHaveExpired = reply.status === STATUS.unauthorized || reply.status === STATUS.expired;
    return mayHaveExpired && this.config.oauth2 ? attempt(true) : reply;
  }

  private metadataIn(reply: HttpReply, verb: string): TableMetadata {
    const { data } = tableReply.safeParse(reply.body);
    if (reply.status !== STATUS.ok || !data) throw this.failure(reply, verb);
    return data.metadata;
  }

  private failure(reply: HttpReply, verb: string): WeirError {
    const identifier = [...this.namespace, this.tableName].join('.');
    return unexpected(reply, `The catalog at ${this.origin}`, `${verb} ${identifier}`);
  }
}

function* updatesOf(
  base: TableMetadata,
  { layout, properties, snapshot, expired }: Update,
): Iterable<object> {
  const { schema, spec, lastColumnId } = layout;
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
  if (snapshot) {
    yield { action: 'add-snapshot', snapshot };
    yield {
      action: 'set-snapshot-ref',
      'ref-name': 'main',
      type: 'branch',
      'snapshot-id': snapshot['snapshot-id'],
    };
  }
  // Some catalogs take only one id in each.
  for (const id of expired) yield { action: 'remove-snapshots', 'snapshot-ids': [id] };
}
