/** Finds an object's field by its name, in any letter case. Names are kept in lower case, padded with zeros. */
import { MAX_NAME_BYTES, MAX_NODES } from '../src/json/kernel/contract';
import { BLOCK, byteAt, NAME, region } from './memory';
import { Node } from './nodes';

/** Puts a key at `NAME` in lower case, and returns its size there: 0 if it is too long. The caller supplies it. */
declare function foldName(start: usize, end: usize): usize;

/** At most a quarter of the slots are taken. */
const SLOTS = 4 * MAX_NODES;
const TABLE = region(4 * SLOTS);
const NAMES = region(2 * MAX_NODES * MAX_NAME_BYTES);
const MULTIPLIER: u64 = 0x9e3779b97f4a7c15;

let nextName: usize = NAMES;
/** After `fieldNamed`: equal for equal names in one object. */
export let nameHash: u32 = 0;

export function clearNames(): void {
  memory.fill(TABLE, 0, 4 * SLOTS);
  nextName = NAMES;
}

/** The block at `at` in lower case, with zeros after its first `size` bytes. */
function foldedBlock(at: usize, size: usize): v128 {
  const block = v128.load(at);
  const isUpper = i8x16.lt_u(i8x16.sub(block, i8x16.splat(0x41)), i8x16.splat(26));
  const lanes = i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const isKept = i8x16.lt_s(lanes, i8x16.splat(<i8>min<usize>(size, BLOCK)));
  return v128.and(v128.or(block, v128.and(isUpper, i8x16.splat(0x20))), isKept);
}

function mix(hash: u64, block: v128): u64 {
  return (
    (rotl<u64>((hash ^ i64x2.extract_lane(block, 0)) * MULTIPLIER, 32) ^ i64x2.extract_lane(block, 1)) *
    MULTIPLIER
  );
}

export function hashOfName(parent: Node, name: usize, size: usize): u32 {
  return hashOf(parent, foldedBlock(name, size), name, size);
}

function hashOf(parent: Node, head: v128, name: usize, size: usize): u32 {
  let hash = mix(changetype<usize>(parent), head);
  for (let done: usize = BLOCK; done < size; done += BLOCK)
    hash = mix(hash, foldedBlock(name + done, size - done));
  return <u32>(hash >> 32);
}

function firstSlot(hash: u32): u32 {
  return (hash >> 16) & (SLOTS - 1);
}

export function addName(node: Node, name: usize, size: usize): void {
  node.name = nextName;
  node.nameSize = size;
  for (let done: usize = 0; done < size; done += BLOCK, nextName += BLOCK) {
    v128.store(nextName, foldedBlock(name + done, size - done));
  }
  let slot = firstSlot(hashOfName(node.parent!, name, size));
  while (load<usize>(TABLE + 4 * slot) !== 0) slot = (slot + 1) & (SLOTS - 1);
  store<usize>(TABLE + 4 * slot, changetype<usize>(node));
}

export function addExactName(node: Node, name: usize, size: usize): void {
  node.exactName = nextName;
  node.exactNameSize = size;
  memory.copy(nextName, name, size);
  nextName += size;
}

/** Whether the text begins with the field's name in its own letter case. */
export function isSpelledAsNamed(field: Node, text: usize): bool {
  for (let done: usize = 0; done < field.exactNameSize; done++) {
    if (byteAt(text + done) !== byteAt(field.exactName + done)) return false;
  }
  return true;
}

/** Only the caller knows the letter cases beyond ASCII. */
export function fieldNamedInAnyScript(parent: Node, name: usize, size: usize): Node | null {
  const field = fieldNamed(parent, name, size);
  if (field) return field;
  const foldedSize = foldName(name, name + size);
  return foldedSize > 0 ? fieldNamed(parent, NAME, foldedSize) : null;
}

export function fieldNamed(parent: Node, name: usize, size: usize): Node | null {
  const head = foldedBlock(name, size);
  nameHash = hashOf(parent, head, name, size);
  let slot = firstSlot(nameHash);
  let node = load<Node | null>(TABLE + 4 * slot);
  while (node) {
    const headsMatch = i8x16.all_true(i8x16.eq(head, v128.load(node.name)));
    if (headsMatch && node.parent === parent && node.nameSize === size) {
      if (size <= BLOCK || restsMatch(node.name, name, size)) return node;
    }
    slot = (slot + 1) & (SLOTS - 1);
    node = load<Node | null>(TABLE + 4 * slot);
  }
  return null;
}

function restsMatch(known: usize, name: usize, size: usize): bool {
  for (let done: usize = BLOCK; done < size; done += BLOCK) {
    if (!i8x16.all_true(i8x16.eq(foldedBlock(name + done, size - done), v128.load(known + done))))
      return false;
  }
  return true;
}
