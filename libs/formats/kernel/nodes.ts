/**
 * The tree of places that the messages are read into, and their columns. A message costs nothing for the fields that
 * it lacks: a column falls behind, and gets its nulls in one stretch when a value comes or the run ends.
 */
import {
  BINARY,
  BOOLEAN,
  CELL_BYTES,
  DATE,
  DECIMAL,
  FLOAT,
  INTEGER,
  LIST,
  MAP,
  MAX_NODES,
  PATH,
  STRING,
  STRUCT,
} from '../src/json/kernel/contract';
import { BLOCK, byteAt, COLUMNS, region, TEXT } from './memory';

@unmanaged
export class Node {
  kind: i32;
  fit: i32;
  /** An integer's greatest value, a decimal's precision, or 1 for a timestamp that is in UTC by default. */
  bound: u32;
  scale: u32;
  length: i32;
  /** Values, bits or offsets. Until they are packed, a string's cell holds its address and its size. */
  cells: usize;
  validity: usize;
  requiredChildren: i32;
  isRequired: bool;
  hasNulls: bool;
  parent: Node | null;
  firstChild: Node | null;
  nextSibling: Node | null;
  name: usize;
  nameSize: usize;
  exactName: usize;
  exactNameSize: usize;
  /** Where the key of the value being read starts. */
  key: usize;
  /** Its length when its value was opened among the rescued fields, or -1; and a list's next element there. */
  openLength: i32;
  nextElement: i32;
  /** What the last messages had: this object's first field, the field after this one, and this one's key. */
  firstKey: Node | null;
  nextKey: Node | null;
  spelling: usize;
  spellingSize: usize;
}

const NODE_BYTES = <i32>offsetof<Node>();
const NODES = region(MAX_NODES * NODE_BYTES);
const SPELLING_BYTES = 32;
const SPELLINGS = region(MAX_NODES * SPELLING_BYTES);

let nodeCount = 0;
let nextColumn: usize = COLUMNS;
/** The rows that each column has room for. */
let capacity = 0;
/** Whether the run has ended for want of room for a list's or a map's contents. */
export let isFull: bool = false;

export function hasRoom(node: Node): bool {
  isFull = node.length === capacity;
  return !isFull;
}

export function nodeAt(index: i32): Node {
  return changetype<Node>(NODES + index * NODE_BYTES);
}

export function clearNodes(rows: i32): void {
  nodeCount = 0;
  nextColumn = COLUMNS;
  capacity = rows;
}

export function newNode(parent: Node | null, kind: i32, nullable: bool): Node {
  const node = nodeAt(nodeCount);
  memory.fill(changetype<usize>(node), 0, NODE_BYTES);
  node.spelling = SPELLINGS + SPELLING_BYTES * nodeCount++;
  node.kind = kind;
  node.hasNulls = true;
  node.cells = nextColumn;
  node.validity = node.cells + capacity * CELL_BYTES * (kind === DECIMAL ? 2 : 1);
  nextColumn = node.validity + (capacity >> 3);
  if (parent) {
    node.parent = parent;
    node.nextSibling = parent.firstChild;
    parent.firstChild = node;
  }
  if (!nullable) markRequired(node);
  return node;
}

/** A path has no null of its own, so it is required if one of its fields is. */
function markRequired(node: Node): void {
  const parent = node.parent;
  if (node.isRequired || !parent) return;
  node.isRequired = true;
  parent.requiredChildren++;
  if (parent.kind === PATH) markRequired(parent);
}

export function emptyColumns(): void {
  isFull = false;
  for (let index = 0; index < nodeCount; index++) {
    const node = nodeAt(index);
    if (node.hasNulls) memory.fill(node.validity, 0xff, capacity >> 3);
    node.hasNulls = false;
    node.length = 0;
    node.openLength = -1;
    store<i32>(node.cells, 0);
  }
}

export function setBit(bits: usize, index: i32, bit: u32): void {
  const at = bits + (index >> 3);
  store<u8>(at, (byteAt(at) & ~(1 << (index & 7))) | (bit << (index & 7)));
}

function clearBits(bits: usize, start: i32, end: i32): void {
  let index = start;
  while (index < end) {
    const count = min(end - index, 64 - (index & 63));
    const word = bits + 8 * (index >> 6);
    store<u64>(word, load<u64>(word) & ~((u64.MAX_VALUE >> (64 - count)) << (index & 63)));
    index += count;
  }
}

/** Brings a column to a greater length. A struct's fields stay behind. */
export function appendNulls(node: Node, length: i32): void {
  const start = node.length;
  const kind = node.kind;
  node.length = length;
  node.hasNulls = true;
  clearBits(node.validity, start, length);
  if (kind === BOOLEAN) clearBits(node.cells, start, length);
  else if (kind === LIST || kind === MAP) {
    const offset = load<i32>(node.cells + 4 * start);
    for (let row = start; row < length; row++) store<i32>(node.cells + 4 * row, offset, 4);
  } else if (kind !== STRUCT && kind !== PATH) {
    const isHalf = kind === INTEGER || kind === FLOAT || kind === DATE;
    const width = kind === DECIMAL ? 2 * CELL_BYTES : isHalf ? CELL_BYTES / 2 : CELL_BYTES;
    const end = node.cells + width * length;
    for (let at = node.cells + width * start; at < end; at += 8) store<u64>(at, 0);
  }
}

export function endListRow(list: Node, row: i32): void {
  store<i32>(list.cells + 4 * row, list.firstChild!.length, 4);
}

let textEnd: usize = TEXT;

/** Cuts the columns to the messages that were taken whole, and gives strings the form of a column. */
export function finishColumns(messageCount: i32): void {
  textEnd = TEXT;
  finishColumn(nodeAt(0), messageCount);
}

function finishColumn(node: Node, length: i32): void {
  if (node.length < length) appendNulls(node, length);
  if (node.kind === STRING || node.kind === BINARY) packStrings(node.cells, node.validity, length);
  const childLength = node.kind === LIST || node.kind === MAP ? load<i32>(node.cells + 4 * length) : length;
  let child = node.firstChild;
  while (child) {
    finishColumn(child, childLength);
    child = child.nextSibling;
  }
}

/** Offsets take the place of the cells, each behind the cell that is being read. */
function packStrings(cells: usize, validity: usize, length: i32): void {
  let at = textEnd;
  for (let row = 0; row < length; row++) {
    if ((row & 7) === 0 && byteAt(validity + (row >> 3)) === 0) {
      const offsets = i32x4.splat(<i32>(at - TEXT));
      v128.store(cells + 4 * row, offsets);
      v128.store(cells + 4 * row, offsets, BLOCK);
      row += 7;
      continue;
    }
    const start = load<usize>(cells + CELL_BYTES * row);
    const size = load<usize>(cells + CELL_BYTES * row, 4);
    store<i32>(cells + 4 * row, at - TEXT);
    v128.store(at, v128.load(start));
    v128.store(at, v128.load(start, BLOCK), BLOCK);
    for (let done: usize = 2 * BLOCK; done < size; done += BLOCK)
      v128.store(at + done, v128.load(start + done));
    at += size;
  }
  store<i32>(cells + 4 * length, at - TEXT);
  textEnd = at;
}
