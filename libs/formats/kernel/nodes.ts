/** The tree of places that the messages are read into, and their columns. */
import { BINARY, CELL_BYTES, DECIMAL, LIST, MAP, MAX_NODES, STRING } from '../src/json/kernel/contract';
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
  childCount: i32;
  nullable: bool;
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
export let capacity = 0;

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
  node.nullable = nullable;
  node.hasNulls = true;
  node.cells = nextColumn;
  node.validity = node.cells + capacity * CELL_BYTES * (kind === DECIMAL ? 2 : 1);
  nextColumn = node.validity + (capacity >> 3);
  if (parent) {
    node.parent = parent;
    node.nextSibling = parent.firstChild;
    parent.firstChild = node;
    parent.childCount++;
  }
  return node;
}

export function emptyColumns(): void {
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
  node.length = length;
  if (node.kind === STRING || node.kind === BINARY) packStrings(node.cells, length);
  const childLength = node.kind === LIST || node.kind === MAP ? load<i32>(node.cells + 4 * length) : length;
  let child = node.firstChild;
  while (child) {
    finishColumn(child, childLength);
    child = child.nextSibling;
  }
}

/** Offsets take the place of the cells, each behind the cell that is being read. */
function packStrings(cells: usize, length: i32): void {
  let at = textEnd;
  for (let row = 0; row < length; row++) {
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
