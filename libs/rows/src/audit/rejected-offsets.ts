import { offsetOf, type RecordSlice, readRecords } from '@weir/kafka';
import { EventLog } from '../event-log.ts';
import { RecordChunk } from '../record-chunk.ts';
import type { RowPlan } from '../row-plan.ts';
import { Shaper } from '../shaper.ts';

/** For an audit: tells which of the given offsets of a slice the plan makes dead letters of. */
export function rejectionProbe(
  plan: RowPlan,
): (slice: RecordSlice, offsets: ReadonlySet<bigint>, schemas?: RowPlan['schemas']) => Set<bigint> {
  const shaper = new Shaper(plan);
  return (slice, offsets, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas }, shaper.bindSchema);
    const events = new EventLog();
    const rejected = new Set<bigint>();
    const shapeChunk = (): void => {
      for (const { record } of shaper.shape(chunk, events).bad) rejected.add(chunk.offsetAt(record));
      chunk.clear();
    };
    readRecords(slice, (record) => {
      if (offsets.has(offsetOf(record))) chunk.add(slice, record);
      if (chunk.isFull) shapeChunk();
    });
    if (chunk.length > 0) shapeChunk();
    return rejected;
  };
}
