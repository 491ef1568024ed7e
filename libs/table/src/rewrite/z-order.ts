/**
 * Z-order as a tree of cuts. Each cut divides the rows by one column, and the columns take turns, so the cells
 * follow a Z curve over the columns' ranks. Every cell becomes a file. Unlike a curve that is cut at equal
 * lengths, cells never overlap, which is what lets statistics skip them.
 */
import { type Column, isNullAt, valueAt } from '@weir/columns';

/** Ordered by `<` as the column's statistics are. Null is lowest. */
type Key = null | number | bigint | string;
/** One key for each Z-order column. */
type Point = readonly Key[];

interface Cut {
  readonly column: number;
  /** The lowest key of the `above` side. */
  readonly key: Key;
  readonly below: CellTree;
  readonly above: CellTree;
}

/** A number is a cell. */
type CellTree = number | Cut;

const MAX_SAMPLE_POINTS = 32_768;
/** Statistics keep a prefix of 32 characters, so order beyond it skips nothing. */
const MAX_KEY_BYTES = 128;

/** A bounded, even sample of a stream of unknown length. */
export class Sample {
  private points: Point[] = [];
  private stride = 1;
  private untilNext = 0;

  add(columns: readonly Column[], length: number): void {
    let row = this.untilNext;
    while (row < length) {
      this.points.push(columns.map((column) => keyAt(column, row)));
      if (this.points.length === MAX_SAMPLE_POINTS) {
        this.points = this.points.filter((_, index) => scatter(index >> 1) % 2 === index % 2);
        this.stride *= 2;
      }
      // Uneven steps, so that a column which repeats with some period is still seen whole.
      row += 1 + (scatter(this.points.length) % (2 * this.stride - 1));
    }
    this.untilNext = row - length;
  }

  /** At most `count` cells of about equal numbers of rows; fewer where too many keys are equal. */
  cells(count: number): Cells {
    let cellCount = 0;
    const divide = (points: readonly Point[], wanted: number, turn: number): CellTree => {
      const cut = wanted > 1 ? chooseCut(points, Math.floor(wanted / 2) / wanted, turn) : undefined;
      if (!cut) return cellCount++;
      const { column, key } = cut;
      const below = points.filter((point) => isBelow(point[column]!, key));
      const above = points.filter((point) => !isBelow(point[column]!, key));
      const wantedBelow = Math.min(
        wanted - 1,
        Math.max(1, Math.round((wanted * below.length) / points.length)),
      );
      return {
        column,
        key,
        below: divide(below, wantedBelow, column + 1),
        above: divide(above, wanted - wantedBelow, column + 1),
      };
    };
    const tree = divide(this.points, count, 0);
    return new Cells(tree, cellCount);
  }
}

export class Cells {
  constructor(
    private readonly tree: CellTree,
    readonly count: number,
  ) {}

  /** The rows of each cell. */
  assign(columns: readonly Column[], length: number): number[][] {
    const rowsByCell = Array.from({ length: this.count }, (): number[] => []);
    for (let row = 0; row < length; row++) {
      const point = columns.map((column) => keyAt(column, row));
      let node = this.tree;
      while (typeof node !== 'number')
        node = isBelow(point[node.column]!, node.key) ? node.below : node.above;
      rowsByCell[node]!.push(row);
    }
    return rowsByCell;
  }
}

/** The cut nearest to `share` of the points, in the first column from `turn` on that has different keys. */
function chooseCut(
  points: readonly Point[],
  share: number,
  turn: number,
): Pick<Cut, 'column' | 'key'> | undefined {
  const columnCount = points[0]?.length ?? 0;
  for (let step = 0; step < columnCount; step++) {
    const column = (turn + step) % columnCount;
    const keys = points.map((point) => point[column]!).sort((a, b) => +isBelow(b, a) - +isBelow(a, b));
    const ideal = Math.round(keys.length * share);
    for (let distance = 0; distance < keys.length; distance++) {
      for (const at of [ideal - distance, ideal + distance]) {
        if (at > 0 && at < keys.length && isBelow(keys[at - 1]!, keys[at]!))
          return { column, key: keys[at]! };
      }
    }
  }
  return undefined;
}

function isBelow(a: Key, b: Key): boolean {
  return b !== null && (a === null || a < b);
}

function keyAt(column: Column, row: number): Key {
  if (isNullAt(column, row)) return null;
  if (column.layout === 'bytes') {
    // One character a byte makes JavaScript's string order the byte order that statistics use.
    const start = column.offsets[row]!;
    const length = Math.min(column.offsets[row + 1]! - start, MAX_KEY_BYTES);
    return Buffer.from(column.bytes.buffer, column.bytes.byteOffset + start, length).toString('latin1');
  }
  const value = valueAt(column, row);
  if (typeof value === 'bigint') return value;
  return Number.isNaN(value) ? Number.POSITIVE_INFINITY : Number(value);
}

/** A cheap hash: repeatable, where a random number would make two runs differ. */
function scatter(value: number): number {
  const mixed = Math.imul(value + 1, 0x9e3779b1);
  return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 8;
}
