/** What a batch of change events says beyond its rows: of whole tables, and of the tombstones that follow deletes. */
import { hash } from 'node:crypto';
import { isBeforeEvent, parseStamp } from '@weir/formats';
import type { SnapshotEnd, SourceTable } from '@weir/merge';
import type { RecordChunk } from '../records/record-chunk.ts';
import type { Identities } from './row-identities.ts';

type SourceFacts = { -readonly [Fact in keyof SourceTable]: SourceTable[Fact] };

export interface Truncate {
  readonly topic: string;
  readonly source: string;
  readonly stamp: string;
  /** For messages: where the record is, and its `_position` as an expression sees it. */
  readonly place: string;
  readonly position: string | undefined;
}

/** Plain data, so that it crosses from a worker thread. */
export interface EventFacts {
  readonly sources: readonly SourceTable[];
  /** The last of each source table that the filter lets through. */
  readonly truncates: readonly Truncate[];
  /** By `topic:partition`, as hashes of Kafka keys: the deletes whose tombstones did not come in this batch. */
  readonly awaitedTombstones: ReadonlyMap<string, readonly string[]>;
  /** The same, by offset: the tombstones whose deletes may have been in an earlier batch. */
  readonly loneTombstones: ReadonlyMap<string, ReadonlyMap<bigint, string>>;
  /** Set if the key is not made from the source's primary key. */
  readonly identities?: Identities | undefined;
}

export function partitionOf(chunk: RecordChunk, record: number): string | undefined {
  const { topic, partition, file } = chunk.sources[record]!;
  return file === undefined ? `${topic}:${partition}` : undefined;
}

/** A tombstone follows its delete at once, but for what other tasks of a connector send in between. */
export const MAX_AWAITED_TOMBSTONES = 32;

export class EventLog {
  identities: Identities | undefined;
  /** Those of the batch's first Kafka key. */
  primaryFields: readonly string[] | undefined;
  private readonly sources = new Map<string, SourceFacts>();
  private readonly truncates = new Map<SourceFacts, Truncate>();
  private readonly awaited = new Map<string, Set<string>>();
  private readonly lone = new Map<string, Map<bigint, string>>();
  private lastSource: SourceFacts | undefined;

  get facts(): EventFacts {
    const awaited = [...this.awaited].map(
      ([partition, keys]) => [partition, [...keys].slice(-MAX_AWAITED_TOMBSTONES)] as const,
    );
    return {
      sources: [...this.sources.values()],
      truncates: [...this.truncates.values()],
      awaitedTombstones: new Map(awaited),
      loneTombstones: this.lone,
      identities: this.identities,
    };
  }

  /**
   * Returns the tombstones that only echo a delete event. That event has decided already, with its position and
   * its table, neither of which a tombstone has.
   */
  read(chunk: RecordChunk): Set<number> {
    const echoes = new Set<number>();
    for (let record = 0; record < chunk.length; record++) {
      const event = chunk.eventAt(record);
      if (event?.snapshotEdge) this.noteSnapshotEdge(chunk, record);
      const isTombstone = chunk.values.isAbsent(record);
      const partition =
        (isTombstone || event?.op === 'd') && !chunk.keys.isAbsent(record) && partitionOf(chunk, record);
      if (!partition) continue;
      const key = hash(
        'sha256',
        chunk.bytes[record]!.subarray(chunk.keys.starts[record], chunk.keys.ends[record]),
      ).slice(0, 16);
      if (!isTombstone)
        this.awaited.set(partition, (this.awaited.get(partition) ?? new Set<string>()).add(key));
      else if (this.awaited.get(partition)?.delete(key)) echoes.add(record);
      else
        this.lone.set(
          partition,
          (this.lone.get(partition) ?? new Map<bigint, string>()).set(chunk.offsetAt(record), key),
        );
    }
    return echoes;
  }

  /** For the records that have passed the filter. */
  noteChanges(chunk: RecordChunk, records: Iterable<number>): void {
    for (const record of records) if (chunk.eventAt(record)) this.sourceOf(chunk, record).feeds = true;
  }

  noteTruncate(chunk: RecordChunk, record: number): void {
    const { topic, partition, file } = chunk.sources[record]!;
    const { source, stamp, position } = chunk.eventAt(record)!;
    const place = `${file ?? `${topic}-${partition}`} ${file ? 'line' : 'offset'} ${chunk.offsetAt(record)}`;
    const earlier = this.truncates.get(this.sourceOf(chunk, record));
    if (earlier && isBeforeEvent(parseStamp(stamp), parseStamp(earlier.stamp))) return;
    this.truncates.set(this.sourceOf(chunk, record), {
      topic,
      source,
      stamp,
      place,
      position: position.text,
    });
  }

  private noteSnapshotEdge(chunk: RecordChunk, record: number): void {
    const { partition, file } = chunk.sources[record]!;
    if (file !== undefined) return;
    const { snapshotEdge, stamp, transaction = '' } = chunk.eventAt(record)!;
    const source = this.sourceOf(chunk, record);
    const timestampMs = chunk.timestampsMs[record]!;
    source.snapshotEdges = firstEdges(source.snapshotEdges, [`${snapshotEdge} ${transaction}`]);
    if (snapshotEdge === 'last')
      source.snapshotEnd = laterEnd(source.snapshotEnd, {
        stamp,
        partition,
        offset: String(chunk.offsetAt(record)),
        timestampMs,
      });
  }

  private sourceOf(chunk: RecordChunk, record: number): SourceFacts {
    const { topic } = chunk.sources[record]!;
    const name = chunk.eventAt(record)!.source;
    if (this.lastSource?.name !== name || this.lastSource.topic !== topic) {
      const id = `${topic} ${name}`;
      this.lastSource = this.sources.get(id) ?? {
        topic,
        name,
        feeds: false,
        snapshotEdges: [],
      };
      this.sources.set(id, this.lastSource);
    }
    return this.lastSource;
  }
}

/** Partitions are read in any order, so the end that is seen last need not be the later one. */
export function laterEnd(seen: SnapshotEnd | undefined, next: SnapshotEnd): SnapshotEnd {
  if (!seen || seen.timestampMs < next.timestampMs) return next;
  const isOlder =
    seen.timestampMs > next.timestampMs || (seen.partition !== next.partition && next.stamp < seen.stamp);
  return isOlder ? seen : next;
}

/** One snapshot has at most two, so three tell all that matters. */
export function firstEdges(seen: readonly string[], more: readonly string[]): string[] {
  return [...seen, ...more].slice(0, 3);
}

/** Whether the edges are of more than one snapshot. One of a single row has no first edge. */
export function isRepeated({ snapshotEdges }: SourceTable): boolean {
  const [edges, transactions] = [0, 1].map(
    (part) => new Set(snapshotEdges.map((each) => each.split(' ')[part])),
  );
  return edges!.size < snapshotEdges.length || transactions!.size > 1;
}
