/**
 * What an upsert table knows beyond its rows. It is an immutable file that the ledger names, so it changes in the same
 * commit as the rows, goes back with them in a restore, and is seen by no reader.
 */
import { type LedgerChange, MERGE_STATE } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import { contentDigest, type EditContext, type FileReader, retryingReader, type Snapshot } from '@weir/table';

export const MERGE_STATE_FOLDER = '_weir/merge/';

/** A Parquet file of remembered deletes, in the order in which they came. */
export interface DeleteRun {
  readonly key: string;
  readonly rows: number;
  readonly oldestMs: number;
  readonly newestMs: number;
  /** The names of the order's columns at the time, and the greatest value of the first. */
  readonly orderBy: readonly string[];
  readonly maxRank: string | null;
}

/** The last row of a snapshot whose other rows may still be on their way. */
export interface SnapshotEnd {
  readonly stamp: string;
  readonly partition: number;
  readonly offset: string;
  readonly timestampMs: number;
  /** Once it is known: how many older rows the snapshot did not send. */
  readonly staleRows?: number | undefined;
}

/** One table of a database, as one topic carries it. */
export interface SourceTable {
  readonly topic: string;
  readonly name: string;
  /** Whether any of its changes has passed the filter. */
  readonly feeds: boolean;
  /** The first few rows that began or ended its snapshots, each as `EDGE TRANSACTION`. */
  readonly snapshotEdges: readonly string[];
  readonly snapshotEnd?: SnapshotEnd | undefined;
}

/** The values that rows had when they left their keys. Each line is the JSON of a `LeftValues`. */
export interface MoveFile {
  readonly key: string;
  readonly number: number;
  readonly writtenMs: number;
  /** For the columns that have been renamed since, by today's name: the name in this file. */
  readonly formerNames?: Readonly<Record<string, string>> | undefined;
}

/** A row that came to its key without some of its values. */
export interface Debt {
  /** By the name of each key column: its value as text. */
  readonly key: Readonly<Record<string, string>>;
  /** By the name of a column: the move whose old row has its value. */
  readonly owed: Readonly<Record<string, string>>;
  /** The number of the last move file that has been searched for it. */
  readonly searched: number;
  readonly sinceMs: number;
}

export interface MergeState {
  /** Oldest first. */
  readonly runs: readonly DeleteRun[];
  /** By `topic:partition`: the offset of the last delete that is no longer remembered. */
  readonly forgotten: Readonly<Record<string, string>>;
  /** How many rows a remembered delete or a truncate has kept from coming back. */
  readonly suppressed: number;
  /** The stamp of the last truncate. */
  readonly truncate?: string | undefined;
  readonly sources: readonly SourceTable[];
  readonly moveFiles: readonly MoveFile[];
  readonly lastMoveFile: number;
  readonly debts: readonly Debt[];
  /** By `topic:partition`: hashes of the Kafka keys of the last delete events whose tombstones are yet to come. */
  readonly awaitedTombstones: Readonly<Record<string, readonly string[]>>;
}

interface Stored extends MergeState {
  /** The files of the state that this one replaced. */
  readonly replaces: readonly string[];
}

const EMPTY: MergeState = {
  runs: [],
  forgotten: {},
  suppressed: 0,
  sources: [],
  moveFiles: [],
  lastMoveFile: 0,
  debts: [],
  awaitedTombstones: {},
};

/** A table's state is asked for with every batch, and seldom changes. */
const lastSeen = new WeakMap<object, { readonly key: string; readonly state: MergeState }>();

function keyOf(id: bigint): string {
  return `${MERGE_STATE_FOLDER}${id.toString(16)}.json`;
}

function stateKeyOf({ txns }: Pick<Snapshot, 'txns'>): string | undefined {
  const id = txns.get(MERGE_STATE) ?? -1n;
  return id < 0n ? undefined : keyOf(id);
}

function filesOf(key: string | undefined, { runs, moveFiles }: MergeState): string[] {
  return key === undefined ? [] : [key, ...[...runs, ...moveFiles].map((file) => file.key)];
}

export async function readStateFile(reader: FileReader, key: string): Promise<Uint8Array> {
  const bytes = await reader.get(key);
  if (bytes) return bytes;
  const message = `${reader.location}/${key} is missing, and with it what the table knows of deleted keys`;
  throw new WeirError('stop', 'missing_file', message, {
    hint: 'Put it back, or restore an earlier version. No lifecycle rule may delete from _weir/.',
  });
}

async function readStored(reader: FileReader, key: string): Promise<Stored> {
  return JSON.parse(Buffer.from(await readStateFile(reader, key)).toString());
}

export async function readMergeState(
  { store, retry }: Pick<EditContext, 'store' | 'retry'>,
  snapshot: Pick<Snapshot, 'txns'>,
): Promise<MergeState> {
  const key = stateKeyOf(snapshot);
  if (key === undefined) return EMPTY;
  const known = lastSeen.get(store);
  if (known?.key === key) return known.state;
  const state = await readStored(retryingReader(store, retry), key);
  lastSeen.set(store, { key, state });
  return state;
}

/** 63 bits that no other attempt or process has. */
export function newStateId({ random }: Pick<EditContext, 'random'>): bigint {
  return Buffer.from(contentDigest(Buffer.from(random.uuid()))).readBigUInt64BE() >> 1n;
}

/** The ledger's half of a commit that rests on `before`, and leaves `after`. */
export async function swapMergeState(
  context: Pick<EditContext, 'store' | 'retry' | 'random'>,
  snapshot: Pick<Snapshot, 'txns'>,
  before: MergeState,
  after: MergeState,
): Promise<LedgerChange> {
  const expects = new Map([[MERGE_STATE, snapshot.txns.get(MERGE_STATE)]]);
  if (after === before) return { txns: new Map(), expects };
  const id = newStateId(context);
  const stored: Stored = { ...after, replaces: filesOf(stateKeyOf(snapshot), before) };
  const bytes = Buffer.from(JSON.stringify(stored));
  await context.retry(() => context.store.put(keyOf(id), bytes));
  lastSeen.set(context.store, { key: keyOf(id), state: stored });
  return { txns: new Map([[MERGE_STATE, id]]), expects };
}

/** The files that one version's state consists of. */
export async function mergeStateFiles(
  reader: FileReader,
  snapshot: Pick<Snapshot, 'txns'>,
): Promise<string[]> {
  const key = stateKeyOf(snapshot);
  return key === undefined ? [] : filesOf(key, await readStored(reader, key));
}

/** The files of the state that this one was made from. A restore brings back a state, and makes none. */
export async function replacedStateFiles(
  reader: FileReader,
  snapshot: Pick<Snapshot, 'txns'>,
): Promise<readonly string[]> {
  const key = stateKeyOf(snapshot);
  return key === undefined ? [] : (await readStored(reader, key)).replaces;
}
