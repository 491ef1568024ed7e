/** A Delta table as its log entries define it. It shares no code with libs/delta or libs/ledger. */
import { parquetReadObjects } from 'hyparquet';
import type { Bucket, StoreChange, Writer } from '../world/bucket.ts';
import { Violation } from './violation.ts';

/** A row or a dead letter. The latter has no id. */
export interface StoredRecord {
  readonly partition: number;
  readonly offset: number;
  readonly id: number | undefined;
}

export interface TableVersion {
  readonly version: number;
  /** The keys of the live files. */
  readonly files: ReadonlySet<string>;
  readonly txns: ReadonlyMap<string, bigint>;
}

export interface ObservedCommit {
  readonly table: TableModel;
  readonly writer: Writer;
  readonly operation: string;
  readonly parameters: Readonly<Record<string, string>>;
  readonly metrics: Readonly<Record<string, string>>;
  /** The label of the `commit` call that wrote it. */
  readonly call: string;
  readonly added: readonly string[];
  readonly removed: readonly string[];
  readonly txns: ReadonlyMap<string, bigint>;
  readonly before: TableVersion;
  readonly after: TableVersion;
}

const NO_TABLE: TableVersion = { version: -1, files: new Set(), txns: new Map() };

export class TableModel {
  readonly versions: TableVersion[] = [];
  private readonly recordsByKey: Map<string, readonly StoredRecord[]> = new Map();

  constructor(
    /** Empty, or with its trailing slash. */
    readonly folder: string,
    private readonly bucket: Bucket,
  ) {}

  get newest(): TableVersion {
    return this.versions.at(-1) ?? NO_TABLE;
  }

  logKey(version: number, kind: 'json' | 'checkpoint.parquet'): string {
    return `${this.folder}_delta_log/${String(version).padStart(20, '0')}.${kind}`;
  }

  /** Undefined unless the key is that of such a file in this table's log. */
  versionOf(key: string, kind: 'json' | 'checkpoint.parquet'): number | undefined {
    const version = Number(key.slice(-21 - kind.length, -1 - kind.length));
    return key === this.logKey(version, kind) ? version : undefined;
  }

  /** Of a file that some commit has added or staged. */
  recordsIn(key: string): readonly StoredRecord[] {
    return this.recordsByKey.get(key)!;
  }

  async readFile(key: string, namedBy: string): Promise<void> {
    const bytes = this.bucket.objects.get(key);
    if (!bytes)
      throw new Violation('nothing needed is deleted', `${namedBy} names ${key}, which is not there`);
    if (!this.recordsByKey.has(key)) this.recordsByKey.set(key, await parseFile(bytes));
  }

  /** Undefined for any other object, and for an entry under a name that clean-up had freed: that never counts. */
  async apply({ key, writer, after: bytes }: StoreChange): Promise<ObservedCommit | undefined> {
    const version = this.versionOf(key, 'json');
    const before = this.newest;
    if (bytes === undefined || version === undefined || version <= before.version) return undefined;
    if (version > before.version + 1) throw new Violation('readable log', `${key} follows ${before.version}`);

    const actions = Buffer.from(bytes).toString().trim().split('\n').map(parseAction);
    const keysOf = (name: 'add' | 'remove'): string[] =>
      actions.flatMap((action) => (action[name] ? this.folder + decodeURIComponent(action[name].path) : []));
    const [added, removed] = [keysOf('add'), keysOf('remove')];
    const txns = new Map(
      actions.flatMap(({ txn }) => (txn ? [[txn.appId, BigInt(txn.version)] as const] : [])),
    );
    const files = new Set(before.files);
    for (const file of removed) files.delete(file);
    for (const file of added) {
      await this.readFile(file, key);
      files.add(file);
    }
    const after = { version, files, txns: new Map([...before.txns, ...txns]) };
    this.versions.push(after);
    const info = actions.find((action) => action.commitInfo)!.commitInfo!;
    const { operation, operationParameters: parameters, operationMetrics: metrics } = info;
    const what = { operation, parameters, metrics, call: info.weir.call, added, removed, txns };
    return { table: this, writer, ...what, before, after };
  }
}

interface Action {
  readonly add?: { readonly path: string };
  readonly remove?: { readonly path: string };
  readonly txn?: { readonly appId: string; readonly version: string };
  readonly commitInfo?: {
    readonly operation: string;
    readonly operationParameters: Record<string, string>;
    readonly operationMetrics: Record<string, string>;
    readonly weir: { readonly call: string };
  };
}

/** A `txn` version may be too large for a number. */
function parseAction(line: string): Action {
  return JSON.parse(line.startsWith('{"txn"') ? line.replace(/"version":(-?\d+)/, '"version":"$1"') : line);
}

export function readColumns(bytes: Uint8Array, columns: string[]): Promise<Record<string, unknown>[]> {
  return parquetReadObjects({ file: new Uint8Array(bytes).buffer, columns });
}

async function parseFile(bytes: Uint8Array): Promise<StoredRecord[]> {
  const isDeadLetters = Buffer.from(bytes).includes('error_code');
  const rows = await readColumns(bytes, [
    '_kafka_partition',
    '_kafka_offset',
    ...(isDeadLetters ? [] : ['id']),
  ]);
  return rows.map((row) => ({
    partition: Number(row._kafka_partition),
    offset: Number(row._kafka_offset),
    id: isDeadLetters ? undefined : Number(row.id),
  }));
}
