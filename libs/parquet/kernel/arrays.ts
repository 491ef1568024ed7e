import { INDEX_BYTES, NUMBER_BYTES } from '../src/write/kernel/contract';

export function indexAt(indexes: usize, i: u32): u32 {
  return load<u32>(indexes + INDEX_BYTES * i);
}

export function setIndex(indexes: usize, i: u32, index: u32): void {
  store<u32>(indexes + INDEX_BYTES * i, index);
}

export function numberAt(numbers: usize, i: u32): u32 {
  return load<u16>(numbers + NUMBER_BYTES * i);
}

export function setNumber(numbers: usize, i: u32, number: u32): void {
  store<u16>(numbers + NUMBER_BYTES * i, number);
}

export function bitAt(bits: usize, i: u32): u32 {
  return (<u32>load<u8>(bits + (i >> 3)) >> (i & 7)) & 1;
}
