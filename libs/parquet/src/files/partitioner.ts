import {
  ByteKeyMap,
  bitAt,
  bytesOf,
  bytesPerRow,
  type Column,
  type Field,
  grown,
  isNullAt,
  type PartitionValues,
  partitionValueText,
  rowNumbers,
  type Value,
  valueAt,
} from '@weir/columns';

/** UTF-8 never holds this byte, so it ends a string unambiguously. */
const END_OF_STRING = 0xff;

/** One of a file's partition values, and how it follows from a row. */
export interface DerivedPartition {
  readonly name: string;
  /** Given all of the table's columns. */
  valuesOf(columns: readonly Column[]): Column;
  textOf(value: Value): string | null;
}

export function partitionOfColumn(fields: readonly Field[], name: string): DerivedPartition {
  const index = fields.findIndex((field) => field.name === name);
  if (index < 0) throw new Error('A partition column is not among the fields');
  return {
    name,
    valuesOf: (columns) => columns[index]!,
    textOf: (value) => partitionValueText(fields[index]!.type, value),
  };
}

/** Numbers table partitions in the order they are met. Only a partition's first row is turned into text. */
export class Partitioner {
  readonly partitions: PartitionValues[] = [];
  private readonly idsByKey = new ByteKeyMap<number>();
  /** Different bytes can be one partition: null and the empty string, or two NaNs. */
  private readonly idsByText = new Map<string, number>();
  private key = new Uint8Array(64);

  constructor(private readonly partitioning: readonly DerivedPartition[]) {}

  /** The partition of each row, given all of the table's columns. */
  assign(tableColumns: readonly Column[], length: number): Int32Array {
    const columns = this.partitioning.map((each) => each.valuesOf(tableColumns));
    const ids = new Int32Array(length);
    if (columns.length === 0) return ids.fill(this.idOfValues(columns, 0));
    const contents = columns.map(contentOf);
    for (let row = 0; row < length; row++) {
      let keyLength = 0;
      for (let i = 0; i < columns.length; i++)
        keyLength = this.extendKey(keyLength, columns[i]!, contents[i]!, row);
      let id = this.idsByKey.get(this.key, 0, keyLength);
      if (id === undefined) {
        id = this.idOfValues(columns, row);
        this.idsByKey.add(this.key, 0, keyLength, id);
      }
      ids[row] = id;
    }
    return ids;
  }

  private extendKey(keyLength: number, column: Column, content: Uint8Array, row: number): number {
    const isNull = isNullAt(column, row);
    let start = 0;
    let end = 0;
    if (!isNull && column.layout === 'bytes') {
      start = column.offsets[row]!;
      end = column.offsets[row + 1]!;
    } else if (!isNull && column.layout === 'fixed') {
      start = row * bytesPerRow(column);
      end = start + bytesPerRow(column);
    }
    const needed = keyLength + end - start + 2;
    if (needed > this.key.length) this.key = grown(this.key, needed);
    const { key } = this;
    let at = keyLength;
    key[at++] = isNull ? 0 : column.layout === 'bits' && bitAt(content, row) ? 2 : 1;
    for (let i = start; i < end; i++) key[at++] = content[i]!;
    key[at++] = END_OF_STRING;
    return at;
  }

  private idOfValues(columns: readonly Column[], row: number): number {
    const texts = columns.map((column, i) => this.partitioning[i]!.textOf(valueAt(column, row)));
    const text = JSON.stringify(texts);
    let id = this.idsByText.get(text);
    if (id === undefined) {
      id = this.partitions.length;
      this.partitions.push(Object.fromEntries(this.partitioning.map(({ name }, i) => [name, texts[i]!])));
      this.idsByText.set(text, id);
    }
    return id;
  }
}

function contentOf(column: Column): Uint8Array {
  if (column.layout === 'fixed') return bytesOf(column.values);
  if (column.layout === 'bytes') return column.bytes;
  if (column.layout === 'bits') return column.bits;
  throw new Error(`A ${column.type.kind} column cannot be a partition column`);
}

/** Each partition's rows, ascending, by a counting sort. */
export function groupRows(ids: Int32Array, partitionCount: number): Map<number, Int32Array> {
  if (partitionCount === 1 && ids.length > 0) return new Map([[0, rowNumbers(ids.length)]]);
  const order = new Int32Array(ids.length);
  const groups = new Map<number, Int32Array>();
  const next = new Int32Array(partitionCount);
  for (let row = 0; row < ids.length; row++) next[ids[row]!]!++;
  for (let id = 0, start = 0; id < partitionCount; id++) {
    const count = next[id]!;
    if (count > 0) groups.set(id, order.subarray(start, start + count));
    next[id] = start;
    start += count;
  }
  for (let row = 0; row < ids.length; row++) order[next[ids[row]!]!++] = row;
  return groups;
}
