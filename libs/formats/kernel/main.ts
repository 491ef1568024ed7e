/**
 * Decodes runs of ordinary JSON messages into columns, in AssemblyScript: JavaScript has no SIMD, and checks every
 * access. It takes a message whole, just as the general decoder would, or declines it. It never names a fault.
 */
import {
  byteAt,
  DECLINED,
  INPUT,
  NAME,
  RESCUED,
  RESCUED_ENDS,
  RESCUED_VALIDITY,
  SPANS,
  TEXT,
} from './memory';
import { addExactName, addName, clearNames } from './names';
import { clearNodes, emptyColumns, finishColumns, isFull, Node, newNode, nodeAt } from './nodes';
import { clearKeys } from './repeats';
import { clearRescued, endRescuedRow } from './rescue';
import { skipSpace } from './syntax';
import { readObject, setUnknownRule, unknownFields } from './values';

export { INPUT, isFull, NAME, RESCUED, RESCUED_ENDS, RESCUED_VALIDITY, SPANS, TEXT };

/** After `decode`: how many of the messages that it took had a field ignored. */
export let messagesWithUnknownFields = 0;

/** `rows` is a multiple of 64. */
export function clear(rows: i32): void {
  clearNodes(rows);
  clearNames();
}

/** The root comes first, with no parent. */
export function addNode(
  parent: Node | null,
  kind: i32,
  nullable: bool,
  fit: i32,
  bound: u32,
  scale: u32,
): Node {
  const node = newNode(parent, kind, nullable);
  node.fit = fit;
  node.bound = bound;
  node.scale = scale;
  return node;
}

/** A field's name is at `NAME`: in lower case for this call, and as it is spelled for the next. */
export function setName(field: Node, size: usize): void {
  addName(field, NAME, size);
}

export function setExactName(field: Node, size: usize): void {
  addExactName(field, NAME, size);
}

export function cellsOf(node: Node): usize {
  return node.cells;
}

export function validityOf(node: Node): usize {
  return node.validity;
}

/** May also be true for a null of the message that was declined. */
export function mayHaveNulls(node: Node): bool {
  return node.hasNulls;
}

/** Fills the columns from the messages at `SPANS`, up to the first that it declines. Returns how many it took. */
export function decode(messageCount: i32, unknownRule: i32): i32 {
  emptyColumns();
  clearKeys();
  clearRescued();
  setUnknownRule(unknownRule);
  messagesWithUnknownFields = 0;
  let taken = 0;
  for (; taken < messageCount; taken++) {
    const unknownBefore = unknownFields;
    const span = SPANS + 8 * taken;
    if (!readMessage(INPUT + load<usize>(span), INPUT + load<usize>(span, 4), taken)) break;
    endRescuedRow(taken);
    if (unknownFields !== unknownBefore) messagesWithUnknownFields++;
  }
  finishColumns(taken);
  return taken;
}

/** A zero, which JSON allows nowhere, stands after the message meanwhile, so no loop checks for the end. */
function readMessage(start: usize, end: usize, row: i32): bool {
  const byteAfter = byteAt(end);
  store<u8>(end, 0);
  const valueEnd = readObject(nodeAt(0), skipSpace(start), row);
  const isWhole = valueEnd !== DECLINED && skipSpace(valueEnd) === end;
  store<u8>(end, byteAfter);
  return isWhole;
}
