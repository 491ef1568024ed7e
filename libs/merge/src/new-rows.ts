/** A batch's files are uploaded before the table is consulted. This rewrites those with rows that lose, or that keep stored values. */
import { type Column, concatColumns, takeRows } from '@weir/columns';
import { type DataFile, FileSink, fingerprint, indexesWhere, type RowEdit } from '@weir/table';
import { applies, type Decision, idOf, isPut } from './decide.ts';
import type { Fold } from './fold.ts';
import type { KeyFinder } from './keys/key-finder.ts';

/** The files that hold the puts among a run of the changes, one row for each key. */
export interface Piece {
  readonly adds: readonly DataFile[];
  readonly firstChange: number;
  readonly endChange: number;
}

/** One column of the stored rows whose values are kept. */
interface KeptValues {
  readonly values: Column;
  readonly rowOfKey: ReadonlyMap<number, number>;
}

export class NewRows {
  private readonly rewritten: Map<string, { readonly id: string; readonly adds: readonly DataFile[] }> =
    new Map();

  constructor(
    private readonly edit: RowEdit,
    private readonly fold: Fold,
    private readonly finder: KeyFinder,
  ) {}

  /** The files to add: no row that lost, and stored values where a change keeps them. */
  async filesFor(pieces: readonly Piece[], decision: Decision): Promise<DataFile[]> {
    const { fold } = this;
    const kept = await this.keptValues(decision);
    const takesKept = (key: number): boolean => [...kept.values()].some(({ rowOfKey }) => rowOfKey.has(key));
    // Where the kept values came from, so that a file is rewritten again if those rows are others now.
    const sources = kept.size > 0 ? idOf(decision) : '';
    const isPlain = pieces.length === 1 && kept.size === 0 && decision.actions.every(applies);
    if (isPlain) return [...pieces[0]!.adds];

    const adds: DataFile[] = [];
    for (const { adds: files, firstChange, endChange } of pieces) {
      const isWanted = (key: number): boolean =>
        applies(decision.actions[key]!) && fold.winner[key]! >= firstChange && fold.winner[key]! < endChange;
      for (const file of files) {
        const { keys, rowCount } = await this.finder.matchesIn(this.edit, file);
        if (keys.length !== rowCount) throw new Error(`${file.path} has rows that are not among the changes`);
        const wanted = indexesWhere(rowCount, (position) => isWanted(keys[position]!));
        if (wanted.length === rowCount && (kept.size === 0 || !keys.some(takesKept))) {
          adds.push(file);
          continue;
        }
        const id = fingerprint(wanted, sources);
        if (this.rewritten.get(file.path)?.id !== id) {
          this.rewritten.set(file.path, { id, adds: await this.rewrite(file, wanted, keys, kept) });
        }
        adds.push(...this.rewritten.get(file.path)!.adds);
      }
    }
    return adds;
  }

  private async rewrite(
    file: DataFile,
    positions: Uint32Array,
    keyAt: Uint32Array,
    kept: ReadonlyMap<string, KeptValues>,
  ): Promise<DataFile[]> {
    const sink = new FileSink(this.edit);
    let done = 0;
    for await (const { fields, columns, length } of this.edit.rowsAt(file, positions)) {
      const patched = columns.map((column, index) => {
        const stored = kept.get(fields[index]!.name);
        if (!stored) return column;
        const rows = Int32Array.from(
          { length },
          (_, row) => stored.rowOfKey.get(keyAt[positions[done + row]!]!) ?? -1,
        );
        const choice = rows.map((storedRow, row) => (storedRow < 0 ? row : length + row));
        return takeRows(concatColumns([column, takeRows(stored.values, rows)]), choice);
      });
      await sink.add({ fields, columns: patched, length });
      done += length;
    }
    return sink.finish();
  }

  private async keptValues({ removals }: Decision): Promise<Map<string, KeptValues>> {
    const { fold } = this;
    const kept = new Map<string, KeptValues>();
    const { keeps, borrows } = fold.changes;
    for (const name of new Set([...keeps.keys(), ...(borrows?.keys() ?? [])])) {
      const flags = keeps.get(name);
      const chunks: Column[] = [];
      const rowOfKey = new Map<number, number>();
      let rowCount = 0;
      for (const { file, positions, keys } of removals) {
        const newer = (await this.finder.matchesIn(this.edit, file)).newerValues.get(name);
        const chosen = indexesWhere(
          keys.length,
          (i) =>
            isPut(fold, keys[i]!) &&
            (flags?.[fold.winner[keys[i]!]!] === 1 || newer?.has(positions[i]!) === true),
        );
        if (chosen.length === 0) continue;
        for (const index of chosen) rowOfKey.set(keys[index]!, rowCount++);
        const at = chosen.map((index) => positions[index]!);
        for await (const { columns } of this.edit.rowsAt(file, at, [name])) chunks.push(columns[0]!);
      }
      if (rowCount > 0) kept.set(name, { values: concatColumns(chunks), rowOfKey });
    }
    return kept;
  }
}
