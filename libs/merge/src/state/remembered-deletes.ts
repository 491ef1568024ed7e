/** Keeps deletes for a while, so that an older change of their key does not bring its row back. */
import { hash } from 'node:crypto';
import {
  type Column,
  canonicalNumber,
  columnFromValues,
  concatColumns,
  type Field,
  formatValue,
  isNumeric,
  type Rows,
  type Value,
  valueAt,
} from '@weir/columns';
import { orderingOf } from '@weir/expressions';
import { encodeParquet, readParquet, sourceOfBytes } from '@weir/parquet';
import { type EditContext, retryingReader } from '@weir/table';
import { applies } from '../decide.ts';
import { CHANGE, type Fold } from '../fold.ts';
import type { KeyCache } from '../keys/key-cache.ts';
import { KeyTable } from '../keys/key-table.ts';
import { keyValueOf } from '../merge-rules.ts';
import {
  type DeleteRun,
  MERGE_STATE_FOLDER,
  type MergeState,
  newStateId,
  readStateFile,
} from './merge-state.ts';

/** `key` is a hash. `ranks` is a JSON list of texts, which outlasts a change of type, or null for a tombstone. */
const FIELDS: readonly Field[] = (
  [
    ['key', 'binary'],
    ['ranks', 'string'],
    ['partition', 'string'],
    ['offset', 'long'],
    ['deletedMs', 'double'],
    ['item', 'integer'],
  ] as const
).map(([name, kind]) => ({ name, type: { kind }, nullable: true }));

const HASH_BYTES = 16;
/** Runs are joined up to this size, so that there are few, and none is written often. */
const MAX_JOINED_ROWS = 1 << 17;
/** A run expires with its newest delete, so each spans only this fraction of `rememberDeletesFor`. */
const RUNS_PER_MEMORY = 8;

export interface MergeContext extends EditContext {
  readonly cache: KeyCache;
  readonly rememberDeletesForMs: number;
}

interface Remembered {
  readonly ranks: readonly (string | null)[] | undefined;
  readonly partition: string | null;
  readonly offset: bigint | null;
  readonly item?: number | null;
}

/** The same for a key whose column has since been widened, or has become text or bytes. */
function keyText(column: Column, row: number): string {
  if (column.layout === 'bytes') {
    const { buffer, byteOffset } = column.bytes;
    return Buffer.from(
      buffer,
      byteOffset + column.offsets[row]!,
      column.offsets[row + 1]! - column.offsets[row]!,
    ).toString('latin1');
  }
  const text = formatValue(column.type, valueAt(column, row));
  return isNumeric(column.type) ? (canonicalNumber(text) ?? text) : text;
}

export class RememberedDeletes {
  private readonly orderBy: readonly string[];

  constructor(
    private readonly context: MergeContext,
    private readonly tableId: string,
    private readonly fold: Fold,
  ) {
    this.orderBy = fold.changes.rules.orderBy.map(({ name }) => name);
  }

  /** Of these changes, which come in turn to keys that have no row: those that are older than their key's delete. */
  async overtaken({ runs }: MergeState, changes: readonly number[]): Promise<number[]> {
    const { fold, context } = this;
    const ordered = this.orderBy.length > 0 ? changes.filter((change) => !fold.isUnordered(change)) : [];
    // A later run matters even so, as a tombstone in it lets the key start afresh.
    const first = ordered.length > 0 ? runs.findIndex(this.mayOutrank(ordered)) : -1;
    if (first < 0) return [];
    const sinceMs = context.clock.nowMs() - context.rememberDeletesForMs;
    const isOvertaken = new Map<number, boolean>();
    await this.search(runs.slice(first), ordered, sinceMs, (change, { ranks }) => {
      // The log's positions go on rising whatever a tombstone has done.
      if (ranks || !fold.changes.rules.isByPosition)
        isOvertaken.set(change, this.losesTo(change, { ranks, partition: null, offset: null }));
    });
    return ordered.filter((change) => isOvertaken.get(change));
  }

  /** Of these changes, which come out of turn: those that a later delete of their key would have undone. */
  async deletedSince({ runs }: MergeState, changes: readonly number[]): Promise<number[]> {
    const { partitions, offsets, items } = this.fold.changes.origins!;
    const deleted = new Set<number>();
    await this.search(runs, changes, 0, (change, remembered) => {
      const isEarlier =
        remembered.offset === offsets[change]
          ? (remembered.item ?? 0) < (items?.[change] ?? 0)
          : remembered.offset! < offsets[change]!;
      const cameFirst = remembered.partition === partitions[change] && isEarlier;
      const isOrdered = remembered.ranks && !this.fold.isUnordered(change);
      if (isOrdered ? this.losesTo(change, remembered) : !cameFirst) deleted.add(change);
      // The key started afresh before this change, so the deletes before that say nothing of it.
      else if (!remembered.ranks && !this.fold.changes.rules.isByPosition) deleted.delete(change);
    });
    return [...deleted];
  }

  /** The state with the deletes that apply, and without those that are old enough. The same if there are none. */
  async after(state: MergeState, actions: Uint8Array): Promise<MergeState> {
    const { clock, rememberDeletesForMs, cache } = this.context;
    const nowMs = clock.nowMs();
    const expired = state.runs.filter(({ newestMs }) => newestMs < nowMs - rememberDeletesForMs);
    const deletes = this.deletesAmong(actions);
    if (deletes.length + expired.length === 0) return state;
    const forgotten = { ...state.forgotten };
    for (const run of expired) await this.forget(run, forgotten);
    const runs = state.runs.filter((run) => !expired.includes(run));
    if (deletes.length > 0) runs.push(await this.write(runs, deletes, nowMs));
    cache.keepOnly(this.cacheId, new Set(runs.map(({ key }) => key)));
    return { ...state, runs, forgotten };
  }

  private get cacheId(): string {
    return `${this.tableId} deletes`;
  }

  /** A tombstone counts even where its key was put again, since a dead letter may be from before it. */
  private deletesAmong(actions: Uint8Array): number[] {
    const { changes, table, winner } = this.fold;
    const deletes: number[] = [];
    for (const [change, kind] of changes.kinds.entries()) {
      const key = table.keyOfRow[change]!;
      const isKept =
        kind === CHANGE.tombstone
          ? changes.origins?.partitions[change] !== undefined || this.orderBy.length > 0
          : kind !== CHANGE.put && winner[key] === change;
      if (isKept && applies(actions[key]!)) deletes.push(change);
    }
    return deletes;
  }

  private async forget(run: DeleteRun, forgotten: Record<string, string>): Promise<void> {
    for await (const { columns, length } of this.rowsOf(run)) {
      for (let row = 0; row < length; row++) {
        const [partition, offset] = [
          valueAt(columns[2]!, row) as string | null,
          valueAt(columns[3]!, row) as bigint,
        ];
        if (partition !== null && offset > BigInt(forgotten[partition] ?? -1))
          forgotten[partition] = String(offset);
      }
    }
  }

  /** Takes from the end of `runs` those that the new one includes. */
  private async write(runs: DeleteRun[], deletes: readonly number[], nowMs: number): Promise<DeleteRun> {
    const { context, orderBy } = this;
    const { kinds, ranks, origins } = this.fold.changes;
    const texts = deletes.map((change) =>
      kinds[change] === CHANGE.tombstone
        ? undefined
        : orderBy.map((_, index) => {
            const value = valueAt(ranks[index]!, change);
            return value === null ? null : formatValue(ranks[index]!.type, value);
          }),
    );
    const values: Value[][] = [
      texts.map((each) => (each ? JSON.stringify(each) : null)),
      deletes.map((change) => origins?.partitions[change] ?? null),
      deletes.map((change) => origins?.offsets[change] ?? null),
      deletes.map(() => nowMs),
      deletes.map((change) => origins?.items?.[change] ?? null),
    ];
    const parts: (readonly Column[])[] = [
      [this.hashesOf(deletes), ...values.map((each, i) => columnFromValues(FIELDS[i + 1]!.type, each))],
    ];
    const firstRanks = texts.map((each) => each?.[0] ?? null);
    let run = { rows: deletes.length, oldestMs: nowMs };
    for (let last = runs.at(-1); last; last = runs.at(-1)) {
      const isSmall = last.rows <= 2 * run.rows && last.rows + run.rows <= MAX_JOINED_ROWS;
      const isRecent = last.oldestMs >= nowMs - context.rememberDeletesForMs / RUNS_PER_MEMORY;
      if (!isSmall || !isRecent || String(last.orderBy) !== String(orderBy)) break;
      const chunks: (readonly Column[])[] = [];
      for await (const { columns } of this.rowsOf(runs.pop()!)) chunks.push(columns);
      parts.unshift(...chunks);
      firstRanks.push(last.maxRank);
      run = { rows: last.rows + run.rows, oldestMs: last.oldestMs };
    }
    const columns = FIELDS.map((_, index) => concatColumns(parts.map((part) => part[index]!)));
    const bytes = encodeParquet({ fields: FIELDS, columns, length: run.rows }, context.compression);
    const key = `${MERGE_STATE_FOLDER}${newStateId(context).toString(16)}.parquet`;
    await context.retry(() => context.store.put(key, bytes));
    return { key, ...run, newestMs: nowMs, orderBy, maxRank: this.greatest(firstRanks) };
  }

  private greatest(texts: readonly (string | null)[]): string | null {
    const type = this.fold.changes.rules.orderBy[0]?.type;
    let best: { text: string; value: Value } | undefined;
    for (const text of type ? texts : []) {
      const value = text === null ? undefined : this.rankOf(0, text);
      if (value !== undefined && (!best || orderingOf(type!)!(value, best.value) > 0))
        best = { text: text!, value };
    }
    return best?.text ?? null;
  }

  private rankOf(index: number, text: string): Value | undefined {
    return keyValueOf(this.fold.changes.rules.orderBy[index]!.type, text);
  }

  /** Most changes are newer than every delete, and then no run need be read. */
  private mayOutrank(changes: readonly number[]): (run: DeleteRun) => boolean {
    const { rules, ranks } = this.fold.changes;
    const compare = orderingOf(rules.orderBy[0]!.type)!;
    let least: Value | undefined;
    for (const change of changes) {
      const value = valueAt(ranks[0]!, change);
      if (least === undefined || (least !== null && (value === null || compare(value, least) < 0)))
        least = value;
    }
    return ({ orderBy, maxRank }) => {
      if (String(orderBy) !== String(this.orderBy)) return false;
      const greatest = maxRank === null ? undefined : this.rankOf(0, maxRank);
      return (
        least === null || (maxRank !== null && (greatest === undefined || compare(least!, greatest) <= 0))
      );
    };
  }

  private losesTo(change: number, { ranks: texts, partition, offset, item = null }: Remembered): boolean {
    if (!texts) return false;
    const { rules, ranks } = this.fold.changes;
    const order = texts.map((text, index) => (text === null ? null : (this.rankOf(index, text) ?? null)));
    const [, topic = null, number] = /^(.*):(\d+)$/.exec(partition ?? '') ?? [];
    const place = [topic, topic === null ? null : Number(number), offset, item].slice(
      0,
      rules.position.length,
    );
    const values = [...order, ...(rules.arrival ?? []).map(() => null), ...place];
    return this.fold.losesTo(
      change,
      values.map((value, index) => columnFromValues(ranks[index]!.type, [value])),
      0,
    );
  }

  /** Reports each delete of each change's key, the oldest first. */
  private async search(
    runs: readonly DeleteRun[],
    changes: readonly number[],
    sinceMs: number,
    onMatch: (change: number, remembered: Remembered) => void,
  ): Promise<void> {
    if (runs.length === 0 || changes.length === 0) return;
    const table = new KeyTable([this.hashesOf(changes)], changes.length);
    const sharing = new Map<number, number[]>();
    for (const [index, key] of table.keyOfRow.entries())
      if (key !== index && !sharing.get(key)?.push(index)) sharing.set(key, [index]);
    for (const run of runs) {
      const isComparable = String(run.orderBy) === String(this.orderBy);
      for await (const { columns, length } of this.rowsOf(run)) {
        table.probe(columns.slice(0, 1), length, (row, key) => {
          const [ranks, partition, offset, deletedMs, item] = columns
            .slice(1)
            .map((column) => valueAt(column, row));
          if ((deletedMs as number) < sinceMs) return;
          const remembered = {
            ranks: ranks !== null && isComparable ? JSON.parse(ranks as string) : undefined,
            partition,
            offset,
            item,
          };
          for (const index of [key, ...(sharing.get(key) ?? [])])
            onMatch(changes[index]!, remembered as Remembered);
        });
      }
    }
  }

  /** Salted with the table's id, so that a key is not kept in clear. */
  private hashesOf(changes: readonly number[]): Column {
    const { keys } = this.fold.changes;
    const hashOf = (change: number): Uint8Array =>
      hash(
        'sha256',
        JSON.stringify([this.tableId, ...keys.map((column) => keyText(column, change))]),
        'buffer',
      ).subarray(0, HASH_BYTES);
    return columnFromValues(FIELDS[0]!.type, changes.map(hashOf));
  }

  private rowsOf({ key, rows }: DeleteRun): AsyncIterable<Rows> {
    const { store, retry, cache } = this.context;
    return cache.chunksOf({ tableId: this.cacheId, path: key, shape: '' }, rows, async function* () {
      yield* readParquet(sourceOfBytes(key, await readStateFile(retryingReader(store, retry), key)), FIELDS);
    });
  }
}
