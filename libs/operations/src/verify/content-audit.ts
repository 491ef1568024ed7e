/**
 * Compares a table's rows with those that their records give. Rows and records come in different orders, so both
 * are first summed into a hash for each block of offsets. Only blocks whose sums differ are compared value by value.
 */
import { columnByteLength, type Rows, takeRows, type Value, valueAt } from '@weir/columns';
import { type OffsetSpan, partitionName, type RecordSlice, type TopicPartition } from '@weir/kafka';
import { type DataFile, type Definition, type FileReader, readFileRows, type Snapshot } from '@weir/table';
import { OffsetSet } from './offset-set.ts';
import { POSITION_COLUMNS } from './placed-offsets.ts';
import { hashRows } from './row-hashes.ts';

const BLOCK_SHIFT = 10n;
/** What is held of the table while it is compared value by value. */
const MAX_ROUND_BYTES = 128 << 20;
const BYTES_TO_FIND_A_ROW = 200;

interface ExpectedRows {
  readonly rows: Rows;
  /** By offset: the columns whose values come from an earlier record. */
  readonly kept: ReadonlyMap<bigint, readonly string[]>;
}

/** What a table should hold for a record. */
export interface ContentRules {
  /** The table's definition, with the columns to compare. */
  readonly table: Definition;
  /** By default all of them. */
  readonly columns?: readonly string[];
  /** May call `each` again for the same records. Only the last results count. */
  map<T>(
    slice: RecordSlice,
    isWanted: (offset: bigint) => boolean,
    each: (expected: ExpectedRows) => T,
  ): Promise<T[]>;
  differences(stored: readonly Value[], expected: readonly Value[]): string[];
}

export type Mismatch = { readonly offset: bigint } & (
  | { readonly kind: 'different' | 'kept-value'; readonly columns: readonly string[] }
  | { readonly kind: 'no-row-now' }
);

export interface ContentReader {
  /** The part of these offsets that Kafka has and the pipeline answers for. */
  read(at: TopicPartition, span: OffsetSpan): AsyncIterable<RecordSlice>;
  /** In the order of each partition's offsets. */
  report(at: TopicPartition, mismatch: Mismatch): void;
}

interface Block {
  /** The hashes and the count of the stored rows, less those of the expected ones. */
  sum: number;
  rows: number;
  sizeBytes: number;
  hasRecords: boolean;
  readonly files: DataFile[];
}

interface Partition {
  readonly at: TopicPartition;
  readonly offsets: OffsetSet;
  readonly blocks: Map<bigint, Block>;
}

interface Suspect {
  readonly partition: Partition;
  readonly number: bigint;
  readonly block: Block;
}

/** By offset, and then by item. */
type HeldRows = Map<bigint, Map<Value, { readonly rows: Rows; readonly row: number }[]>>;

export class ContentAudit {
  private readonly partitions: Map<string, Partition> = new Map();
  private readonly positions: readonly number[];
  private readonly itemAt: number;

  constructor(
    private readonly store: FileReader,
    private readonly rules: ContentRules,
  ) {
    const names = (rules.columns ?? rules.table.fields.map(({ name }) => name)).map((name) =>
      name.toLowerCase(),
    );
    this.positions = POSITION_COLUMNS.map((name) => names.indexOf(name));
    this.itemAt = names.indexOf('_kafka_item');
  }

  /** Comes first. */
  async addTable(snapshot: Snapshot): Promise<void> {
    for await (const add of snapshot.liveFiles()) {
      for await (const rows of readFileRows(this.store, this.rules.table, add, this.rules.columns)) {
        const hashes = hashRows(rows.columns, rows.length);
        const rowBytes =
          rows.columns.reduce((sum, column) => sum + columnByteLength(column), 0) / rows.length;
        this.forEachPlaced(rows, (row, { offsets, blocks }, offset) => {
          offsets.add(offset);
          const number = offset >> BLOCK_SHIFT;
          if (!blocks.has(number))
            blocks.set(number, { sum: 0, rows: 0, sizeBytes: 0, hasRecords: false, files: [] });
          const block = blocks.get(number)!;
          block.sum = (block.sum + hashes[row]!) | 0;
          block.rows++;
          block.sizeBytes += rowBytes + BYTES_TO_FIND_A_ROW;
          if (block.files.at(-1) !== add) block.files.push(add);
        });
      }
    }
  }

  async addRecords(slice: RecordSlice): Promise<void> {
    const partition = this.partitions.get(partitionName(slice));
    if (!partition) return;
    const blockOf = (offset: bigint): Block => partition.blocks.get(offset >> BLOCK_SHIFT)!;
    const isWanted = (offset: bigint): boolean => {
      if (!partition.offsets.has(offset)) return false;
      blockOf(offset).hasRecords = true;
      return true;
    };
    const chunks = await this.rules.map(slice, isWanted, ({ rows }) => ({
      offsets: this.offsetsOf(rows),
      hashes: hashRows(rows.columns, rows.length),
    }));
    for (const { offsets, hashes } of chunks) {
      for (const [row, offset] of offsets.entries()) {
        if (offset === undefined || !partition.offsets.has(offset)) continue;
        const block = blockOf(offset);
        block.sum = (block.sum - hashes[row]!) | 0;
        block.rows--;
      }
    }
  }

  /** Comes last. Reads the blocks that differ again, from both sides. */
  async compare(reader: ContentReader): Promise<void> {
    let round: Suspect[] = [];
    let sizeBytes = 0;
    for (const partition of this.partitions.values()) {
      for (const [number, block] of [...partition.blocks].sort(([a], [b]) => (a < b ? -1 : 1))) {
        if (!block.hasRecords || (block.sum === 0 && block.rows === 0)) continue;
        if (sizeBytes + block.sizeBytes > MAX_ROUND_BYTES) {
          await this.compareRound(round, reader);
          [round, sizeBytes] = [[], 0];
        }
        round.push({ partition, number, block });
        sizeBytes += block.sizeBytes;
      }
    }
    await this.compareRound(round, reader);
  }

  private async compareRound(suspects: readonly Suspect[], reader: ContentReader): Promise<void> {
    const held = await this.hold(suspects);
    for (const { partition, span } of spansOf(suspects)) {
      for await (const slice of reader.read(partition.at, span)) {
        for (const mismatch of await this.compareSlice(slice, held.get(partition)!))
          reader.report(partition.at, mismatch);
      }
    }
  }

  private async hold(suspects: readonly Suspect[]): Promise<Map<Partition, HeldRows>> {
    const held = new Map<Partition, HeldRows>(suspects.map(({ partition }) => [partition, new Map()]));
    const blocks = new Set(suspects.map(({ block }) => block));
    for (const add of new Set(suspects.flatMap(({ block }) => block.files))) {
      for await (const all of readFileRows(this.store, this.rules.table, add, this.rules.columns)) {
        const taken: number[] = [];
        this.forEachPlaced(all, (row, partition, offset) => {
          if (blocks.has(partition.blocks.get(offset >> BLOCK_SHIFT)!)) taken.push(row);
        });
        const indexes = Int32Array.from(taken);
        const rows = {
          ...all,
          columns: all.columns.map((each) => takeRows(each, indexes)),
          length: taken.length,
        };
        this.forEachPlaced(rows, (row, partition, offset) => {
          const byItem = held.get(partition)!.get(offset) ?? new Map();
          const item = this.itemOf(rows, row);
          if (!byItem.get(item)?.push({ rows, row })) byItem.set(item, [{ rows, row }]);
          held.get(partition)!.set(offset, byItem);
        });
      }
    }
    return held;
  }

  private async compareSlice(slice: RecordSlice, held: HeldRows): Promise<Mismatch[]> {
    const unshaped = new Map<bigint, Set<Value>>();
    const isWanted = (offset: bigint): boolean =>
      held.has(offset) && !!unshaped.set(offset, new Set(held.get(offset)!.keys()));
    const valuesOf = (rows: Rows, row: number): Value[] => rows.columns.map((column) => valueAt(column, row));
    const chunks = await this.rules.map(slice, isWanted, ({ rows, kept }) =>
      this.offsetsOf(rows).flatMap((offset, row): Mismatch[] => {
        const item = this.itemOf(rows, row);
        if (offset === undefined || !unshaped.get(offset)?.delete(item)) return [];
        const expected = valuesOf(rows, row);
        const all = held
          .get(offset)!
          .get(item)!
          .flatMap((each) => this.rules.differences(valuesOf(each.rows, each.row), expected));
        if (all.length === 0) return [];
        const columns = all.filter((name) => !kept.get(offset)?.includes(name));
        return [
          columns.length > 0
            ? { kind: 'different', offset, columns }
            : { kind: 'kept-value', offset, columns: all },
        ];
      }),
    );
    const rest = [...unshaped].flatMap(([offset, items]): Mismatch[] =>
      items.size > 0 ? [{ kind: 'no-row-now', offset }] : [],
    );
    // A record is reported once, however many of its items differ.
    const byRecord = new Map(
      [...chunks.flat(), ...rest].map((each) => [`${each.kind} ${each.offset}`, each]),
    );
    return [...byRecord.values()].sort((a, b) => (a.offset < b.offset ? -1 : 1));
  }

  private itemOf({ columns }: Rows, row: number): Value {
    return this.itemAt < 0 ? null : valueAt(columns[this.itemAt]!, row);
  }

  private offsetsOf({ columns, length }: Rows): (bigint | undefined)[] {
    const offsets = columns[this.positions[2]!]!;
    return Array.from({ length }, (_, row) => {
      const offset = valueAt(offsets, row);
      return offset === null ? undefined : BigInt(offset as bigint);
    });
  }

  /** Rows that came from no topic, as a load's, have no position and are passed over. */
  private forEachPlaced(
    rows: Rows,
    visit: (row: number, partition: Partition, offset: bigint) => void,
  ): void {
    const [topics, numbers] = this.positions.map((at) => rows.columns[at]!);
    let partition: Partition | undefined;
    for (const [row, offset] of this.offsetsOf(rows).entries()) {
      const [topic, number] = [valueAt(topics!, row), valueAt(numbers!, row)];
      if (topic === null || number === null || offset === undefined) continue;
      if (partition?.at.topic !== topic || partition.at.partition !== number) {
        const at = { topic: String(topic), partition: Number(number) };
        partition = this.partitions.get(partitionName(at)) ?? {
          at,
          offsets: new OffsetSet(),
          blocks: new Map(),
        };
        this.partitions.set(partitionName(at), partition);
      }
      visit(row, partition, offset);
    }
  }
}

/** Neighbouring blocks are read from Kafka in one go. */
function spansOf(suspects: readonly Suspect[]): { partition: Partition; span: OffsetSpan }[] {
  const spans: { partition: Partition; span: OffsetSpan }[] = [];
  for (const { partition, number } of suspects) {
    const [firstOffset, lastOffset] = [number << BLOCK_SHIFT, ((number + 1n) << BLOCK_SHIFT) - 1n];
    const last = spans.at(-1);
    if (last?.partition === partition && last.span.lastOffset + 1n === firstOffset)
      last.span = { ...last.span, lastOffset };
    else spans.push({ partition, span: { firstOffset, lastOffset } });
  }
  return spans;
}
