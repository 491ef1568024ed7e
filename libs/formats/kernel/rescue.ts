/** Copies the fields that have no column into one JSON object for each message, nested as in the message. */
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
} from '../src/json/characters';
import { LIST, MAP } from '../src/json/kernel/contract';
import { BLOCK, byteAt, RESCUED, RESCUED_ENDS, RESCUED_VALIDITY } from './memory';
import { isSpelledAsNamed } from './names';
import { Node, setBit } from './nodes';
import { NULL_WORD } from './syntax';

let end: usize = RESCUED;
/** The innermost object or array that is open in the output. Those around it are open too. */
let innermost: Node | null = null;

export function clearRescued(): void {
  end = RESCUED;
  innermost = null;
}

export function hasRescued(): bool {
  return innermost !== null;
}

/** Takes a member of the object being read, from its key to the end of its value. False declines. */
export function rescue(object: Node, start: usize, valueEnd: usize): bool {
  if (!enter(object)) return false;
  copy(start, valueEnd - start);
  return true;
}

export function endRescuedRow(row: i32): void {
  setBit(RESCUED_VALIDITY, row, u32(hasRescued()));
  while (innermost) close();
  store<i32>(RESCUED_ENDS + 4 * row, end - RESCUED, 4);
}

/** Leaves the output ready for an item of the value that the node is reading. */
function enter(node: Node): bool {
  if (node.openLength === node.length) {
    while (innermost !== node) close();
    write(COMMA);
    return true;
  }
  const parent = node.parent;
  if (parent) {
    if (parent.kind === MAP || !enter(parent)) return false;
    if (parent.kind === LIST) writeNullsBefore(parent, node.length - 1);
    else if (!writeKey(node)) return false;
  }
  write(node.kind === LIST ? OPEN_BRACKET : OPEN_BRACE);
  if (node.kind === LIST) node.nextElement = load<i32>(node.cells + 4 * (node.length - 1));
  node.openLength = node.length;
  innermost = node;
  return true;
}

/** Elements with nothing left over become null, so that the others keep their positions. */
function writeNullsBefore(list: Node, element: i32): void {
  for (let index = list.nextElement; index < element; index++) {
    store<u32>(end, NULL_WORD);
    end += 4;
    write(COMMA);
  }
  list.nextElement = element + 1;
}

/** What is left over inside a key of another spelling may go under the column's name. */
function writeKey(field: Node): bool {
  const size = field.exactNameSize;
  if (!isSpelledAsNamed(field, field.key + 1) || byteAt(field.key + 1 + size) !== QUOTE) return false;
  copy(field.key, size + 2);
  write(COLON);
  return true;
}

function close(): void {
  const node = innermost!;
  write(node.kind === LIST ? CLOSE_BRACKET : CLOSE_BRACE);
  node.openLength = -1;
  innermost = node.parent;
}

function write(byte: u32): void {
  store<u8>(end++, byte);
}

function copy(start: usize, size: usize): void {
  for (let done: usize = 0; done < size; done += BLOCK) v128.store(end + done, v128.load(start + done));
  end += size;
}
