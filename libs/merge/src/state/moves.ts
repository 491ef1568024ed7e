/**
 * An update of a primary key comes as a delete and an insert, perhaps in two partitions and in either order, and the
 * insert may lack large values. So the delete leaves its row's values in the merge state, the insert notes what it is
 * owed, and `planRepayment` brings the two together.
 */
import { columnFromValues, formatValue, formatValueAsJson, valueAt } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { indexesWhere, type RowEdit } from '@weir/table';
import { applies, type Decision, isPut } from '../decide.ts';
import type { Fold } from '../fold.ts';
import { keyValueOf } from '../merge-rules.ts';
import { type Debt, MERGE_STATE_FOLDER, type MergeState, type MoveFile, newStateId } from './merge-state.ts';

/** By the name of a column: its JSON, or else the earlier move that the row was itself still owed it by. */
export interface LeftValues {
  readonly move: string;
  readonly values: Record<string, string>;
  readonly owed: Record<string, string>;
}

export interface Moves {
  /** A delete, with what the changes before it tell of its row. The stored row, if any, has the `stored` columns. */
  readonly departures: readonly (LeftValues & {
    readonly change: number;
    readonly stored: readonly string[];
  })[];
  /** A surviving put, with the columns that it lacks. */
  readonly arrivals: readonly {
    readonly change: number;
    readonly owed: Record<string, string>;
  }[];
}

const MAX_FILE_CHARACTERS = 8 << 20;
const MAX_DEBTS = 200_000;

/**
 * The state for a table whose columns are altered. `newNames` has each renamed column's by its old one, and `isLost`
 * says whether a column no longer has the value that a move left.
 */
export function withAlteredMoves(
  state: MergeState,
  newNames: ReadonlyMap<string, string>,
  isLost: (column: string, move: string) => boolean,
): MergeState {
  if (state.debts.length + state.moveFiles.length === 0) return state;
  const renamed = (entries: readonly [string, string][]): Record<string, string> =>
    Object.fromEntries(entries.map(([name, text]) => [newNames.get(name) ?? name, text]));
  const debts = state.debts.flatMap((debt) => {
    const owed = Object.entries(debt.owed).filter(([name, move]) => !isLost(name, move));
    return owed.length === 0 ? [] : { ...debt, key: renamed(Object.entries(debt.key)), owed: renamed(owed) };
  });
  const moveFiles = state.moveFiles.map((file) => {
    const known = new Map(Object.entries(file.formerNames ?? {}));
    const changed = [...newNames].map(([old, name]) => [name, known.get(old) ?? old] as const);
    for (const old of newNames.keys()) known.delete(old);
    return { ...file, formerNames: Object.fromEntries([...known, ...changed]) };
  });
  return { ...state, debts, moveFiles };
}

export class MoveKeeper {
  constructor(
    private readonly edit: RowEdit,
    private readonly fold: Fold,
    private readonly decision: Decision,
  ) {}

  /** The same state if the changes neither move a row nor touch one that is owed a value. */
  async after(state: MergeState): Promise<MergeState> {
    const { departures = [], arrivals = [] } = this.fold.changes.moves ?? {};
    const touched = this.debtsByKey(state.debts);
    if (departures.length + arrivals.length + touched.size === 0) return state;
    const written = await this.write(this.leftValues(touched), state.lastMoveFile);
    const paidOff = new Set(touched.values());
    const debts = [
      ...state.debts.filter((debt) => !paidOff.has(debt)),
      ...this.remaining(touched),
      ...this.newDebts(),
    ];
    if (debts.length > MAX_DEBTS) {
      const message = `Over ${MAX_DEBTS} rows have a new primary key, and wait for values that only their old rows have`;
      throw new WeirError('stop', 'unavailable_value', message, {
        hint: 'Other partitions are far behind. Run one instance until they have caught up.',
      });
    }
    return {
      ...state,
      debts,
      moveFiles: [...state.moveFiles, ...written],
      lastMoveFile: state.lastMoveFile + written.length,
    };
  }

  private keyOf(change: number): number {
    return this.fold.table.keyOfRow[change]!;
  }

  /** Those of the keys whose changes apply. */
  private debtsByKey(all: readonly Debt[]): Map<number, Debt> {
    const { key: paths } = this.fold.changes.rules;
    const debts = all.filter(({ key }) => paths.every(({ name }) => Object.hasOwn(key, name)));
    const columns = paths.map(({ name, type }) =>
      columnFromValues(
        type,
        debts.map(({ key }) => keyValueOf(type, key[name]!) ?? null),
      ),
    );
    const found = new Map<number, Debt>();
    this.fold.table.probe(columns, debts.length, (row, key) => {
      if (applies(this.decision.actions[key]!)) found.set(key, debts[row]!);
    });
    return found;
  }

  /** A row is still owed what its later changes lack too. A key has one debt, so an insert that is repeated replaces it. */
  private remaining(touched: ReadonlyMap<number, Debt>): Debt[] {
    const { fold } = this;
    const arriving = new Set(fold.changes.moves?.arrivals.map(({ change }) => this.keyOf(change)));
    return [...touched].flatMap(([key, debt]) => {
      if (arriving.has(key)) return [];
      const owed = Object.entries(debt.owed).filter(
        ([name]) => fold.changes.keeps.get(name)?.[fold.winner[key]!] === 1,
      );
      return isPut(fold, key) && owed.length > 0 ? { ...debt, owed: Object.fromEntries(owed) } : [];
    });
  }

  private newDebts(): Debt[] {
    const { rules, keys, moves } = this.fold.changes;
    return (moves?.arrivals ?? []).flatMap(({ change, owed }) => {
      const action = this.decision.actions[this.keyOf(change)]!;
      if (!applies(action)) return [];
      const key = rules.key.map(({ name, type }, index) => [
        name,
        formatValue(type, valueAt(keys[index]!, change)),
      ]);
      return { key: Object.fromEntries(key), owed, searched: 0, sinceMs: this.edit.context.clock.nowMs() };
    });
  }

  private async *leftValues(touched: ReadonlyMap<number, Debt>): AsyncIterable<LeftValues> {
    const { actions, removals } = this.decision;
    const departures = (this.fold.changes.moves?.departures ?? []).filter(({ change }) =>
      applies(actions[this.keyOf(change)]!),
    );
    const needStored = new Map(
      departures.filter(({ stored }) => stored.length > 0).map((each) => [this.keyOf(each.change), each]),
    );
    const names = [...new Set([...needStored.values()].flatMap(({ stored }) => stored))];
    const done = new Set<LeftValues>();
    for (const { file, positions, keys } of removals) {
      const chosen = indexesWhere(keys.length, (index) => needStored.has(keys[index]!));
      let next = 0;
      for await (const { columns, length } of this.edit.rowsAt(
        file,
        chosen.map((index) => positions[index]!),
        names,
      )) {
        for (let row = 0; row < length; row++) {
          const key = keys[chosen[next++]!]!;
          const departure = needStored.get(key)!;
          const left = { move: departure.move, values: { ...departure.values }, owed: { ...departure.owed } };
          for (const name of departure.stored) {
            const column = columns[names.indexOf(name)]!;
            const move = touched.get(key)?.owed[name];
            if (move === undefined) left.values[name] = formatValueAsJson(column.type, valueAt(column, row));
            else left.owed[name] = move;
          }
          done.add(departure);
          yield left;
        }
      }
    }
    for (const departure of departures.filter((each) => !done.has(each))) {
      const { move, values, owed } = departure;
      // A connector that repeats the delete finds no row, and must not hide what the first one left.
      if (Object.keys({ ...values, ...owed }).length > 0) yield { move, values, owed };
    }
  }

  private async write(all: AsyncIterable<LeftValues>, lastNumber: number): Promise<MoveFile[]> {
    const { context } = this.edit;
    const files: MoveFile[] = [];
    let text = '';
    const flush = async (): Promise<void> => {
      const [key, bytes] = [
        `${MERGE_STATE_FOLDER}${newStateId(context).toString(16)}.jsonl`,
        Buffer.from(text),
      ];
      await context.retry(() => context.store.put(key, bytes));
      files.push({ key, number: lastNumber + files.length + 1, writtenMs: context.clock.nowMs() });
      text = '';
    };
    for await (const left of all) {
      text += `${JSON.stringify(left)}\n`;
      if (text.length >= MAX_FILE_CHARACTERS) await flush();
    }
    if (text !== '') await flush();
    return files;
  }
}
