/** Carries what one batch of change events has said over to the next, in the table's merge state. Pure. */
import { isDeepStrictEqual } from 'node:util';
import { CHANGE, type KeyedChanges, type MergeState, type SourceTable } from '@weir/merge';
import { type EventFacts, firstEdges, type Identities, laterEnd, MAX_AWAITED_TOMBSTONES } from '@weir/rows';

/** A topic that mixes more source tables than this has long ceased to be one's replica. */
const MAX_SOURCES = 1000;

function isEcho(
  { loneTombstones }: EventFacts,
  state: MergeState,
  partition: string | undefined,
  offset: bigint,
): boolean {
  const key = loneTombstones.get(partition ?? '')?.get(offset);
  return key !== undefined && (state.awaitedTombstones[partition!] ?? []).includes(key);
}

/** The changes, with each tombstone made an echo whose delete event ended an earlier batch. */
export function withEchoes(
  changes: KeyedChanges,
  events: EventFacts | undefined,
  state: MergeState,
): KeyedChanges {
  const { origins } = changes;
  if (!events?.loneTombstones.size || !origins) return changes;
  return {
    ...changes,
    kinds: changes.kinds.map((kind, change) =>
      kind === CHANGE.tombstone && isEcho(events, state, origins.partitions[change], origins.offsets[change]!)
        ? CHANGE.echo
        : kind,
    ),
  };
}

/** Those of all the pieces of a batch, less such echoes. */
export function identitiesOf(pieces: readonly EventFacts[], state: MergeState): Identities | undefined {
  const first = pieces.find(({ identities }) => identities)?.identities;
  const events = pieces.flatMap((facts) =>
    (facts.identities?.events ?? []).filter(
      ({ partition, offset }) => !isEcho(facts, state, partition, offset),
    ),
  );
  return first && { ...first, events };
}

/** The same object if the events add nothing. */
export function withEvents(state: MergeState, events: EventFacts): MergeState {
  const awaitedTombstones = { ...state.awaitedTombstones };
  for (const partition of new Set([...events.loneTombstones.keys(), ...events.awaitedTombstones.keys()])) {
    const answered = new Set(events.loneTombstones.get(partition)?.values());
    const earlier = (awaitedTombstones[partition] ?? []).filter((key) => !answered.has(key));
    const keys = [...earlier, ...(events.awaitedTombstones.get(partition) ?? [])].slice(
      -MAX_AWAITED_TOMBSTONES,
    );
    if (keys.length > 0) awaitedTombstones[partition] = keys;
    else delete awaitedTombstones[partition];
  }
  const sources = [...state.sources];
  for (const seen of events.sources) {
    const index = sources.findIndex(({ topic, name }) => topic === seen.topic && name === seen.name);
    if (index >= 0) sources[index] = joined(sources[index]!, seen);
    else if (sources.length < MAX_SOURCES) sources.push(seen);
  }
  const after = { ...state, awaitedTombstones, sources };
  return isDeepStrictEqual(after, state) ? state : after;
}

function joined(known: SourceTable, seen: SourceTable): SourceTable {
  return {
    ...known,
    feeds: known.feeds || seen.feeds,
    snapshotEdges: firstEdges(known.snapshotEdges, seen.snapshotEdges),
    ...(seen.snapshotEnd && { snapshotEnd: laterEnd(known.snapshotEnd, seen.snapshotEnd) }),
  };
}
