import fc from 'fast-check';
import { expect, it } from 'vitest';
import { batchAt, offsetsIn, sliceOf } from '../../../libs/kafka/test/batches.ts';
import { FetchBuffer } from '../src/fetch-buffer.ts';

const BATCH = 5;
const isKept = (offset) => offset % 7 !== 3 && (offset < 20 || offset >= 30);
const partitions = fc.nat(1);
const steps = fc.array(
  fc.oneof(
    { weight: 4, arbitrary: fc.record({ fetch: partitions, batches: fc.integer({ min: 1, max: 3 }) }) },
    fc.record({ fetch: partitions, batches: fc.constant(1), staleOffset: fc.nat(40) }),
    fc.record({ seek: partitions, offset: fc.nat(40) }),
    { weight: 2, arbitrary: fc.constant({ cut: true }) },
  ),
  { maxLength: 30, size: 'max' },
);
const limits = fc.record({
  maxRecords: fc.option(fc.integer({ min: 1, max: 12 }), { nil: undefined }),
  maxSizeBytes: fc.integer({ min: 1, max: 2000 }),
});

it('cuts run on from each seek with no gap or overlap, and hold every record in their range', () => {
  const property = fc.property(limits, steps, (flush, actions) => {
    const buffer = new FetchBuffer({ intervalMs: 1000, ...flush });
    const at = (partition) => ({ topic: 't', partition });
    const due = [0, 0];
    for (const partition of [0, 1]) buffer.seek(at(partition), 0n);
    const cut = () => {
      const slices = buffer.cut();
      expect(slices.flatMap(offsetsIn).length).toBeLessThanOrEqual(flush.maxRecords ?? Infinity);
      for (const slice of slices) {
        const [first, last] = [Number(slice.firstOffset), Number(slice.lastOffset)];
        expect([first, last >= first]).toEqual([due[slice.partition], true]);
        expect(offsetsIn(slice)).toEqual([...Array(last + 1).keys()].slice(first).filter(isKept));
        due[slice.partition] = last + 1;
      }
      return slices.length;
    };
    for (const action of actions) {
      if ('cut' in action) cut();
      else if ('seek' in action) {
        buffer.seek(at(action.seek), BigInt(action.offset));
        due[action.seek] = action.offset;
      } else {
        const offset = action.staleOffset ?? Number(buffer.positionOf(at(action.fetch)).nextOffset);
        const base = offset - (offset % BATCH);
        const batches = Array.from({ length: action.batches }, (_, n) =>
          batchAt(base + n * BATCH, BATCH, isKept),
        );
        buffer.accept(sliceOf(batches, { offset, partition: action.fetch }), 0);
      }
    }
    while (buffer.waitingSinceMs !== undefined) expect(cut()).toBeGreaterThan(0);
    expect([0, 1].map((partition) => Number(buffer.positionOf(at(partition)).nextOffset))).toEqual(due);
  });
  fc.assert(property, { seed: 11, numRuns: 200 });
});
