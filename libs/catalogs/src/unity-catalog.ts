/** A Delta table's entry in Unity Catalog, the open server or Databricks', as an external table. */
import { isDeepStrictEqual } from 'node:util';
import type { Field } from '@weir/columns';
import { type JsonField, type JsonType, toJsonStruct } from '@weir/delta';
import { type HttpReply, isRefusal, messageOf, requestJson, WeirError } from '@weir/runtime';
import * as z from 'zod';
import {
  type Catalog,
  type Entry,
  type Listing,
  originOf,
  REQUEST_TIMEOUT_MS,
  unavailable,
} from './catalog.ts';
import { sqlType } from './sql-types.ts';

const API_ROOT = '/api/2.1/unity-catalog';
const TO_READ = 'USE CATALOG, USE SCHEMA, and SELECT on the table';
const TO_CREATE =
  'CREATE TABLE on the schema; on Databricks also EXTERNAL USE SCHEMA, and CREATE EXTERNAL TABLE and EXTERNAL USE LOCATION on the external location';
const ABSENT = /^(TABLE|SCHEMA|CATALOG)_(NOT_FOUND|DOES_NOT_EXIST)$|^NOT_FOUND$|^RESOURCE_DOES_NOT_EXIST$/;
const TAKEN = /ALREADY_EXISTS$/;

const tableReply = z.object({
  table_id: z.string().nullish(),
  table_type: z.string(),
  data_source_format: z.string().nullish(),
  storage_location: z.string().nullish(),
  properties: z.record(z.string(), z.string()).nullish(),
  columns: z
    .array(
      z.object({
        name: z.string(),
        type_json: z.string().nullish(),
        comment: z.string().nullish(),
        partition_index: z.number().nullish(),
      }),
    )
    .nullish(),
});
const errorReply = z.object({ error_code: z.string(), message: z.string().nullish() });
const deltaErrorReply = z.object({ error: z.object({ message: z.string() }) });
type TableReply = z.output<typeof tableReply>;

export class UnityCatalog implements Catalog {
  readonly label: string;
  readonly address: string;
  private readonly catalog: string;
  private readonly schema: string;
  private readonly name: string;

  constructor(
    private readonly config: { readonly uri: string; readonly token?: string | undefined },
    private readonly fullName: string,
  ) {
    [this.catalog = '', this.schema = '', this.name = ''] = fullName.split('.');
    this.label = `${fullName} in Unity Catalog`;
    this.address = config.uri.replace(/\/+$/, '').replace(API_ROOT, '') + API_ROOT;
  }

  async find(): Promise<Entry | undefined> {
    const reply = await this.send(`/tables/${encodeURIComponent(this.fullName)}`);
    if (ABSENT.test(codeOf(reply))) return undefined;
    const table = reply.status === 200 ? tableReply.safeParse(reply.body).data : undefined;
    if (table === undefined) throw this.fault(reply, 'look up', TO_READ);
    return {
      // Streaming tables and materialized views are managed too.
      isManaged: /MANAGED|STREAMING|MATERIALIZED/.test(table.table_type),
      isDelta: table.data_source_format === 'DELTA',
      url: table.storage_location ?? undefined,
      properties: table.properties ?? {},
      hasColumnsOf: (listing) => hasColumns(table, listing),
      setColumns: (listing) => this.setColumns(table, listing),
    };
  }

  async create(listing: Listing): Promise<void> {
    const table = {
      ...this.newTable(),
      // It is parsed as a URI.
      storage_location: encodeURI(listing.url).replace(/[?#]/g, encodeURIComponent),
      columns: listing.fields.map((field, position) => columnOf(field, position, listing)),
      properties: originOf(listing),
    };
    let reply = await this.send('/tables', table);
    if (ABSENT.test(codeOf(reply))) {
      this.assertCreated(
        await this.send('/schemas', { name: this.schema, catalog_name: this.catalog }),
        'CREATE SCHEMA on the catalog, or create the schema',
      );
      reply = await this.send('/tables', table);
    }
    this.assertCreated(reply, TO_CREATE);
  }

  /** There is no dry run. Permissions are checked first, so a table is offered that must then be refused: it has no location. */
  async tryPermissions(): Promise<void> {
    if (await this.find()) return;
    const catalog = await this.send(`/catalogs/${encodeURIComponent(this.catalog)}`);
    if (catalog.status !== 200) throw this.fault(catalog, 'register', 'USE CATALOG');
    const reply = await this.send('/tables', { ...this.newTable(), columns: [] });
    if (reply.status === 401 || reply.status === 403) throw this.fault(reply, 'register', TO_CREATE);
  }

  /** Only the newer Delta API can change a table. Creating it again would lose its id and its grants. */
  private async setColumns(table: TableReply, listing: Listing): Promise<'done' | 'raced' | 'unsupported'> {
    const comments = new Map(table.columns?.map(({ name, comment }) => [name, comment]));
    const fields = toJsonStruct(listing.fields).fields.map((field) => {
      const comment = comments.get(field.name);
      return apiField(comment ? { ...field, metadata: { ...field.metadata, comment } } : field);
    });
    const [catalog, schema, name] = [this.catalog, this.schema, this.name].map(encodeURIComponent);
    const reply = await this.send(`/delta/v1/catalogs/${catalog}/schemas/${schema}/tables/${name}`, {
      requirements: [{ type: 'assert-table-uuid', uuid: table.table_id }],
      updates: [
        { action: 'set-columns', columns: { type: 'struct', fields } },
        { action: 'set-partition-columns', 'partition-columns': listing.partitionColumns },
        { action: 'set-properties', updates: originOf(listing) },
      ],
    });
    if (reply.status === 200 && reply.body !== undefined) return 'done';
    if (reply.status === 409) return 'raced';
    if ([404, 405, 501].includes(reply.status)) return 'unsupported';
    throw this.fault(reply, 'update the columns of', 'MODIFY on the table');
  }

  private newTable(): object {
    const names = { name: this.name, catalog_name: this.catalog, schema_name: this.schema };
    return { ...names, table_type: 'EXTERNAL', data_source_format: 'DELTA' };
  }

  private assertCreated(reply: HttpReply, grants: string): void {
    const isCreated = reply.status === 200 && reply.body !== undefined;
    if (!isCreated && !TAKEN.test(codeOf(reply))) throw this.fault(reply, 'register', grants);
  }

  private async send(path: string, body?: object): Promise<HttpReply> {
    const token = this.config.token?.trim();
    const headers = {
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const request = { url: new URL(this.address + path), headers, body: body && JSON.stringify(body) };
    try {
      return await requestJson(request, { timeoutMs: REQUEST_TIMEOUT_MS });
    } catch (cause) {
      throw unavailable(`reach ${this.label}`, messageOf(cause), cause);
    }
  }

  private fault({ status, body }: HttpReply, verb: string, grants: string): WeirError {
    const told =
      errorReply.safeParse(body).data?.message ?? deltaErrorReply.safeParse(body).data?.error.message;
    const reason = `HTTP ${status}${told ? ` (${told.slice(0, 600)})` : ''}`;
    const refused = (why: string, hint: string): WeirError =>
      new WeirError('failed', 'catalog_refused', `Cannot ${verb} ${this.label}: ${why}`, { hint });
    if (status === 401) return refused(reason, 'Check table.catalog.token.');
    if (status === 403) return refused(`permission is denied, with ${reason}`, `Grant ${grants}.`);
    if (isRefusal(status)) return refused(reason, 'Check table.name, table.location and table.catalog.uri.');
    return unavailable(`${verb} ${this.label}`, reason);
  }
}

function codeOf({ body }: HttpReply): string {
  return errorReply.safeParse(body).data?.error_code ?? '';
}

function columnOf(field: Field, position: number, { partitionColumns }: Listing): object {
  const { name, type, nullable } = field;
  return {
    name,
    position,
    nullable,
    type_name: type.kind === 'integer' ? 'INT' : type.kind.toUpperCase(),
    type_text: sqlType(type, 'spark'),
    type_json: JSON.stringify(toJsonStruct([field]).fields[0]),
    ...(type.kind === 'decimal' && { type_precision: type.precision, type_scale: type.scale }),
    ...(partitionColumns.includes(name) && { partition_index: partitionColumns.indexOf(name) }),
  };
}

/** Metadata is left out of the comparison, since others keep comments there. */
function hasColumns({ columns }: TableReply, { fields, partitionColumns }: Listing): boolean {
  const bare = (json: string): unknown =>
    JSON.parse(json, (key, value) => (key === 'metadata' ? undefined : value));
  const wanted = toJsonStruct(fields).fields.map((field) => [
    bare(JSON.stringify(field)),
    partitionColumns.indexOf(field.name),
  ]);
  try {
    return isDeepStrictEqual(
      columns?.map((each) => [bare(each.type_json ?? ''), each.partition_index ?? -1]),
      wanted,
    );
  } catch {
    return false;
  }
}

/** The Delta API has the log's schema JSON, with its own spelling of the keys. */
function apiField(field: JsonField): object {
  return { ...field, type: apiType(field.type) };
}

function apiType(json: JsonType): unknown {
  if (typeof json === 'string') return json;
  const { type } = json;
  if (type === 'struct') return { type, fields: json.fields.map(apiField) };
  if (type === 'array')
    return { type, 'element-type': apiType(json.elementType), 'contains-null': json.containsNull };
  const [key, value] = [json.keyType, json.valueType].map(apiType);
  return { type, 'key-type': key, 'value-type': value, 'value-contains-null': json.valueContainsNull };
}
