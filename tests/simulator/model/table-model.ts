/** A table as its stored files define it. The models share no code with libs/delta, libs/iceberg or libs/ledger. */
import { parquetMetadata, parquetReadObjects, type SchemaElement } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import type { Bucket, StoreChange, Writer } from '../world/bucket.ts';
import { Violation } from './violation.ts';

/** The names that an alteration gives the column of a drifting run's `amount`. */
export const AMOUNT_COLUMNS = ['amount', 'total'];

/** A row or a dead letter. The latter has no id. */
export interface StoredRecord {
  readonly partition: number;
  readonly offset: number;
  readonly item?: number | undefined;
  readonly id: number | undefined;
  /** As text, from wherever the row has one: a column, or `_rescued`. */
  readonly amounts: readonly string[];
  /** In a file of the change data feed. */
  readonly changeType?: string | undefined;
}

export interface StoredColumn {
  readonly name: string;
  readonly type: string;
  readonly fieldId: number | undefined;
}

export interface Vector {
  /** Of the object that holds it. */
  readonly key: string;
  readonly rows: ReadonlySet<number>;
}

/** What the `txn` weir:merge-state names. */
export interface MergeState {
  readonly files: readonly string[];
  readonly truncate?: string | undefined;
}

export interface TableVersion {
  readonly version: number;
  /** The keys of the live files. */
  readonly files: ReadonlySet<string>;
  /** By the key of a live file. */
  readonly vectors: ReadonlyMap<string, Vector>;
  readonly txns: ReadonlyMap<string, bigint>;
  /** Types by name. */
  readonly columns: ReadonlyMap<string, string>;
  readonly partitionColumns: readonly string[];
  readonly mergeState: MergeState;
  /** Set once another engine has taken rows back and left the offsets. An operator may accept that. */
  readonly rollback?: 'open' | 'accepted' | undefined;
}

export interface ObservedCommit {
  readonly table: TableModel;
  readonly writer: Writer;
  readonly operation: string;
  readonly parameters: Readonly<Record<string, string>>;
  readonly metrics: Readonly<Record<string, string>>;
  readonly notes: Readonly<Record<string, string>>;
  /** The label of the `commit` call that wrote it. */
  readonly call: string;
  readonly added: readonly string[];
  readonly removed: readonly string[];
  readonly changeFiles: readonly string[];
  readonly txns: ReadonlyMap<string, bigint>;
  readonly before: TableVersion;
  readonly after: TableVersion;
}

export const NO_TABLE: TableVersion = {
  version: -1,
  files: new Set(),
  vectors: new Map(),
  txns: new Map(),
  columns: new Map(),
  partitionColumns: [],
  mergeState: { files: [] },
};

export abstract class TableModel {
  readonly versions: TableVersion[] = [];
  private readonly recordsByKey: Map<string, readonly StoredRecord[]> = new Map();
  private readonly columnsByKey: Map<string, readonly StoredColumn[]> = new Map();

  constructor(
    /** Empty, or with its trailing slash. */
    readonly folder: string,
    protected readonly bucket: Bucket,
  ) {}

  get newest(): TableVersion {
    return this.versions.at(-1) ?? NO_TABLE;
  }

  /** Takes in a change to the bucket, and gives the commit that it is, if any. */
  abstract apply(change: StoreChange): Promise<ObservedCommit | undefined>;

  /** Why a reader of the newest version would misread this live file. */
  abstract misfitOf(key: string): string | undefined;

  /** Whether a reader may still ask for this version, as far as the format itself says. */
  abstract offers(version: TableVersion): boolean;

  /** Of a file that some commit has added or staged. */
  recordsIn(key: string): readonly StoredRecord[] {
    return this.recordsByKey.get(key)!;
  }

  columnsOf(key: string): readonly StoredColumn[] {
    return this.columnsByKey.get(key)!;
  }

  rowsOf({ files, vectors }: TableVersion): StoredRecord[] {
    return [...files].flatMap((key) =>
      this.recordsIn(key).filter((_, row) => !vectors.get(key)?.rows.has(row)),
    );
  }

  async readFile(key: string, namedBy: string): Promise<void> {
    const bytes = this.bytesOf(key, namedBy);
    if (this.recordsByKey.has(key)) return;
    const { schema } = parquetMetadata(new Uint8Array(bytes).buffer);
    const columns = schema
      .slice(1)
      .map((each) => ({ name: each.name, type: typeOf(each), fieldId: each.field_id }));
    this.columnsByKey.set(key, columns);
    this.recordsByKey.set(
      key,
      await parseFile(bytes, new Map(columns.map(({ name, type }) => [name, type]))),
    );
  }

  protected mergeStateOf(id: bigint | undefined, entryKey: string): MergeState | undefined {
    if (id === undefined) return undefined;
    if (id < 0n) return NO_TABLE.mergeState;
    const key = `_weir/merge/${id.toString(16)}.json`;
    const { runs, truncate } = JSON.parse(Buffer.from(this.bytesOf(key, entryKey)).toString());
    const runKeys = (runs as { key: string }[]).map((run) => run.key);
    for (const runKey of runKeys) this.bytesOf(runKey, entryKey);
    return { files: [key, ...runKeys], truncate };
  }

  protected bytesOf(key: string, namedBy: string): Uint8Array {
    const bytes = this.bucket.objects.get(key);
    if (bytes) return bytes;
    throw new Violation('nothing needed is deleted', `${namedBy} names ${key}, which is not there`);
  }
}

export function readColumns(bytes: Uint8Array, columns: string[]): Promise<Record<string, unknown>[]> {
  return parquetReadObjects({ file: new Uint8Array(bytes).buffer, columns, compressors });
}

/** In Delta's words, for the types that `amount` can have. */
function typeOf({ type, precision, scale = 0 }: SchemaElement): string {
  if (precision !== undefined) return `decimal(${precision},${scale})`;
  return { INT64: 'long', DOUBLE: 'double', BYTE_ARRAY: 'string' }[type as string] ?? String(type);
}

async function parseFile(bytes: Uint8Array, columns: ReadonlyMap<string, string>): Promise<StoredRecord[]> {
  const isDeadLetters = columns.has('error_code');
  const wanted = [
    '_kafka_partition',
    '_kafka_offset',
    '_kafka_item',
    'id',
    '_change_type',
    '_rescued',
    ...AMOUNT_COLUMNS,
  ];
  const rows = await readColumns(
    bytes,
    wanted.filter((name) => columns.has(name)),
  );
  // hyparquet scales a decimal in floating point.
  const cellOf = (row: Record<string, unknown>, name: string): unknown =>
    columns.get(name)?.startsWith('decimal') && row[name] !== null
      ? Number(Number(row[name]).toPrecision(12))
      : row[name];
  return rows.map((row) => ({
    partition: Number(row._kafka_partition),
    offset: Number(row._kafka_offset),
    item: (row._kafka_item as number | null) ?? undefined,
    id: isDeadLetters ? undefined : Number(row.id),
    amounts: [
      ...AMOUNT_COLUMNS.map((name) => cellOf(row, name)),
      JSON.parse(String(row._rescued ?? '{}')).amount,
    ]
      .filter((value) => value !== null && value !== undefined)
      .map(String),
    changeType: row._change_type as string | undefined,
  }));
}
