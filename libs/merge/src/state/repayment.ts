/** Gives the rows that have moved to another key the values that their old rows left. */
import { type Column, columnFromValues, concatColumns, type Rows, takeRows } from '@weir/columns';
import { createJsonDecoder } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import {
  type Change,
  ChangeDataSink,
  FileSink,
  indexesWhere,
  liveRowsOf,
  RowRemover,
  retryingReader,
  type Snapshot,
} from '@weir/table';
import { findRows } from '../merge.ts';
import { findColumn, keyValueOf } from '../merge-rules.ts';
import { type Debt, type MergeState, readStateFile } from './merge-state.ts';
import type { LeftValues } from './moves.ts';
import type { MergeContext } from './remembered-deletes.ts';

const MAX_PAID_CHARACTERS = 32 << 20;
/** A row may have moved several times before any of it is read. */
const MAX_SEARCHES = 100;

export interface Repayment {
  readonly change: Pick<Change, 'adds' | 'removes' | 'changeFiles' | 'read'>;
  readonly state: MergeState;
}

interface Account {
  readonly debt: Debt;
  readonly owed: Map<string, string>;
  /** By the name of a column, as JSON. */
  readonly paid: Map<string, string>;
}

/** Undefined if no debt is waiting for a search. The commit must expect the state and the generation. */
export async function planRepayment(
  context: MergeContext,
  snapshot: Snapshot,
  state: MergeState,
): Promise<Repayment | undefined> {
  const due = state.debts.filter(({ searched }) => searched < state.lastMoveFile);
  if (due.length === 0) return undefined;
  const names = String(Object.keys(due[0]!.key));
  const accounts = due
    .filter(({ key }) => String(Object.keys(key)) === names)
    .map((debt): Account => ({ debt, owed: new Map(Object.entries(debt.owed)), paid: new Map() }));
  const isComplete = await search(context, state, accounts);
  const settled = new Set(accounts.map(({ debt }) => debt));
  const left = accounts.flatMap(({ debt, owed }) =>
    owed.size === 0
      ? []
      : { ...debt, owed: Object.fromEntries(owed), searched: isComplete ? state.lastMoveFile : 0 },
  );
  return {
    change: await patch(
      context,
      snapshot,
      accounts.filter(({ paid }) => paid.size > 0),
    ),
    state: { ...state, debts: [...state.debts.filter((debt) => !settled.has(debt)), ...left] },
  };
}

/** False if it found as much as one commit takes before it had searched every file. */
async function search(
  { store, retry }: MergeContext,
  { moveFiles }: MergeState,
  accounts: readonly Account[],
): Promise<boolean> {
  let characters = 0;
  let searched = accounts.reduce((least, { debt }) => Math.min(least, debt.searched), Infinity);
  for (let round = 0, isRedirected = true; isRedirected && round < MAX_SEARCHES; round++, searched = 0) {
    isRedirected = false;
    const wanting = new Map<string, Account[]>();
    for (const account of accounts)
      for (const move of new Set(account.owed.values()))
        wanting.set(move, [...(wanting.get(move) ?? []), account]);
    for (const { key, formerNames = {} } of moveFiles.filter(({ number }) => number > searched)) {
      if (characters >= MAX_PAID_CHARACTERS) return false;
      const text = Buffer.from(await readStateFile(retryingReader(store, retry), key)).toString();
      for (const line of text.trimEnd().split('\n')) {
        const left: LeftValues = JSON.parse(line);
        for (const { owed, paid } of wanting.get(left.move) ?? []) {
          for (const [name] of [...owed].filter(([, move]) => move === left.move)) {
            const was = Object.hasOwn(formerNames, name) ? formerNames[name]! : name;
            const [value, earlier] = [left.values[was], left.owed[was]];
            // A delete that the connector repeats finds no stored row, and so leaves only some of its values.
            if (value === undefined && earlier === undefined) continue;
            owed.delete(name);
            if (value === undefined) owed.set(name, earlier!);
            else paid.set(name, value);
            isRedirected ||= owed.has(name);
            characters += value?.length ?? 0;
          }
        }
      }
    }
  }
  return true;
}

async function patch(
  context: MergeContext,
  snapshot: Snapshot,
  accounts: readonly Account[],
): Promise<Repayment['change']> {
  const paths = Object.keys(accounts[0]?.debt.key ?? {}).map(
    (name) => [name, findColumn(snapshot.fields, name)] as const,
  );
  if (paths.length === 0 || paths.some(([, path]) => !path)) return {};
  const keys = paths.map(([name, path]) =>
    columnFromValues(
      path!.type,
      accounts.map(({ debt }) => keyValueOf(path!.type, debt.key[name]!) ?? null),
    ),
  );
  const { edit, found } = await findRows(
    context,
    snapshot,
    paths.map(([, path]) => path!),
    keys,
  );
  const sink = new FileSink(edit);
  for (const { file, positions, keys: owners } of found) {
    let done = 0;
    for await (const rows of edit.rowsAt(file, positions)) {
      await sink.add(
        withPaid(
          rows,
          Array.from(owners.subarray(done, done + rows.length), (owner) => accounts[owner]!),
        ),
      );
      done += rows.length;
    }
  }
  const added = await sink.finish();
  const { adds, removes } = await new RowRemover(edit).remove(found);
  const feed = edit.table.hasChangeFeed ? new ChangeDataSink(edit) : undefined;
  for (const { file, positions } of found) await feed?.add(file, positions, () => 'update_preimage');
  for (const file of added)
    await feed?.add(
      file,
      indexesWhere(liveRowsOf(file)!, () => true),
      () => 'update_postimage',
    );
  return {
    adds: [...adds, ...added],
    removes,
    changeFiles: (await feed?.finish()) ?? [],
    read: { files: found.map(({ file }) => file) },
  };
}

function withPaid({ fields, columns, length }: Rows, accounts: readonly Account[]): Rows {
  const patched = fields.map(({ name, type }, index): Column => {
    if (!accounts.some(({ paid }) => paid.has(name))) return columns[index]!;
    const decoder = createJsonDecoder({
      inputs: [{ path: ['v'], type, nullable: true }],
      unknownFields: 'ignore',
      timeZone: 'UTC',
    });
    for (const { paid } of accounts) {
      const json = Buffer.from(`{"v":${paid.get(name) ?? 'null'}}`);
      const fault = decoder.decode(json, 0, json.length);
      if (fault) {
        const message = `A value that a row had under its old key no longer fits the column ${name}`;
        throw new WeirError('stop', 'unavailable_value', message, {
          hint: 'Give the column its earlier type with weir table alter.',
        });
      }
    }
    const choice = Int32Array.from(accounts, ({ paid }, row) => (paid.has(name) ? length + row : row));
    return takeRows(concatColumns([columns[index]!, decoder.finish().columns[0]!]), choice);
  });
  return { fields, columns: patched, length };
}
