import type { Field } from '@weir/columns';
import type { Action, AddFile, Metadata, Protocol, RemoveFile } from '../actions.ts';
import { readCheckpoint } from '../checkpoint/read-checkpoint.ts';
import { assertReadable } from '../features.ts';
import { comparablePath } from '../paths.ts';
import { parseSchema } from '../schema/schema-json.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Segment } from './listing.ts';
import { damagedLog } from './log-errors.ts';
import type { LogReader } from './log-reader.ts';
import type { TableState } from './table-state.ts';

export type FileActionName = 'add' | 'remove';

/** So that snapshots with the same metadata share one parsed schema. */
const fieldsByMetadata = new WeakMap<Metadata, readonly Field[]>();

export class LogSnapshot implements Snapshot {
  readonly version: number;
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly fields: readonly Field[];
  readonly txns: ReadonlyMap<string, bigint>;

  constructor(
    private readonly reader: LogReader,
    readonly segment: Segment,
    readonly state: TableState,
    readonly foreignRestoreVersion: number | undefined,
  ) {
    const { protocol, metadata } = state;
    if (protocol) assertReadable({ protocol });
    if (!protocol || !metadata)
      throw damagedLog(reader.store, `it has no ${protocol ? 'metadata' : 'protocol'}`);
    this.version = segment.version;
    this.protocol = protocol;
    this.metadata = metadata;
    this.fields = fieldsByMetadata.get(metadata) ?? parseSchema(metadata.schemaString);
    fieldsByMetadata.set(metadata, this.fields);
    this.txns = new Map(Array.from(state.txns, ([appId, txn]) => [appId, txn.version]));
  }

  async *liveFiles(): AsyncIterable<AddFile> {
    for await (const actions of this.fileActions(['add'])) yield* actions.map((action) => action.add!);
  }

  async *tombstones(): AsyncIterable<RemoveFile> {
    for await (const actions of this.fileActions(['remove'])) yield* actions.map((action) => action.remove!);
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
          const id = action[name] && fileId(action[name]);
          if (id === undefined || decided.has(id)) continue;
          decided.add(id);
          newest.push(action);
        }
      }
      yield newest.filter(isWanted);
    }
    if (this.segment.checkpoint === undefined) return;
    for await (const actions of readCheckpoint(this.reader, this.segment.checkpoint, names, skippedGroups)) {
      yield actions.filter((action) => !decided.has(fileId((action.add ?? action.remove)!)));
    }
  }
}

export function fileId({ path, deletionVector: vector }: AddFile | RemoveFile): string {
  if (vector === undefined) return comparablePath(path);
  return `${comparablePath(path)}\0${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ''}`;
}
