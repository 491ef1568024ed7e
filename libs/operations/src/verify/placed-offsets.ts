/** Which Kafka offsets a table and its dead letters hold, read from their `_kafka_*` columns. */
import { type Field, type Rows, valueAt } from '@weir/columns';
import { partitionName, type TopicPartition } from '@weir/kafka';
import { nextOffsetOf, pendingOutbox } from '@weir/ledger';
import { readParquet, sourceOfBytes } from '@weir/parquet';
import { ITEM_FIELD } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { TablePair } from '@weir/sink';
import { readFileRows, type Snapshot, type Table } from '@weir/table';
import { ItemSet } from './item-set.ts';
import { OffsetSet } from './offset-set.ts';

const POSITION_FIELDS: readonly Field[] = [
  { name: '_kafka_topic', type: { kind: 'string' }, nullable: true },
  { name: '_kafka_partition', type: { kind: 'integer' }, nullable: true },
  { name: '_kafka_offset', type: { kind: 'long' }, nullable: true },
];
export const POSITION_COLUMNS: readonly string[] = POSITION_FIELDS.map((field) => field.name);

/** The item's column, if the table has it. */
export function itemColumnsOf({ fields }: Pick<Snapshot, 'fields'>): string[] {
  return fields.flatMap(({ name }) => (name.toLowerCase() === ITEM_FIELD.name ? name : []));
}

export interface PartitionPlacements {
  readonly once: OffsetSet;
  readonly again: OffsetSet;
  /** Those of them that are dead letters. */
  readonly rejected: OffsetSet;
  /** Of records that are split. Such a record is `rejected` only as a whole. */
  readonly items: ItemSet;
  readonly rejectedItems: ItemSet;
}

export class Placements {
  rows = 0;
  deadLetters = 0;
  /** Every row that was offered, taken or not. */
  offered = 0;
  private readonly partitions: Map<string, PartitionPlacements> = new Map();

  of(partition: TopicPartition): PartitionPlacements {
    const name = partitionName(partition);
    if (!this.partitions.has(name))
      this.partitions.set(name, {
        once: new OffsetSet(),
        again: new OffsetSet(),
        rejected: new OffsetSet(),
        items: new ItemSet(),
        rejectedItems: new ItemSet(),
      });
    return this.partitions.get(name)!;
  }

  /** Returns how many of the rows were taken. Rows that came from no topic have no position, and are passed over. */
  add(
    rows: Rows,
    takes: (partition: TopicPartition, offset: bigint, item: number | null) => boolean,
  ): number {
    let taken = 0;
    this.offered += rows.length;
    const itemColumn =
      rows.columns[rows.fields.findIndex(({ name }) => name.toLowerCase() === ITEM_FIELD.name)];
    for (let row = 0; row < rows.length; row++) {
      const [topic, partition, offset] = rows.columns.map((column) => valueAt(column, row));
      if (topic === null || partition === null || offset === null) continue;
      const at = { topic: String(topic), partition: Number(partition) };
      const position = BigInt(offset as bigint);
      const item = itemColumn ? (valueAt(itemColumn, row) as number | null) : null;
      if (!takes(at, position, item)) continue;
      const { once, again, items } = this.of(at);
      const isSibling = item !== null && items.hasAny(position);
      const isNewRecord = once.add(position);
      const isNewItem = item === null || items.add(position, item);
      if (!isNewItem || (!isNewRecord && !isSibling)) again.add(position);
      taken++;
    }
    return taken;
  }
}

/** As of `snapshot`, while ingestion goes on. */
export async function readPlacements(
  tables: TablePair,
  snapshot: Snapshot,
  published: Snapshot | undefined,
  pipeline: string,
): Promise<Placements> {
  const placements = new Placements();
  const nextOf = (at: TopicPartition): bigint | undefined => nextOffsetOf(snapshot.txns, pipeline, at);
  // Read after the main table, the dead letters may go further than it does.
  for await (const rows of deadLetterPositions(tables, snapshot, published)) {
    placements.deadLetters += placements.add(rows, (at, offset, item) => {
      const isCovered = offset < (nextOf(at) ?? 0n);
      if (isCovered && item === null) placements.of(at).rejected.add(offset);
      if (isCovered && item !== null) placements.of(at).rejectedItems.add(offset, item);
      return isCovered;
    });
  }
  for await (const rows of tablePositions(tables.main, snapshot)) {
    placements.rows += placements.add(rows, (at) => nextOf(at) !== undefined);
  }
  return placements;
}

async function* tablePositions(table: Table, snapshot: Snapshot): AsyncGenerator<Rows> {
  for await (const add of snapshot.liveFiles())
    yield* readFileRows(table.store, snapshot, add, [...POSITION_COLUMNS, ...itemColumnsOf(snapshot)]);
}

/** Dead letters that are committed and not yet published count too. */
async function* deadLetterPositions(
  { main, deadLetters }: TablePair,
  snapshot: Snapshot,
  published: Snapshot | undefined,
): AsyncGenerator<Rows> {
  for (const { key } of pendingOutbox(snapshot.txns, published?.txns)) {
    const bytes = await main.store.get(key);
    if (bytes === undefined) {
      const message = `The staged dead letters ${main.store.location}/${key} are missing`;
      throw new WeirError('failed', 'dead_letters_missing', message);
    }
    yield* readParquet(sourceOfBytes(key, bytes), [...POSITION_FIELDS, ITEM_FIELD]);
  }
  if (published !== undefined) yield* tablePositions(deadLetters, published);
}
