import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { compressFrameSync } from 'lz4-napi';
import { compressSync } from 'snappy';
import { beforeAll, describe, expect, it } from 'vitest';
import { CODEC_NAMES, loadCodecs, MAX_PIECE_BYTES } from '../src/records/codecs.ts';
import { readRecords } from '../src/records/read-records.ts';
import { lastOffsetThatFits, subSlice } from '../src/records/slice.ts';
import { batchAt, bodyOf, offsetsIn, sliceOf, withBody } from './batches.ts';
import { writeBatch } from './memory/write-batch.ts';

const thrown = (details) => expect.objectContaining(details);
const CORRUPT = thrown({ kind: 'transient', code: 'kafka_corrupt_batch' });
const UNREADABLE = thrown({ kind: 'stop', code: 'kafka_unreadable_batch' });

beforeAll(loadCodecs);

describe('a fetch', () => {
  it('fails its checksum whichever covered byte is damaged', () => {
    const batch = batchAt(0, 3);
    for (let at = 17; at < batch.length; at++) {
      const damaged = Buffer.from(batch);
      damaged[at] ^= 0x10;
      expect(() => sliceOf([damaged])).toThrow(CORRUPT);
    }
  });

  it('is refused when a base offset, which has no checksum, cannot be right', () => {
    expect(() => sliceOf([batchAt(0, 3), batchAt(2, 3)])).toThrow(CORRUPT);
    expect(() => sliceOf([batchAt(4096, 3)], { lastStableOffset: 3 })).toThrow(CORRUPT);
  });

  it('leaves for later the batches that arrived after the broker noted its last stable offset', () => {
    expect(sliceOf([batchAt(0, 3), batchAt(3, 3)], { lastStableOffset: 3 }).lastOffset).toBe(2n);
    expect(sliceOf([batchAt(3, 3)], { offset: 3, lastStableOffset: 3 })).toBeUndefined();
  });

  it('ends before a batch that is cut off, wherever the cut falls', () => {
    const second = batchAt(3, 3);
    for (let length = 0; length < second.length; length++) {
      const slice = sliceOf([batchAt(0, 3), second.subarray(0, length)]);
      expect([slice.lastOffset, offsetsIn(slice)]).toEqual([2n, [0, 1, 2]]);
      expect(sliceOf([second.subarray(0, length)], { offset: 3 })).toBeUndefined();
    }
  });

  it('advances past batches that compaction has emptied, and no further', () => {
    const slice = sliceOf([batchAt(10, 5, () => false)], { offset: 4 });
    expect(slice).toMatchObject({ firstOffset: 4n, lastOffset: 14n, recordCount: 0 });
  });

  it('stops at the format from before Kafka 0.11', () => {
    const batch = batchAt(0, 1).fill(1, 16, 17);
    expect(() => sliceOf([batch])).toThrow(thrown({ kind: 'stop', code: 'kafka_old_format' }));
  });
});

describe('a batch with a true checksum', () => {
  const batch = batchAt(0, 3);
  const read = (body, codec = 'none') =>
    offsetsIn(sliceOf([withBody(batch, body, CODEC_NAMES.indexOf(codec))]));

  /** Blocks are [type, size, bytes]: type 0 is stored as it is, and type 1 repeats one byte. */
  const zstdFrame = (blocks) =>
    Buffer.concat([
      Buffer.from('28b52ffd0058', 'hex'),
      ...blocks.flatMap(([type, size, bytes], index) => {
        const header = Buffer.alloc(3);
        header.writeUIntLE((size << 3) | (type << 1) | Number(index === blocks.length - 1), 0, 3);
        return [header, bytes];
      }),
    ]);
  const COMPRESSORS = Object.entries({
    none: (body) => body,
    gzip: gzipSync,
    snappy: compressSync,
    lz4: compressFrameSync,
    zstd: (body) => zstdFrame([[0, body.length, body]]),
  });

  it.each(COMPRESSORS)('under %s is read from the middle of shared memory', (codec, compress) => {
    const slice = sliceOf([withBody(batch, compress(bodyOf(batch)), CODEC_NAMES.indexOf(codec))]);
    const batches = new Uint8Array(new SharedArrayBuffer(1024), 13, slice.batches.length);
    batches.set(slice.batches);
    expect(offsetsIn({ ...slice, batches })).toEqual([0, 1, 2]);
  });

  it.each(COMPRESSORS)(
    'under %s gives all of its records or stops, wherever it is cut',
    (codec, compress) => {
      const body = compress(bodyOf(batch));
      expect(read(body, codec)).toEqual([0, 1, 2]);
      for (let length = 0; length < body.length; length++) {
        let offsets = [0, 1, 2];
        try {
          offsets = read(body.subarray(0, length), codec);
        } catch (error) {
          expect(error).toEqual(UNREADABLE);
        }
        expect(offsets).toEqual([0, 1, 2]);
      }
    },
  );

  it('stops if it holds more records than it counts, and names the offsets to skip', () => {
    const hint = expect.stringContaining('--to 0=3');
    expect(() => read(bodyOf(batchAt(0, 4)))).toThrow(thrown({ code: 'kafka_unreadable_batch', hint }));
  });

  it('stops at a codec that Kafka does not have', () => {
    expect(() => offsetsIn(sliceOf([withBody(batch, bodyOf(batch), 7)]))).toThrow(UNREADABLE);
  });

  it('is read a part at a time if it is large, wherever its blocks and records end', () => {
    const sizes = Array.from({ length: 3000 }, (_, i) => (i === 1500 ? 3 << 20 : (i * 7919) % 6000));
    const records = sizes.map((size) => ({ value: 'x'.repeat(size) }));
    const large = Buffer.from(writeBatch({ baseOffset: 0n, timestampMs: 0, records }));
    const parts = [];
    for (let rest = bodyOf(large); rest.length > 0; rest = rest.subarray(100_003))
      parts.push([0, Math.min(rest.length, 100_003), rest.subarray(0, 100_003)]);
    const found = [];
    let mostHeld = 0;
    readRecords(sliceOf([withBody(large, zstdFrame(parts), CODEC_NAMES.indexOf('zstd'))]), (record) => {
      found.push(record.valueEnd - record.valueStart);
      mostHeld = Math.max(mostHeld, record.bytes.buffer.byteLength);
    });
    expect(found).toEqual(sizes);
    expect(mostHeld).toBeLessThan(4 << 20);
  });

  it('is read whole if its gzip has several members', () => {
    const many = batchAt(0, 500);
    const body = Buffer.concat([gzipSync(bodyOf(many)), gzipSync('')]);
    expect(offsetsIn(sliceOf([withBody(many, body, 1)]))).toHaveLength(500);
  });

  const BLOCK = Buffer.alloc(2 ** 16);
  const blocks = (block) => Array(MAX_PIECE_BYTES / BLOCK.length + 1).fill(block);
  const lz4Bomb = () => {
    const frame = compressFrameSync(BLOCK);
    return Buffer.concat([frame.subarray(0, 7), ...blocks(frame.subarray(7, -4)), frame.subarray(-4)]);
  };
  it.each([
    ['gzip', () => Buffer.concat([gzipSync(BLOCK).subarray(0, -4), Buffer.from('00000020', 'hex')])],
    ['snappy', () => Buffer.from('ffffffff0f00', 'hex')],
    ['lz4', lz4Bomb],
    // One record, of 512 MiB.
    [
      'zstd',
      () => zstdFrame([[0, 5, Buffer.from('8080808004', 'hex')], ...blocks([1, BLOCK.length, Buffer.of(0)])]),
    ],
  ])('under %s is refused if it expands beyond the limit', (codec, bomb) => {
    const message = expect.stringMatching(/limit of 256 MiB/);
    expect(() => read(bomb(), codec)).toThrow(thrown({ code: 'kafka_unreadable_batch', message }));
  });
});

describe('a slice', () => {
  it('splits where it fits, with each record on exactly one side', () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 8 }), { minLength: 1, maxLength: 6 });
    const room = fc.record({
      records: fc.integer({ min: 1, max: 30 }),
      bytes: fc.integer({ min: 1, max: 600 }),
    });
    const property = fc.property(
      sizes,
      fc.array(fc.nat(48)),
      fc.nat(),
      room,
      (counts, holes, start, fits) => {
        let end = 0;
        const batches = counts.map((count) => {
          end += count;
          return batchAt(end - count, count, (offset) => !holes.includes(offset));
        });
        const slice = sliceOf(batches, { offset: start % end });
        const cut = lastOffsetThatFits(slice, fits);
        expect(cut >= slice.firstOffset && cut <= slice.lastOffset).toBe(true);
        const head = offsetsIn(subSlice(slice, slice.firstOffset, cut));
        const tail = offsetsIn(subSlice(slice, cut + 1n, slice.lastOffset));
        expect(head.length).toBeLessThanOrEqual(fits.records);
        const all = [...Array(end).keys()].filter(
          (offset) => offset >= start % end && !holes.includes(offset),
        );
        expect([...head, ...tail]).toEqual(all);
      },
    );
    fc.assert(property, { seed: 7, numRuns: 300 });
  });
});
