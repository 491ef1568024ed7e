/** A Delta table as its log entries define it. */
import type { StoreChange } from '../world/bucket.ts';
import {
  AMOUNT_COLUMNS,
  type ObservedCommit,
  TableModel,
  type TableVersion,
  type Vector,
} from './table-model.ts';
import { hiddenRows, type VectorPlace, vectorKey } from './vectors.ts';
import { Violation } from './violation.ts';

export class DeltaModel extends TableModel {
  logKey(version: number, kind: 'json' | 'checkpoint.parquet'): string {
    return `${this.folder}_delta_log/${String(version).padStart(20, '0')}.${kind}`;
  }

  /** Undefined unless the key is that of such a file in this table's log. */
  versionOf(key: string, kind: 'json' | 'checkpoint.parquet'): number | undefined {
    const version = Number(key.slice(-21 - kind.length, -1 - kind.length));
    return key === this.logKey(version, kind) ? version : undefined;
  }

  offers(): boolean {
    return true;
  }

  misfitOf(key: string): string | undefined {
    const { partitionColumns, columns } = this.newest;
    const folder = partitionColumns.map((name) => `${name}=[^/]+/`).join('');
    if (!new RegExp(`^${folder}[^/]+$`).test(key)) return 'is of another partitioning';
    const misfit = this.columnsOf(key).find(
      ({ name, type }) => !columns.has(name) || (AMOUNT_COLUMNS.includes(name) && columns.get(name) !== type),
    );
    return (
      misfit &&
      `has ${misfit.name} as ${misfit.type}, and the table as ${columns.get(misfit.name) ?? 'no column'}`
    );
  }

  /** Undefined for any other object, and for an entry under a name that clean-up had freed: that never counts. */
  async apply({ key, writer, after: bytes }: StoreChange): Promise<ObservedCommit | undefined> {
    const version = this.versionOf(key, 'json');
    const before = this.newest;
    if (bytes === undefined || version === undefined || version <= before.version) return undefined;
    if (version > before.version + 1) throw new Violation('readable log', `${key} follows ${before.version}`);

    const actions = Buffer.from(bytes).toString().trim().split('\n').map(parseAction);
    const keysOf = (name: 'add' | 'remove' | 'cdc'): string[] =>
      actions.flatMap((action) => (action[name] ? this.folder + decodeURIComponent(action[name].path) : []));
    const [added, removed, changeFiles] = [keysOf('add'), keysOf('remove'), keysOf('cdc')];
    for (const file of changeFiles) await this.readFile(file, key);
    const txns = new Map(
      actions.flatMap(({ txn }) => (txn ? [[txn.appId, BigInt(txn.version)] as const] : [])),
    );
    const files = new Set(before.files);
    for (const file of removed) files.delete(file);
    for (const file of added) {
      await this.readFile(file, key);
      files.add(file);
    }
    const metadata = actions.find(({ metaData }) => metaData)?.metaData;
    const fields: { name: string; type: string }[] | undefined =
      metadata && JSON.parse(metadata.schemaString).fields;
    const after = {
      columns: fields ? new Map(fields.map(({ name, type }) => [name, type])) : before.columns,
      partitionColumns: metadata?.partitionColumns ?? before.partitionColumns,
      version,
      files,
      vectors: this.vectorsAfter(before, actions, key),
      txns: new Map([...before.txns, ...txns]),
      mergeState: this.mergeStateOf(txns.get('weir:merge-state'), key) ?? before.mergeState,
    };
    this.versions.push(after);
    const info = actions.find((action) => action.commitInfo)!.commitInfo!;
    const { operation, operationParameters: parameters, operationMetrics: metrics } = info;
    const what = {
      operation,
      parameters,
      metrics,
      notes: info.weir,
      call: info.weir.call,
      added,
      removed,
      changeFiles,
      txns,
    };
    return { table: this, writer, ...what, before, after };
  }

  /** A remove cancels only the add that has the same vector. */
  private vectorsAfter(
    before: TableVersion,
    actions: readonly Action[],
    entryKey: string,
  ): Map<string, Vector> {
    const vectors = new Map(before.vectors);
    const removed = new Set<string>();
    for (const { path, deletionVector: place } of actions.flatMap(({ remove }) => remove ?? [])) {
      const file = this.folder + decodeURIComponent(path);
      if (vectors.get(file)?.key !== (place && vectorKey(place)))
        throw new Violation(
          'readable log',
          `${entryKey} removes ${file} with a vector that it does not have`,
        );
      vectors.delete(file);
      removed.add(file);
    }
    for (const { path, deletionVector: place } of actions.flatMap(({ add }) => add ?? [])) {
      const file = this.folder + decodeURIComponent(path);
      if (before.files.has(file) && !removed.has(file) && (place || vectors.has(file)))
        throw new Violation('readable log', `${entryKey} leaves ${file} in the table twice`);
      const key = place && vectorKey(place);
      if (key)
        vectors.set(file, {
          key,
          rows: hiddenRows(this.bytesOf(key, entryKey), place.offset, place.sizeInBytes),
        });
    }
    return vectors;
  }
}

interface FileAction {
  readonly path: string;
  readonly deletionVector?: VectorPlace;
}

interface Action {
  readonly add?: FileAction;
  readonly remove?: FileAction;
  readonly cdc?: FileAction;
  readonly metaData?: { readonly schemaString: string; readonly partitionColumns: string[] };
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
