/** Writes the topic, and remembers the truth about every record. */
import type { MemoryKafka, MemoryPartition } from '../../../libs/kafka/test/memory/memory-kafka.ts';
import { type ChangeEvent, type Connector, envelopeOf } from './connector.ts';
import type { Dice } from './dice.ts';
import type { Scheduler } from './scheduler.ts';

export const TOPIC = 'events';
/** Few, so that writers meet on the same keys and in the same files. */
export const KEY_COUNT = 10;

/** A `heartbeat` fails the pipeline's filter and a `refund` its check, where it has them. A `closure` meets `deleteWhen`, or is a delete event. */
export type RecordKind =
  'click' | 'heartbeat' | 'refund' | 'wide' | 'malformed' | 'tombstone' | 'closure' | 'truncate';

export interface Draft {
  readonly kind: RecordKind;
  /** The columns `k` and `v`, which only a keyed run sends. */
  readonly key: number;
  readonly rank: number;
  readonly partition: number;
  readonly event?: ChangeEvent;
}

export interface ProducedRecord extends Draft {
  readonly id: number;
  readonly offset: number;
  readonly producedMs: number;
  state: 'committed' | 'in-transaction' | 'aborted';
  /** Log compaction has removed it, perhaps before it was read. */
  isCompacted: boolean;
}

export class Producer {
  /** By partition, in the order of their offsets. */
  readonly records: ProducedRecord[][] = [];
  /** Set in a keyed run. Any key may go to any partition. */
  keyDice: Dice | undefined;
  /** Set in a replica's run, whose records are change events. */
  connector: Connector | undefined;
  /** Set in a drifting run, whose records have an `amount`. */
  drifts = false;
  /** Set in an exploded run: the value of a record that is not a tombstone or malformed. */
  wrap: ((record: ProducedRecord) => string) | undefined;
  /** By partition: the first offset of each batch since the last transaction ended. */
  private readonly batchStarts: number[][] = [];
  private nextId = 0;
  private nextProducerId = 1n;

  constructor(
    private readonly kafka: MemoryKafka,
    private readonly scheduler: Scheduler,
  ) {
    kafka.createTopic(TOPIC, 0);
  }

  get partitionCount(): number {
    return this.records.length;
  }

  addPartitions(count: number): void {
    this.records.push(...Array.from({ length: count }, () => []));
    this.batchStarts.push(...Array.from({ length: count }, () => []));
    this.kafka.growTopic(TOPIC, this.records.length);
  }

  log(partition: number): MemoryPartition {
    return this.kafka.partition({ topic: TOPIC, partition });
  }

  send(partition: number, kinds: readonly RecordKind[], producerId?: bigint, key?: number): ProducedRecord[] {
    const { keyDice, connector } = this;
    const drafts = kinds.flatMap(
      (kind) =>
        connector?.change(partition, kind) ?? {
          kind,
          key: key ?? keyDice?.between(0, KEY_COUNT - 1) ?? 0,
          rank: keyDice?.between(0, 2) ?? 0,
          partition,
        },
    );
    return this.append(drafts, producerId);
  }

  /** All go to one partition. */
  append(drafts: readonly Draft[], producerId?: bigint): ProducedRecord[] {
    const { keyDice } = this;
    const { partition } = drafts[0]!;
    const producedMs = this.scheduler.wallMs;
    const firstOffset = Number(this.log(partition).offset('high-watermark'));
    const records = drafts.map(
      (draft, index): ProducedRecord => ({
        ...draft,
        id: this.nextId++,
        offset: firstOffset + index,
        producedMs,
        state: producerId === undefined ? 'committed' : 'in-transaction',
        isCompacted: false,
      }),
    );
    this.records[partition]!.push(...records);
    this.batchStarts[partition]!.push(firstOffset);
    const messages = records.map((record) => ({
      key: keyDice ? JSON.stringify({ k: record.key }) : String(record.id),
      value:
        this.wrap && !['tombstone', 'malformed'].includes(record.kind)
          ? this.wrap(record)
          : payloadOf(record, keyDice !== undefined, this.drifts),
    }));
    this.log(partition).append(messages, producerId);
    return records;
  }

  /** Returns the function that ends the transaction. */
  begin(partition: number, kinds: readonly RecordKind[]): (outcome: 'commit' | 'abort') => void {
    const producerId = this.nextProducerId++;
    const records = this.send(partition, kinds, producerId);
    return (outcome) => {
      for (const record of records) record.state = outcome === 'commit' ? 'committed' : 'aborted';
      this.batchStarts[partition] = [];
      this.log(partition).endTransaction(producerId, outcome);
    };
  }

  /** Where a replica's log may end: between batches, with every transaction whole. */
  possibleEnds(partition: number): readonly number[] {
    const isOpen = this.records[partition]!.some(({ state }) => state === 'in-transaction');
    return isOpen ? [] : this.batchStarts[partition]!;
  }

  truncate(partition: number, end: number): void {
    this.records[partition] = this.records[partition]!.filter(({ offset }) => offset < end);
    this.batchStarts[partition] = this.batchStarts[partition]!.filter((offset) => offset < end);
    this.log(partition).electLeader(BigInt(end));
  }

  compact(partition: number, removes: (record: ProducedRecord) => boolean): void {
    const removed = this.records[partition]!.filter(
      (record) => record.state === 'committed' && removes(record),
    );
    for (const record of removed) record.isCompacted = true;
    this.log(partition).compact((offset) => !removed.some((record) => record.offset === Number(offset)));
  }
}

/** Whole numbers at first, and later now and then a fraction or text. */
export function amountOf(id: number): number | string {
  if (id % 7 === 6) return id + 0.5;
  return id % 9 === 8 ? 'n/a' : id;
}

function payloadOf(record: ProducedRecord, isKeyed: boolean, drifts: boolean): string | null {
  const { id, kind, key, rank, producedMs, event } = record;
  if (kind === 'tombstone') return null;
  if (kind === 'malformed') return `{"id": ${id}, "kind"`;
  const extra = kind === 'wide' ? { [`extra_${id % 2}`]: id } : {};
  const row = {
    id,
    kind,
    ts: new Date(producedMs).toISOString(),
    ...extra,
    ...(drifts && { amount: amountOf(id) }),
    ...(isKeyed && { k: key, v: rank }),
  };
  return JSON.stringify(event ? envelopeOf(record, row) : row);
}
