/** Reads values into their nodes' columns. What a declined message has left there is cut off afterwards. */
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  MINUS,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  ZERO,
} from '../src/json/characters';
import {
  BINARY,
  BOOLEAN,
  CELL_BYTES,
  DATE,
  DECIMAL,
  DOUBLE,
  EXACT,
  FLOAT,
  IGNORE,
  INTEGER,
  LIST,
  LOCAL_TIME,
  LONG,
  MAP,
  REJECT,
  RESCUE_FILLED,
  STRING,
  TIMESTAMP,
} from '../src/json/kernel/contract';
import { decodeBase64 } from './base64';
import { readDecimal } from './decimals';
import { byteAt, DECLINED } from './memory';
import { fieldNamed, fieldNamedInAnyScript, hashOfName, nameHash } from './names';
import { appendNulls, endListRow, hasRoom, Node, setBit } from './nodes';
import { readFloating, readWhole, readWholePart } from './numbers';
import { isKeyAt, noteSpelling } from './prediction';
import { addKey, dropKeys, keysEnd, mayBeRepeated } from './repeats';
import { hasRescued, rescue } from './rescue';
import { contentEnd, endOfPlainText, endOfText, readString } from './strings';
import {
  isFalseAt,
  NULL_WORD,
  skipColon,
  skipSeparator,
  skipSpace,
  skipVacant,
  skipValue,
  TRUE_WORD,
} from './syntax';
import { readDate, readTimestamp } from './timestamps';

const COMMA_AND_QUOTE: u16 = 0x222c;

/** How many fields with no column have been ignored, ever. */
export let unknownFields: u32 = 0;

let unknownRule = REJECT;

export function setUnknownRule(rule: i32): void {
  unknownRule = rule;
}

export function readValue(node: Node, at: usize): usize {
  if (load<u32>(at) === NULL_WORD) {
    appendNulls(node, node.length + 1);
    return node.isRequired ? DECLINED : at + 4;
  }
  const row = node.length++;
  const cell = node.cells + CELL_BYTES * row;
  const halfCell = node.cells + (CELL_BYTES / 2) * row;
  const quotes = usize(byteAt(at) === QUOTE) & usize(node.fit !== EXACT);
  switch (node.kind) {
    case STRING:
      return byteAt(at) === QUOTE ? readText(at, cell) : readJsonText(at, cell, node.fit);
    case BINARY:
      return readBinary(at, cell);
    case INTEGER:
      return skipQuotes(readWhole(at + quotes, halfCell, node.bound), quotes);
    case LONG:
      return skipQuotes(readWhole(at + quotes, cell, i64.MAX_VALUE), quotes);
    case FLOAT:
      return skipQuotes(readFloating(at + quotes, halfCell, false, node.fit), quotes);
    case DOUBLE:
      return skipQuotes(readFloating(at + quotes, cell, true, node.fit), quotes);
    case BOOLEAN:
      return readBoolean(at, node.cells, row);
    case TIMESTAMP:
    case LOCAL_TIME:
      return readTimestamp(node, at, cell);
    case DATE:
      return readDate(at, halfCell);
    case DECIMAL:
      return skipQuotes(readDecimal(at + quotes, cell + CELL_BYTES * row, node.bound, node.scale), quotes);
    case MAP:
      return readMap(node, at, row);
    case LIST:
      return readList(node, at, row);
    default:
      return readObject(node, at, row);
  }
}

/** A number may stand in quotes, as every number of a CSV file does. */
function skipQuotes(end: usize, quotes: usize): usize {
  if (quotes === 0 || end === DECLINED) return end;
  return byteAt(end) === QUOTE ? end + 1 : DECLINED;
}

function readText(at: usize, cell: usize): usize {
  if (byteAt(at) !== QUOTE) return DECLINED;
  const end = readString(at + 1);
  store<usize>(cell, at + 1);
  store<usize>(cell, contentEnd - (at + 1), 4);
  return end;
}

/** An inferred column takes only a number, in its canonical text. A whole one is that already, but for `-0`. */
function readJsonText(at: usize, cell: usize, fit: i32): usize {
  const first = at + usize(byteAt(at) === MINUS);
  if (fit === EXACT && first > at && byteAt(first) === ZERO) return DECLINED;
  const end = fit === EXACT ? readWholePart(first) : skipValue(at, 0);
  store<usize>(cell, at);
  store<usize>(cell, end - at, 4);
  return end;
}

function readBinary(at: usize, cell: usize): usize {
  const end = readText(at, cell);
  const bytesEnd = end === DECLINED ? DECLINED : decodeBase64(at + 1, contentEnd);
  store<usize>(cell, bytesEnd - (at + 1), 4);
  return bytesEnd === DECLINED ? DECLINED : end;
}

function readBoolean(at: usize, bits: usize, row: i32): usize {
  const trues = u32(load<u32>(at) === TRUE_WORD);
  const falses = isFalseAt(at);
  setBit(bits, row, trues);
  return (trues | falses) === 0 ? DECLINED : at + 4 + falses;
}

function readList(list: Node, start: usize, row: i32): usize {
  if (byteAt(start) !== OPEN_BRACKET) return DECLINED;
  const elements = list.firstChild!;
  let at = skipSpace(start + 1);
  while (byteAt(at) !== CLOSE_BRACKET) {
    at = hasRoom(elements) ? readValue(elements, at) : DECLINED;
    if (at !== DECLINED) at = skipSeparator(at, CLOSE_BRACKET);
    if (at === DECLINED) return DECLINED;
  }
  endListRow(list, row);
  return at + 1;
}

/** A key that may have come twice declines. */
function readMap(map: Node, start: usize, row: i32): usize {
  if (byteAt(start) !== OPEN_BRACE) return DECLINED;
  const values = map.firstChild!;
  const keys = values.nextSibling!;
  const firstKey = keysEnd;
  let at = skipSpace(start + 1);
  while (byteAt(at) !== CLOSE_BRACE) {
    const name = at + 1;
    at = hasRoom(keys) ? readText(at, keys.cells + CELL_BYTES * keys.length++) : DECLINED;
    if (at === DECLINED) return DECLINED;
    const hash = hashOfName(map, name, contentEnd - name);
    at = addKey(firstKey, hash) && !mayBeRepeated(firstKey, hash) ? skipColon(at) : DECLINED;
    if (at !== DECLINED) at = readValue(values, at);
    if (at !== DECLINED) at = skipSeparator(at, CLOSE_BRACE);
    if (at === DECLINED) return DECLINED;
  }
  dropKeys(firstKey);
  endListRow(map, row);
  return at + 1;
}

/** A key that comes twice, or has an escape, declines. */
export function readObject(object: Node, start: usize, row: i32): usize {
  if (byteAt(start) !== OPEN_BRACE) return DECLINED;
  const firstKey = keysEnd;
  let missing = object.requiredChildren;
  let previous: Node | null = null;
  let expected = object.firstKey;
  let at = skipSpace(start + 1);
  while (byteAt(at) !== CLOSE_BRACE) {
    const keyStart = at;
    let field = expected;
    if (expected && isKeyAt(expected, at)) {
      at = skipSpace(at + expected.spellingSize);
    } else {
      if (byteAt(at) !== QUOTE) return DECLINED;
      let nameEnd = endOfPlainText(at + 1);
      if (byteAt(nameEnd) === QUOTE) field = fieldNamed(object, at + 1, nameEnd - (at + 1));
      else {
        nameEnd = endOfText(nameEnd);
        if (byteAt(nameEnd) !== QUOTE) return DECLINED;
        field = fieldNamedInAnyScript(object, at + 1, nameEnd - (at + 1));
      }
      at = skipColon(nameEnd + 1);
      if (at === DECLINED) return DECLINED;
      if (field) {
        noteSpelling(field, keyStart, at);
        if (previous) previous.nextKey = field;
        else object.firstKey = field;
      }
    }
    if (field) {
      field.key = keyStart;
      if (field.length < row) appendNulls(field, row);
      at = field.length === row ? readValue(field, at) : DECLINED;
      missing -= i32(field.isRequired);
      previous = field;
      expected = field.nextKey;
    } else {
      at = passOver(object, keyStart, at, firstKey);
    }
    if (at === DECLINED) return DECLINED;
    at = load<u16>(at) === COMMA_AND_QUOTE ? at + 1 : skipSeparator(at, CLOSE_BRACE);
    if (at === DECLINED) return DECLINED;
  }
  dropKeys(firstKey);
  return missing === 0 ? at + 1 : DECLINED;
}

/** For a member whose name was just looked up in vain. If it is repeated, what has been rescued may be void. */
function passOver(object: Node, keyStart: usize, valueStart: usize, firstKey: usize): usize {
  const end = skipValue(valueStart, 0);
  if (end === DECLINED || unknownRule === REJECT) return DECLINED;
  if (unknownRule === IGNORE) {
    unknownFields++;
    return end;
  }
  if (!addKey(firstKey, nameHash) || (hasRescued() && mayBeRepeated(firstKey, nameHash))) return DECLINED;
  if (unknownRule === RESCUE_FILLED && skipVacant(valueStart) !== DECLINED) return end;
  return rescue(object, keyStart, end) ? end : DECLINED;
}
