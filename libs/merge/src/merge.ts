/**
 * Works out the change that leaves one row for each key of a batch. After a lost race it is asked again, and
 * then reads only files that it has not seen and writes again only what the winning commits outdated.
 */
import { type Column, formatColumnType } from '@weir/columns';
import { isBeforeEvent, parseStamp } from '@weir/formats';
import { mapLimited, WeirError } from '@weir/runtime';
import {
  assertRowsCanBeRemoved,
  type Change,
  ChangeDataSink,
  type DataFile,
  type Definition,
  generationOf,
  RowEdit,
  RowRemover,
  type Snapshot,
  unstoredFieldsOf,
} from '@weir/table';
import {
  ACTION,
  countsOf,
  type Decision,
  decide,
  idOf,
  isPut,
  type MatchedFile,
  type MergeCounts,
} from './decide.ts';
import { CHANGE, Fold, joinChanges, type KeyedChanges } from './fold.ts';
import { KeyFinder } from './keys/key-finder.ts';
import { KeyRange } from './keys/key-range.ts';
import { type ColumnPath, findColumn, type MergeRules } from './merge-rules.ts';
import { NewRows } from './new-rows.ts';
import type { MergeState } from './state/merge-state.ts';
import { MoveKeeper } from './state/moves.ts';
import { type MergeContext, RememberedDeletes } from './state/remembered-deletes.ts';

/** Each search holds a chunk of keys in memory. */
const FILES_AT_ONCE = 4;

export interface MergePlan {
  /** The commit must also expect the snapshot's generation. */
  readonly change: Required<
    Pick<Change, 'adds' | 'removes' | 'changeFiles' | 'read' | 'isolationLevel' | 'metrics'>
  >;
  readonly counts: MergeCounts;
  /** To be committed with it, on condition that the state is still the one that was given. */
  readonly state: MergeState;
}

/** By change: what has become of the keys of changes that come out of turn. */
export interface KeyHistory {
  /** A delete or a truncate has come since. */
  readonly deleted: ReadonlySet<number>;
  /** It would insert its key. */
  readonly absent: ReadonlySet<number>;
  /** Its key has a newer row. */
  readonly outranked: ReadonlySet<number>;
}

interface Writers {
  readonly edit: RowEdit;
  readonly remover: RowRemover;
  readonly newRows: NewRows;
  changeData?: { readonly id: string; readonly files: DataFile[] };
}

/** Refuses a table that this mode could not write faithfully. */
export function assertMergeable(table: Definition, mode: MergeRules['mode']): void {
  if (mode === 'dedupe') return;
  assertRowsCanBeRemoved(table, 'An upsert');
  if (!table.keepsRowIds) return;
  const message = 'An upsert would give updated rows new ids, and the table has the feature rowTracking';
  throw new WeirError('stop', 'unsupported_table', message, {
    hint: `Set the table property ${table.format.propertyNames.rowIds} to false, or write to another table.`,
  });
}

/** Delta stores an empty partition value as null, so no later merge could find such a row by its key. */
function assertKeysCanBeStored(table: Definition, { rules, keys }: KeyedChanges): void {
  const partitionNames = unstoredFieldsOf(table).map(({ name }) => name);
  for (const [index, { name }] of rules.key.entries()) {
    const column = keys[index]!;
    if (column.layout !== 'bytes' || !partitionNames.includes(name)) continue;
    for (let row = 0; row < column.length; row++) {
      if (column.offsets[row] !== column.offsets[row + 1]) continue;
      const message = `The key ${name} is empty in a record, and a partition column would store that as null`;
      throw new WeirError('stop', 'null_key', message, {
        hint: `Turn such records away with a check or the filter: ${name} <> ''`,
      });
    }
  }
}

/** Keys are compared by their bits, so one of another type would pass for absent. */
function assertKeysCanBeFound(table: Definition, { rules, keys }: KeyedChanges): void {
  for (const [index, { name }] of rules.key.entries()) {
    const given = keys[index]!.type;
    const stored = findColumn(table.fields, name)?.type ?? given;
    const isScaled = given.kind === 'decimal' && stored.kind === 'decimal' && given.scale !== stored.scale;
    if (given.kind === stored.kind && !isScaled) continue;
    const types = `${formatColumnType(given)} in the batch and ${formatColumnType(stored)} in the table`;
    throw new Error(`The key ${name} is ${types}`);
  }
}

/** The live rows that have any of these values in these columns. A row's key is the first index of its values. */
export async function findRows(
  context: MergeContext,
  snapshot: Snapshot,
  key: readonly ColumnPath[],
  keys: readonly Column[],
): Promise<{ edit: RowEdit; found: Decision['removals'] }> {
  const rules = { mode: 'upsert', key, orderBy: [], position: [] } as const;
  const kinds = new Uint8Array(keys[0]!.length).fill(CHANGE.tombstone);
  const { edit, decision } = await new Merge(context, snapshot, [
    { rules, keys, ranks: [], kinds, keeps: new Map() },
  ]).dryRun(snapshot);
  return { edit, found: decision.removals };
}

export class Merge {
  /** How often another writer touched one of the batch's keys, or moved a row that the batch replaces. */
  recomputes = 0;
  private readonly fold: Fold;
  private readonly finder: KeyFinder;
  private readonly range: KeyRange;
  private readonly deletes: RememberedDeletes;
  private writers: Writers | undefined;
  private decisionId: string | undefined;

  /** `table` has any columns that the commit adds. There is at least one change, and all follow the same rules. */
  constructor(
    private readonly context: MergeContext,
    private readonly table: Definition,
    private readonly pieces: readonly KeyedChanges[],
  ) {
    const changes = joinChanges(pieces);
    assertMergeable(table, changes.rules.mode);
    assertKeysCanBeStored(table, changes);
    assertKeysCanBeFound(table, changes);
    this.fold = new Fold(changes);
    this.range = new KeyRange(table, changes);
    this.finder = new KeyFinder(this.fold, this.range, context.cache, table);
    this.deletes = new RememberedDeletes(context, table.id, this.fold);
  }

  /** `uploaded` has the files of each piece that has puts: its surviving puts, uploaded under the snapshot's generation. */
  async plan(
    snapshot: Snapshot,
    uploaded: readonly (readonly DataFile[])[],
    before: MergeState,
  ): Promise<MergePlan> {
    const writers = this.writersFor(generationOf(snapshot));
    const matched = await this.matchedFilesIn(snapshot, writers.edit, uploaded.flat());
    const decision = await this.decide(matched, before);
    const decisionId = idOf(decision);
    if (this.decisionId !== undefined && this.decisionId !== decisionId) this.recomputes++;
    this.decisionId = decisionId;

    let endChange = 0;
    const pieces = this.pieces.map(({ kinds }, index) => {
      endChange += kinds.length;
      return { adds: uploaded[index] ?? [], firstChange: endChange - kinds.length, endChange };
    });
    const added = await writers.newRows.filesFor(pieces, decision);
    const { adds, removes } = await writers.remover.remove(decision.removals);
    if (writers.changeData?.id !== decisionId) {
      writers.changeData = { id: decisionId, files: await this.changeDataOf(writers.edit, decision, added) };
    }
    const counts = countsOf(this.fold, decision);
    const change = {
      adds: [...adds, ...added],
      removes,
      changeFiles: writers.changeData.files,
      read: { files: matched.map(({ file }) => file), partitions: this.range.mayBeInPartition },
      // Under a weaker level, another writer's plain append of the same key would pass unseen.
      isolationLevel: 'Serializable',
      metrics: {
        numTargetRowsInserted: counts.inserted,
        numTargetRowsUpdated: counts.updated,
        numTargetRowsDeleted: counts.rowsDeleted,
        numDeletes: counts.deletes,
        numSkippedSuperseded: counts.superseded,
        numSkippedDeleted: counts.suppressed,
        numRecomputes: this.recomputes,
      },
    } as const;
    const moved = await new MoveKeeper(writers.edit, this.fold, decision).after(before);
    const state = await this.deletes.after(moved, decision.actions);
    const suppressed = state.suppressed + counts.suppressed;
    return { change, counts, state: counts.suppressed > 0 ? { ...state, suppressed } : state };
  }

  /** What the changes would do to the stored rows, remembered deletes aside. It writes nothing. */
  async dryRun(snapshot: Snapshot): Promise<{ edit: RowEdit; decision: Decision }> {
    const { edit } = this.writersFor(generationOf(snapshot));
    return { edit, decision: decide(this.fold, await this.matchedFilesIn(snapshot, edit, [])) };
  }

  async history(snapshot: Snapshot, state: MergeState): Promise<KeyHistory> {
    const { changes, table } = this.fold;
    const { actions } = (await this.dryRun(snapshot)).decision;
    const all = [...changes.kinds.keys()];
    const isAbsent = (change: number): boolean =>
      changes.kinds[change] === CHANGE.put && actions[table.keyOfRow[change]!] === ACTION.absent;
    return {
      deleted: new Set([...(await this.deletes.deletedSince(state, all)), ...this.truncated(state, all)]),
      absent: new Set(all.filter(isAbsent)),
      outranked: new Set(all.filter((change) => actions[table.keyOfRow[change]!] === ACTION.stays)),
    };
  }

  private async decide(matched: readonly MatchedFile[], state: MergeState): Promise<Decision> {
    const { fold, deletes } = this;
    const decision = decide(fold, matched);
    if (state.runs.length === 0 && state.truncate === undefined) return decision;
    const lastWords = [...fold.survivors()];
    const keyOf = (change: number): number => fold.table.keyOfRow[change]!;
    const ofAbsentKeys = lastWords.map(keyOf).filter((key) => decision.actions[key] === ACTION.absent);
    const overtaken = await (fold.changes.rules.position.length > 0
      ? deletes.deletedSince(state, lastWords)
      : deletes.overtaken(
          state,
          ofAbsentKeys.map((key) => fold.newest[key]!),
        ));
    const suppressedKeys = [...overtaken, ...this.truncated(state, lastWords)].map(keyOf);
    return suppressedKeys.length > 0 ? decide(fold, matched, suppressedKeys) : decision;
  }

  /** Those that a partition which was behind, or a connector that repeats itself, has sent from before a truncate. */
  private truncated({ truncate }: MergeState, changes: readonly number[]): number[] {
    const stamps = this.fold.changes.origins?.stamps;
    if (truncate === undefined || !stamps) return [];
    const event = parseStamp(truncate);
    return changes.filter(
      (change) => stamps[change] !== undefined && isBeforeEvent(parseStamp(stamps[change]), event),
    );
  }

  private writersFor(generation: bigint): Writers {
    if (this.writers === undefined || this.writers.edit.generation !== generation) {
      const edit = new RowEdit(this.context, this.table, generation);
      this.writers = {
        edit,
        remover: new RowRemover(edit),
        newRows: new NewRows(edit, this.fold, this.finder),
      };
    }
    return this.writers;
  }

  /** The live files in which any of the keys is or was. */
  private async matchedFilesIn(
    snapshot: Snapshot,
    edit: RowEdit,
    uploaded: readonly DataFile[],
  ): Promise<MatchedFile[]> {
    const candidates: DataFile[] = [];
    const paths = new Set(uploaded.map(({ path }) => path));
    for await (const file of snapshot.liveFiles()) {
      if (paths.has(file.path)) throw new Error(`${file.path} would be in the table twice`);
      paths.add(file.path);
      if (this.range.mayBeIn(file)) candidates.push(file);
    }
    this.context.cache.keepOnly(this.table.id, paths);
    const searched = await mapLimited(candidates, FILES_AT_ONCE, async (file) => ({
      file,
      matches: await this.finder.matchesIn(edit, file),
    }));
    const matched = searched.filter(({ matches }) => matches.keys.length > 0);
    await edit.loadVectors(matched.map(({ file }) => file));
    return Promise.all(
      matched.map(async (each) => ({ ...each, deleted: await edit.deletedRows(each.file) })),
    );
  }

  /** Readers of the feed take a commit that only adds files as inserts. */
  private async changeDataOf(
    edit: RowEdit,
    { actions, removals }: Decision,
    added: readonly DataFile[],
  ): Promise<DataFile[]> {
    if (!edit.table.hasChangeFeed || removals.length === 0) return [];
    const sink = new ChangeDataSink(edit);
    const updated = new Set<number>();
    for (const { file, positions, keys } of removals) {
      await sink.add(file, positions, (index) => {
        const key = keys[index]!;
        if (!isPut(this.fold, key) || updated.has(key)) return 'delete';
        updated.add(key);
        return 'update_preimage';
      });
    }
    for (const file of added) {
      const { positions, keys } = await this.finder.matchesIn(edit, file);
      await sink.add(file, positions, (index) =>
        actions[keys[index]!] === ACTION.replaced ? 'update_postimage' : 'insert',
      );
    }
    return sink.finish();
  }
}
