import { PLUS, ZERO } from '../src/json/characters';
import { byteAt, DECLINED } from './memory';

const EQUALS = 0x3d;
const SLASH = 0x2f;

/** Decodes where it stands, and returns the end of the bytes. It takes only text that they would give again. */
export function decodeBase64(start: usize, end: usize): usize {
  if ((end - start) % 4 !== 0) return DECLINED;
  let last = end;
  while (last > start && last + 2 > end && byteAt(last - 1) === EQUALS) last--;
  let target = start;
  let bits = 0;
  let bitCount = 0;
  for (let at = start; at < last; at++) {
    const sextet = sextetOf(byteAt(at));
    if (sextet < 0) return DECLINED;
    bits = (bits << 6) | sextet;
    bitCount += 6;
    if (bitCount < 8) continue;
    bitCount -= 8;
    store<u8>(target++, bits >> bitCount);
  }
  return (bits & ((1 << bitCount) - 1)) === 0 ? target : DECLINED;
}

function sextetOf(byte: u32): i32 {
  if (byte - 0x41 < 26) return byte - 0x41;
  if (byte - 0x61 < 26) return byte - 0x61 + 26;
  if (byte - ZERO < 10) return byte - ZERO + 52;
  return byte === PLUS ? 62 : byte === SLASH ? 63 : -1;
}
