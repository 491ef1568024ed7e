/** An Iceberg REST catalog in memory, for tests and simulations. It behaves as Iceberg's reference catalog does. */
import type { Clock, HttpReply, HttpRequest, Random } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { newMetadata } from '../src/catalog/catalog.ts';
import { formatJson, nextId, parseJson } from '../src/format/metadata.ts';

const refusal = (status: number, message: string): HttpReply => ({
  status,
  body: { error: { message, code: status } },
});

/** What each requirement asserts, and the member of the request that states it. */
const REQUIREMENTS = {
  'assert-table-uuid': ['uuid', (table) => table['table-uuid']],
  'assert-ref-snapshot-id': ['snapshot-id', (table, { ref }) => table.refs[ref]?.['snapshot-id'] ?? null],
  'assert-current-schema-id': ['current-schema-id', (table) => table['current-schema-id']],
  'assert-last-assigned-field-id': ['last-assigned-field-id', (table) => table['last-column-id']],
  'assert-default-spec-id': ['default-spec-id', (table) => table['default-spec-id']],
  'assert-last-assigned-partition-id': ['last-assigned-partition-id', (table) => table['last-partition-id']],
};

export class MemoryCatalog {
  /** By `namespace.name`. */
  readonly tables = new Map<string, { metadata; file: string; version: number }>();
  private readonly namespaces = new Set<string>();

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
    /** Gets the metadata files. Its calls must take effect at once, as a `MemoryStore`'s do. */
    private readonly storeAt: (location: string) => ObjectStore,
    private readonly warehouse: string = 's3://memory/warehouse',
  ) {}

  /** For a `RestCatalog`. The request takes effect at once. */
  readonly send = async ({ url, body }: HttpRequest): Promise<HttpReply> => {
    const reply = this.answer(
      url.pathname.split('/').slice(2).map(decodeURIComponent),
      body && parseJson(body),
    );
    return { status: reply.status, body: parseJson(formatJson(reply.body as object)) };
  };

  private answer([route, levels, , name]: string[], body): HttpReply {
    if (route === 'config') return { status: 200, body: { defaults: {}, overrides: {} } };
    if (levels === undefined) {
      const namespace = body.namespace.join('.');
      if (this.namespaces.has(namespace)) return refusal(409, 'Namespace already exists');
      this.namespaces.add(namespace);
      return { status: 200, body };
    }
    const namespace = levels.replaceAll('\x1f', '.');
    if (!this.namespaces.has(namespace)) return refusal(404, 'Namespace does not exist');
    if (name === undefined)
      return body ? this.create(`${namespace}.${body.name}`, body) : this.list(namespace);
    const identifier = `${namespace}.${name}`;
    if (!this.tables.has(identifier)) return refusal(404, 'Table does not exist');
    return body ? this.commit(identifier, body) : this.shown(identifier);
  }

  private list(namespace: string): HttpReply {
    const identifiers = [...this.tables.keys()]
      .map((each) => ({ namespace: each.split('.').slice(0, -1), name: each.split('.').at(-1) }))
      .filter((each) => each.namespace.join('.') === namespace);
    return { status: 200, body: { identifiers } };
  }

  private create(identifier: string, { schema, location, properties, 'partition-spec': spec }): HttpReply {
    if (this.tables.has(identifier)) return refusal(409, 'Table already exists');
    const { 'format-version': _, ...stored } = { 'write.parquet.compression-codec': 'zstd', ...properties };
    const origin = {
      uuid: this.random.uuid(),
      location: location ?? `${this.warehouse}/${identifier.replaceAll('.', '/')}`,
      nowMs: this.clock.nowMs(),
    };
    return this.store(
      identifier,
      newMetadata({ schema, spec, lastColumnId: schema.fields.length }, stored, origin),
    );
  }

  private commit(identifier: string, { requirements, updates }): HttpReply {
    const table = structuredClone(this.tables.get(identifier).metadata);
    for (const requirement of requirements) {
      const [member, actual] = REQUIREMENTS[requirement.type];
      if (actual(table, requirement) !== requirement[member])
        return refusal(409, `Requirement failed: ${requirement.type}`);
    }
    table['last-updated-ms'] = Math.max(table['last-updated-ms'], Math.floor(this.clock.nowMs()));
    for (const update of updates) {
      const refused = apply(table, update);
      if (refused) return refused;
    }
    return this.store(identifier, table);
  }

  private store(identifier: string, metadata): HttpReply {
    const { file: previous, metadata: before, version = -1 } = this.tables.get(identifier) ?? {};
    const { location, properties, 'metadata-log': log } = metadata;
    if (previous) log.push({ 'metadata-file': previous, 'timestamp-ms': before['last-updated-ms'] });
    const unlogged = log.splice(
      0,
      Math.max(0, log.length - Number(properties['write.metadata.previous-versions-max'] ?? 100)),
    );
    const key = `metadata/${String(version + 1).padStart(5, '0')}-${this.random.uuid()}.metadata.json`;
    const store = this.storeAt(location);
    void store.put(key, Buffer.from(formatJson(metadata)));
    if (properties['write.metadata.delete-after-commit.enabled'] === 'true')
      void store.delete(unlogged.map((each) => each['metadata-file'].slice(location.length + 1)));
    this.tables.set(identifier, { metadata, file: `${location}/${key}`, version: version + 1 });
    return this.shown(identifier);
  }

  private shown(identifier: string): HttpReply {
    const { metadata, file } = this.tables.get(identifier);
    return { status: 200, body: { metadata, 'metadata-location': file } };
  }
}

/** Changes `table`, or refuses. */
function apply(table, { action, ...update }): HttpReply | undefined {
  const named = (id: number, all: object[], member: string): number => (id === -1 ? all.at(-1)[member] : id);
  switch (action) {
    case 'upgrade-format-version':
      table['format-version'] = update['format-version'];
      table['next-row-id'] ??= 0;
      break;
    case 'add-schema':
      table.schemas.push({
        ...update.schema,
        'schema-id': nextId(table.schemas.map((each) => each['schema-id'])),
      });
      table['last-column-id'] = Math.max(table['last-column-id'], update['last-column-id']);
      break;
    case 'set-current-schema':
      table['current-schema-id'] = named(update['schema-id'], table.schemas, 'schema-id');
      break;
    case 'add-spec':
      table['partition-specs'].push({
        ...update.spec,
        'spec-id': nextId(table['partition-specs'].map((each) => each['spec-id'])),
      });
      table['last-partition-id'] = Math.max(
        table['last-partition-id'],
        ...update.spec.fields.map((field) => field['field-id']),
      );
      break;
    case 'set-default-spec':
      table['default-spec-id'] = named(update['spec-id'], table['partition-specs'], 'spec-id');
      break;
    case 'set-properties':
      Object.assign(table.properties, update.updates);
      break;
    case 'remove-properties':
      for (const name of update.removals) delete table.properties[name];
      break;
    case 'add-snapshot': {
      const { snapshot } = update;
      if (snapshot['sequence-number'] <= table['last-sequence-number'] && snapshot['parent-snapshot-id'])
        return refusal(409, 'Stale sequence number');
      table.snapshots.push(snapshot);
      table['last-sequence-number'] = snapshot['sequence-number'];
      table['last-updated-ms'] = Math.max(table['last-updated-ms'], snapshot['timestamp-ms']);
      if (table['format-version'] >= 3) table['next-row-id'] += snapshot['added-rows'];
      break;
    }
    case 'set-snapshot-ref': {
      const { 'ref-name': name, ...ref } = update;
      if (!table.snapshots.some((each) => each['snapshot-id'] === ref['snapshot-id']))
        return refusal(400, 'Unknown snapshot');
      table.refs[name] = ref;
      if (name !== 'main') break;
      table['current-snapshot-id'] = ref['snapshot-id'];
      table['snapshot-log'].push({
        'snapshot-id': ref['snapshot-id'],
        'timestamp-ms': table['last-updated-ms'],
      });
      break;
    }
    case 'remove-snapshots': {
      const isKept = (each): boolean => !update['snapshot-ids'].includes(each['snapshot-id']);
      table.snapshots = table.snapshots.filter(isKept);
      table['snapshot-log'] = table['snapshot-log'].slice(
        table['snapshot-log'].findLastIndex((each) => !isKept(each)) + 1,
      );
      table.refs = Object.fromEntries(Object.entries(table.refs).filter(([, ref]) => isKept(ref)));
      table['current-snapshot-id'] = table.refs.main?.['snapshot-id'] ?? null;
      break;
    }
    default:
      return refusal(400, `Unknown update ${action}`);
  }
  return undefined;
}
