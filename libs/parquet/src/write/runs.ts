/** Parquet's encoding of levels and dictionary indexes: runs of one number, and stretches packed into few bits. */
import type { ByteSink } from '../byte-sink.ts';

/** Numbers are packed in groups of eight. */
const GROUP = 8;
/** So that the header of a packed stretch is one byte. */
const MAX_PACKED = 63 * GROUP;

/** At most 16. Never 0, which not every reader takes. */
export function bitWidthOf(greatest: number): number {
  return Math.max(1, 32 - Math.clz32(greatest));
}

export function writeRuns(sink: ByteSink, numbers: Int32Array, bitWidth: number): void {
  const { length } = numbers;
  let packedFrom = 0;
  for (let at = 0; at + GROUP <= length; ) {
    const first = numbers[at]!;
    let differences = 0;
    for (let i = 1; i < GROUP; i++) differences |= numbers[at + i]! ^ first;
    if (differences !== 0) {
      at += GROUP;
      continue;
    }
    let end = at + GROUP;
    while (end < length && numbers[end] === first) end++;
    writePacked(sink, numbers, packedFrom, at, bitWidth);
    writeRun(sink, first, end - at, bitWidth);
    packedFrom = at = end;
  }
  writePacked(sink, numbers, packedFrom, length, bitWidth);
}

export function writeRun(sink: ByteSink, number: number, count: number, bitWidth: number): void {
  sink.writeVarint(2 * count);
  sink.writeByte(number);
  if (bitWidth > 8) sink.writeByte(number >>> 8);
}

/** A last group that is not full is filled with zeros, so only the end of all numbers may have one. */
function writePacked(
  sink: ByteSink,
  numbers: Int32Array,
  start: number,
  end: number,
  bitWidth: number,
): void {
  for (let from = start; from < end; from += MAX_PACKED) {
    const to = Math.min(end, from + MAX_PACKED);
    const groups = (to - from + GROUP - 1) >>> 3;
    const packedBytes = groups * bitWidth;
    sink.reserve(1 + packedBytes + 4);
    const { bytes, view } = sink;
    bytes[sink.length] = (groups << 1) | 1;
    let at = sink.length + 1;
    sink.length = at + packedBytes;
    let bits = 0;
    let bitCount = 0;
    for (let i = from; i < to; i++) {
      bits |= numbers[i]! << bitCount;
      bitCount += bitWidth;
      view.setInt32(at, bits, true);
      at += bitCount >>> 3;
      bits >>= bitCount & ~7;
      bitCount &= 7;
    }
    for (; at < sink.length; at++, bits = 0) bytes[at] = bits;
  }
}
