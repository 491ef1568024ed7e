/** A Delta table's entry in the AWS Glue Data Catalog, as Athena, Trino and Spark expect it. */
import { isDeepStrictEqual } from 'node:util';
import type { Column, Table, TableInput } from '@aws-sdk/client-glue';
import { isSameName } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { nameOf } from '@weir/store';
import { type Catalog, type Entry, type Listing, originOf, unavailable } from './catalog.ts';
import { Glue, type GlueAddress, type GlueRequest } from './glue-client.ts';
import { sqlType } from './sql-types.ts';

const NOT_FOUND = 'EntityNotFoundException';
const TAKEN = 'AlreadyExistsException';
const RACED = 'ConcurrentModificationException';
const INVALID = 'InvalidInputException';
const PROVIDER = 'spark.sql.sources.provider';
const MANAGED_TYPES = new Set(['MANAGED_TABLE', 'GOVERNED']);
/** No entry has this version, so an update that expects it changes nothing. */
const NO_SUCH_VERSION = '2000000000';

export class GlueCatalog implements Catalog {
  readonly label: string;
  readonly address: string;
  private readonly glue: Glue;
  private readonly database: string;
  private readonly name: string;

  constructor(address: GlueAddress, qualifiedName: string) {
    [this.database = '', this.name = ''] = qualifiedName.toLowerCase().split('.');
    this.label = `${this.database}.${this.name} in Glue`;
    this.address = `glue ${address.region} ${address.endpoint}`;
    this.glue = new Glue(address);
  }

  async find(): Promise<Entry | undefined> {
    const table = await this.getTable();
    if (table === undefined) return undefined;
    const { Parameters: properties = {}, StorageDescriptor: storage } = table;
    return {
      isManaged: MANAGED_TYPES.has(table.TableType ?? ''),
      isDelta: [properties[PROVIDER], properties.table_type].some((each) => each?.toLowerCase() === 'delta'),
      // Spark puts a placeholder in Location.
      url: storage?.SerdeInfo?.Parameters?.path ?? storage?.Location,
      properties,
      hasColumnsOf: (listing) => isDeepStrictEqual(typesIn(table), typesIn(withColumns(table, listing))),
      setColumns: async (listing) => {
        const outcome = await this.update(withColumns(table, listing), table.VersionId, [RACED, NOT_FOUND]);
        return typeof outcome === 'string' ? 'raced' : 'done';
      },
    };
  }

  async create(listing: Listing): Promise<void> {
    const input = {
      DatabaseName: this.database,
      TableInput: withColumns(this.newTable(listing.url), listing),
    };
    const create: GlueRequest<object> = ({ sdk, client }, options) =>
      client.send(new sdk.CreateTableCommand(input), options);
    if ((await this.send('CreateTable', [TAKEN, RACED, NOT_FOUND], create)) !== NOT_FOUND) return;
    await this.send('CreateDatabase', [TAKEN, RACED], ({ sdk, client }, options) =>
      client.send(new sdk.CreateDatabaseCommand({ DatabaseInput: { Name: this.database } }), options),
    );
    await this.send('CreateTable', [TAKEN, RACED], create);
  }

  /** Glue has no dry run. It checks permissions first, so each write is tried in a form that it must then refuse. */
  async tryPermissions(url: string): Promise<void> {
    const table = await this.getTable();
    if (table === undefined) {
      const input = {
        DatabaseName: this.database,
        TableInput: this.newTable(url),
        PartitionIndexes: [{ IndexName: 'weir_check', Keys: ['no_such_column'] }],
      };
      const outcome = await this.send(
        'CreateTable',
        [INVALID, TAKEN, NOT_FOUND],
        ({ sdk, client }, options) => client.send(new sdk.CreateTableCommand(input), options),
      );
      if (outcome === TAKEN) return;
      // An emulator takes it.
      if (typeof outcome !== 'string') {
        await this.send('DeleteTable', [NOT_FOUND], ({ sdk, client }, options) =>
          client.send(new sdk.DeleteTableCommand({ DatabaseName: this.database, Name: this.name }), options),
        );
      }
    }
    await this.update(table ? inputOf(table) : this.newTable(url), NO_SUCH_VERSION, [
      RACED,
      INVALID,
      NOT_FOUND,
    ]);
  }

  private async getTable(): Promise<Table | undefined> {
    const table = await this.send('GetTable', [NOT_FOUND], async ({ sdk, client }, options) => {
      const input = { DatabaseName: this.database, Name: this.name };
      const reply = await client.send(new sdk.GetTableCommand(input), options);
      if (reply.Table === undefined) throw new Error('the reply has no table');
      return reply.Table;
    });
    return typeof table === 'string' ? undefined : table;
  }

  private update(
    TableInput: TableInput,
    VersionId: string | undefined,
    expected: string[],
  ): Promise<object | string> {
    // An archived version for each change of columns would count against the account's quota.
    const input = { DatabaseName: this.database, TableInput, VersionId, SkipArchive: true };
    return this.send('UpdateTable', expected, ({ sdk, client }, options) =>
      client.send(new sdk.UpdateTableCommand(input), options),
    );
  }

  private newTable(url: string): Table {
    return {
      Name: this.name,
      // Trino's DROP TABLE deletes the files of any other type.
      TableType: 'EXTERNAL_TABLE',
      Parameters: { EXTERNAL: 'TRUE', [PROVIDER]: 'delta', table_type: 'DELTA' },
      Retention: 0,
      PartitionKeys: [],
      StorageDescriptor: {
        Location: url,
        Columns: [],
        NumberOfBuckets: -1,
        Compressed: false,
        // Spark cannot load an entry without these three, though it uses none of them.
        InputFormat: 'org.apache.hadoop.mapred.SequenceFileInputFormat',
        OutputFormat: 'org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat',
        SerdeInfo: {
          SerializationLibrary: 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe',
          Parameters: { path: url },
        },
      },
    };
  }

  /** An error among the `expected` is returned by its name. */
  private async send<T extends object>(
    action: string,
    expected: readonly string[],
    request: GlueRequest<T>,
  ): Promise<T | string> {
    try {
      return await this.glue.send(request);
    } catch (cause) {
      if (expected.includes(nameOf(cause))) return nameOf(cause);
      const { reason, hint } = this.glue.explain(cause, action, 'table.catalog');
      const doing = `${action === 'GetTable' ? 'look up' : 'register'} ${this.label}`;
      if (hint === undefined) throw unavailable(doing, reason, cause);
      throw new WeirError('failed', 'catalog_refused', `Cannot ${doing}: ${reason}`, { hint, cause });
    }
  }
}

/** An update replaces the whole entry, and takes none of the fields that Glue itself sets. */
function inputOf(table: Table): TableInput {
  const { Name, Description, Owner, LastAccessTime, LastAnalyzedTime, Retention, TableType } = table;
  const { StorageDescriptor, PartitionKeys, Parameters, TargetTable } = table;
  const described = { Name, Description, Owner, LastAccessTime, LastAnalyzedTime, Retention, TableType };
  return { ...described, StorageDescriptor, PartitionKeys, Parameters, TargetTable };
}

/** Engines take partitions from the log, so a column is a partition key only where someone else has made it one. */
function withColumns(table: Table, listing: Listing): TableInput {
  const keys = table.PartitionKeys ?? [];
  const known = [...(table.StorageDescriptor?.Columns ?? []), ...keys];
  const columns = listing.fields.map(
    ({ name, type }): Column => ({
      ...known.find(({ Name }) => isSameName(name, Name)),
      Name: name.toLowerCase(),
      Type: sqlType(type, 'hive'),
    }),
  );
  const keptKeys = keys.flatMap(({ Name }) =>
    listing.partitionColumns.some((name) => isSameName(name, Name))
      ? columns.filter((column) => isSameName(column.Name!, Name))
      : [],
  );
  return {
    ...inputOf(table),
    Parameters: { ...table.Parameters, ...originOf(listing) },
    PartitionKeys: keptKeys,
    StorageDescriptor: {
      ...table.StorageDescriptor,
      Columns: columns.filter((each) => !keptKeys.includes(each)),
    },
  };
}

function typesIn({ StorageDescriptor, PartitionKeys = [] }: TableInput): string[] {
  return [...(StorageDescriptor?.Columns ?? []), ...PartitionKeys].map(({ Name, Type }) =>
    `${Name} ${Type}`.toLowerCase(),
  );
}
