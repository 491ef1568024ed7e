import type { Ledger } from '@weir/ledger';
import { identityOf, type Snapshot, type StoredFile } from '@weir/table';
import { type Action, type AddFile, ledgerOf, type RemoveFile } from '../actions.ts';
import { readCheckpoint, readCheckpointAdds } from '../checkpoint/read-checkpoint.ts';
import { DeltaDefinition } from '../delta-definition.ts';
import { assertReadable } from '../features.ts';
import type { Segment } from './listing.ts';
import type { TableState } from './log-entry.ts';
import { damagedLog, type LogReader } from './log-reader.ts';

export type FileActionName = 'add' | 'remove';

export class LogSnapshot extends DeltaDefinition implements Snapshot {
  readonly version: number;
  readonly txns: Ledger;

  constructor(
    private readonly reader: LogReader,
    readonly segment: Segment,
    readonly state: TableState,
    readonly foreignRestoreVersion: number | undefined,
  ) {
    const { protocol, metadata } = state;
    if (protocol) assertReadable(protocol);
    if (!protocol || !metadata)
      throw damagedLog(reader.store, `it has no ${protocol ? 'metadata' : 'protocol'}`);
    super({ protocol, metadata });
    this.version = segment.version;
    this.txns = ledgerOf(state.txns.values());
  }

  async *liveFiles(): AsyncIterable<AddFile> {
    for await (const actions of this.fileActions(['add'])) yield* actions.map((action) => action.add!);
  }

  async *tombstones(): AsyncIterable<RemoveFile> {
    for await (const actions of this.fileActions(['remove'])) yield* actions.map((action) => action.remove!);
  }

  async *retainedFiles(cutoffMs: number): AsyncIterable<StoredFile> {
    yield* this.liveFiles();
    for await (const tombstone of this.tombstones())
      if ((tombstone.deletionTimestamp ?? 0) > cutoffMs) yield tombstone;
  }

  /**
   * The newest action for each file, in chunks. Only the ids of files changed since the checkpoint are held.
   * `skippedGroups` are row groups to leave out of a checkpoint that is one file.
   */
  async *fileActions(
    names: readonly FileActionName[],
    skippedGroups?: ReadonlySet<number>,
  ): AsyncIterable<Action[]> {
    const decided = new Set<string>();
    const isWanted = (action: Action): boolean => names.some((name) => action[name] !== undefined);
    for await (const entry of this.reader.entries(this.segment.commits.toReversed())) {
      const newest: Action[] = [];
      // An entry should not add and remove the same file. Where one does, other readers keep the file.
      for (const name of ['add', 'remove'] as const) {
        for (const action of entry.actions) {
          const id = action[name] && identityOf(action[name]);
          if (id === undefined || decided.has(id)) continue;
          decided.add(id);
          newest.push(action);
        }
      }
      yield newest.filter(isWanted);
    }
    const { checkpoint } = this.segment;
    if (checkpoint === undefined) return;
    const chunks =
      names.includes('remove') || skippedGroups
        ? readCheckpoint(this.reader, checkpoint, names, skippedGroups)
        : readCheckpointAdds(this.reader, checkpoint);
    for await (const actions of chunks) {
      yield actions.filter((action) => !decided.has(identityOf((action.add ?? action.remove)!)));
    }
  }
}
