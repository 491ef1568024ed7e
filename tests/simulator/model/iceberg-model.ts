/** An Iceberg table as its metadata files define it. A version is a snapshot's sequence number. */
import { type StoreChange, TABLE_LOCATION } from '../world/bucket.ts';
import { readContainer } from './avro.ts';
import {
  AMOUNT_COLUMNS,
  NO_TABLE,
  type ObservedCommit,
  readColumns,
  TableModel,
  type TableVersion,
  type Vector,
} from './table-model.ts';
import { hiddenRows } from './vectors.ts';
import { Violation } from './violation.ts';

const RULE = 'readable log';
const DELETED = 2;
const FRAME_BYTES = 8;
/** The operations of another engine's snapshots. */
const FOREIGN = { rewrite: 'FOREIGN REWRITE', replacement: 'FOREIGN REPLACE' } as const;

interface Snapshot {
  readonly 'snapshot-id': number;
  readonly 'parent-snapshot-id'?: number;
  readonly 'sequence-number': number;
  readonly 'manifest-list': string;
}

interface Metadata {
  readonly 'current-snapshot-id'?: number | null;
  readonly 'current-schema-id': number;
  readonly 'default-spec-id': number;
  readonly schemas: { 'schema-id': number; fields: { id: number; name: string; type: string }[] }[];
  readonly 'partition-specs': { 'spec-id': number; fields: { name: string }[] }[];
  readonly snapshots: readonly Snapshot[];
  readonly properties: Readonly<Record<string, string | undefined>>;
}

interface Manifest {
  readonly manifest_path: string;
  readonly sequence_number: number;
}

interface Entry {
  readonly status: number;
  readonly sequence_number: number | null;
  readonly data_file: {
    readonly content: number;
    readonly file_path: string;
    readonly file_format: string;
    readonly partition: object;
    readonly record_count: number;
    readonly referenced_data_file?: string | null;
    readonly content_offset?: number | null;
    readonly content_size_in_bytes?: number | null;
  };
}

interface CommitRecord {
  readonly written: readonly string[];
  readonly commitInfo: {
    readonly operation: string;
    readonly operationParameters: Record<string, string>;
    readonly operationMetrics: Record<string, string>;
    readonly weir?: Record<string, string>;
  };
}

const keyOf = (uri: string): string => uri.slice(TABLE_LOCATION.length + 1);

export class IcebergModel extends TableModel {
  /** Version 0 is the table before its first snapshot. */
  override readonly versions: TableVersion[] = [{ ...NO_TABLE, version: 0 }];
  private current: TableVersion = this.versions[0]!;
  private metadata: Metadata | undefined;
  private metadataFile: { readonly key: string; readonly number: number } | undefined;
  /** Of all snapshots that there have been, by id. */
  private readonly snapshots: Map<number, Snapshot> = new Map();
  /** The keys of the manifest list and the manifests, by version. */
  private readonly manifestKeys: (readonly string[])[] = [];
  private readonly positions: Map<string, Record<string, unknown>[]> = new Map();
  private lastOwnId: number | undefined;

  /** After a rollback it has the highest number, and the files of an earlier version. */
  override get newest(): TableVersion {
    return this.current;
  }

  /** The version that `main` points at. */
  get headVersion(): number {
    return this.snapshots.get(this.metadata?.['current-snapshot-id'] ?? 0)?.['sequence-number'] ?? 0;
  }

  /** Whether expiry has taken a snapshot between Weir's last one and the current one, so that a rollback could hide. */
  get hasGap(): boolean {
    const line = this.lineFrom(this.metadata?.['current-snapshot-id']);
    return line
      .slice(0, Math.max(0, line.indexOf(this.lastOwnId!)) || undefined)
      .some((id) => !this.isKept(id));
  }

  offers({ version }: TableVersion): boolean {
    return this.metadata?.snapshots.some((each) => each['sequence-number'] === version) ?? false;
  }

  /** What cannot be read without this object, apart from the rows of a version. */
  userOf(key: string): string | undefined {
    if (key === this.metadataFile?.key) return 'the table';
    const user = this.versions.findLast(
      (each) => this.manifestKeys[each.version]?.includes(key) && this.offers(each),
    );
    return user && `snapshot ${user.version}`;
  }

  /** Readers go by field ids, and may promote a decimal to more digits. */
  misfitOf(key: string): string | undefined {
    for (const { name, type, fieldId } of this.columnsOf(key)) {
      if (fieldId === undefined) return `has no field id for ${name}`;
      if (!AMOUNT_COLUMNS.includes(name)) continue;
      const field = this.fields.find(({ id }) => id === fieldId);
      const [stored, wanted] = [type, field?.type].map((each) => each?.replace(/\(\d+, ?/, '('));
      if (stored !== wanted || !AMOUNT_COLUMNS.includes(field!.name))
        return `has ${name} as ${type}, and the table has its id as ${field ? `${field.name} ${field.type}` : 'no column'}`;
    }
    return undefined;
  }

  /** A file under a name that clean-up had freed never counts. */
  async apply({ key, writer, after: bytes }: StoreChange): Promise<ObservedCommit | undefined> {
    const digits = new RegExp(`^${this.folder}metadata/v?(\\d+)[^/]*\\.metadata\\.json$`).exec(key)?.[1];
    const [number, last] = [Number(digits), this.metadataFile?.number];
    if (bytes === undefined || digits === undefined || number <= (last ?? -1)) return undefined;
    if (last !== undefined && number > last + 1) throw new Violation(RULE, `${key} follows ${last}`);
    const previousId = this.metadata?.['current-snapshot-id'];
    const metadata: Metadata = JSON.parse(Buffer.from(bytes).toString());
    [this.metadata, this.metadataFile] = [metadata, { key, number }];

    const before = this.current;
    const snapshot = metadata.snapshots.find(
      (each) => each['snapshot-id'] === metadata['current-snapshot-id'],
    );
    if (!snapshot && previousId) throw new Violation(RULE, `${key} has no current snapshot`);
    if (!snapshot || snapshot['snapshot-id'] === previousId) return undefined;
    const version = snapshot['sequence-number'];
    if (this.snapshots.has(snapshot['snapshot-id'])) {
      const { files, vectors } = this.versions[version]!;
      this.current = { ...before, files, vectors, rollback: this.rollbackAfter(before) };
      return undefined;
    }
    if (version !== before.version + 1)
      throw new Violation(RULE, `${key} has snapshot ${version} after ${before.version}`);
    this.snapshots.set(snapshot['snapshot-id'], snapshot);

    const list = readContainer<Manifest>(this.bytesOf(keyOf(snapshot['manifest-list']), key));
    const own: CommitRecord | undefined =
      JSON.parse(String(list.header['weir.commit'] ?? 'null')) ?? undefined;
    const isChild = (snapshot['parent-snapshot-id'] ?? null) === (previousId ?? null);
    if (own && !isChild) throw new Violation(RULE, `snapshot ${version} is no child of the current one`);
    this.manifestKeys[version] = [
      snapshot['manifest-list'],
      ...list.records.map((each) => each.manifest_path),
    ].map(keyOf);
    const { files, vectors } = await this.filesIn(list.records, key);
    const ledger = this.ledger();
    const txns = new Map(own?.written.map((name) => [name, ledger.get(name)!]));
    const {
      operation = isChild ? FOREIGN.rewrite : FOREIGN.replacement,
      operationParameters: parameters = {},
      operationMetrics: metrics = {},
      weir: notes = {},
    } = own?.commitInfo ?? {};
    const spec = metadata['partition-specs'].find((each) => each['spec-id'] === metadata['default-spec-id'])!;
    const rollback =
      operation === 'RESTORE'
        ? this.versions[Number(parameters.version)]!.rollback
        : operation === 'CONFIRM OFFSETS'
          ? before.rollback && 'accepted'
          : own
            ? before.rollback
            : this.rollbackAfter(before);
    if (own) this.lastOwnId = snapshot['snapshot-id'];
    const after: TableVersion = {
      version,
      files,
      vectors,
      txns: ledger,
      columns: new Map(this.fields.map(({ name, type }) => [name, type])),
      partitionColumns: spec.fields.map(({ name }) => name),
      mergeState: this.mergeStateOf(txns.get('weir:merge-state'), key) ?? before.mergeState,
      rollback,
    };
    this.assertLedgerFollows(before, after, txns);
    this.versions.push(after);
    this.current = after;

    // As in Delta, a file whose hidden rows change is removed and added.
    const onlyIn = (one: TableVersion, other: TableVersion): string[] =>
      [...one.files].filter(
        (file) => !other.files.has(file) || one.vectors.get(file)?.key !== other.vectors.get(file)?.key,
      );
    const [added, removed] = [onlyIn(after, before), onlyIn(before, after)];
    const call = notes.call ?? `${this.folder}snapshot ${version}`;
    return {
      table: this,
      writer,
      operation,
      parameters,
      metrics,
      notes,
      call,
      added,
      removed,
      changeFiles: [],
      txns,
      before,
      after,
    };
  }

  private get fields(): Metadata['schemas'][number]['fields'] {
    const { schemas, 'current-schema-id': id } = this.metadata!;
    return schemas.find((each) => each['schema-id'] === id)!.fields;
  }

  private ledger(): Map<string, bigint> {
    const { entries = {} } = JSON.parse(this.metadata!.properties['weir.ledger'] ?? '{}');
    return new Map(Object.entries<string>(entries).map(([name, value]) => [name, BigInt(value)]));
  }

  /** Each commit rewrites the whole ledger, so it could lose what another has just written. Only a rollback's mark comes unasked. */
  private assertLedgerFollows(
    before: TableVersion,
    after: TableVersion,
    written: ReadonlyMap<string, bigint>,
  ): void {
    for (const name of new Set([...before.txns.keys(), ...after.txns.keys()])) {
      if (written.has(name) || name.endsWith(':restored') || before.txns.get(name) === after.txns.get(name))
        continue;
      throw new Violation(
        'exactly once',
        `version ${after.version} changes ${name}, which it does not write`,
      );
    }
  }

  private rollbackAfter(before: TableVersion): TableVersion['rollback'] {
    const isLost =
      this.lastOwnId !== undefined &&
      !this.lineFrom(this.metadata!['current-snapshot-id']).includes(this.lastOwnId);
    return isLost ? 'open' : before.rollback;
  }

  private lineFrom(first: number | null | undefined): number[] {
    const line: number[] = [];
    for (let id = first; id; id = this.snapshots.get(id)!['parent-snapshot-id']) line.push(id);
    return line;
  }

  private isKept(id: number): boolean {
    return this.metadata!.snapshots.some((each) => each['snapshot-id'] === id);
  }

  /** Deletes reach a file of their own partition that is no newer than they are. */
  private async filesIn(
    manifests: readonly Manifest[],
    namedBy: string,
  ): Promise<Pick<TableVersion, 'files' | 'vectors'>> {
    const live = manifests.flatMap(({ manifest_path: uri, sequence_number: inherited }) =>
      readContainer<Entry>(this.bytesOf(keyOf(uri), namedBy))
        .records.filter(({ status }) => status !== DELETED)
        .map(({ data_file: file, sequence_number: own }) => ({
          ...file,
          key: keyOf(file.file_path),
          sequence: own ?? inherited,
        })),
    );
    const data = new Map<string, (typeof live)[number]>();
    for (const file of live.filter(({ content }) => content === 0)) {
      if (data.has(file.key)) throw new Violation(RULE, `${namedBy} has ${file.key} twice`);
      data.set(file.key, file);
      await this.readFile(file.key, namedBy);
      if (file.record_count !== this.recordsIn(file.key).length)
        throw new Violation(RULE, `${namedBy} miscounts the rows of ${file.key}`);
    }
    const vectors = new Map<string, Vector>();
    for (const deletes of live.filter(({ content }) => content !== 0)) {
      const target = data.get(keyOf(deletes.referenced_data_file ?? ''));
      const reaches =
        target &&
        target.sequence <= deletes.sequence &&
        JSON.stringify(target.partition) === JSON.stringify(deletes.partition);
      if (!reaches) throw new Violation(RULE, `${namedBy} has ${deletes.key}, which reaches no live file`);
      if (vectors.has(target.key))
        throw new Violation(RULE, `${namedBy} has two delete files for ${target.key}`);
      vectors.set(target.key, { key: deletes.key, rows: await this.rowsDeletedBy(deletes, namedBy) });
    }
    return { files: new Set(data.keys()), vectors };
  }

  private async rowsDeletedBy(file: Entry['data_file'], namedBy: string): Promise<Set<number>> {
    const key = keyOf(file.file_path);
    const bytes = this.bytesOf(key, namedBy);
    if (file.file_format === 'PUFFIN')
      return hiddenRows(bytes, file.content_offset!, file.content_size_in_bytes! - FRAME_BYTES);
    if (!this.positions.has(key)) this.positions.set(key, await readColumns(bytes, ['file_path', 'pos']));
    return new Set(
      this.positions
        .get(key)!
        .flatMap((row) => (row.file_path === file.referenced_data_file ? Number(row.pos) : [])),
    );
  }
}

export function isForeignReplacement({ operation }: ObservedCommit): boolean {
  return operation === FOREIGN.replacement;
}
