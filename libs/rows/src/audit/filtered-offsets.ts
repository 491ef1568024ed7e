import { offsetOf, type RecordSlice, readRecords } from '@weir/kafka';
import { runProgram } from '../program.ts';
import { RecordChunk } from '../record-chunk.ts';
import type { RowPlan } from '../row-plan.ts';
import { compileFilter } from '../row-program.ts';

/** For an audit: tells which of the given offsets of a slice the plan's filter skips. */
export function filterProbe(
  plan: RowPlan,
): (slice: RecordSlice, offsets: ReadonlySet<bigint>, schemas?: RowPlan['schemas']) => Set<bigint> {
  const filter = compileFilter(plan);
  return (slice, offsets, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas });
    const skipped = new Set<bigint>();
    if (filter === undefined) return skipped;
    const runChunk = (): void => {
      const records = Int32Array.from({ length: chunk.length }, (_, record) => record);
      for (const record of runProgram(filter, chunk, records).filtered) skipped.add(chunk.offsetAt(record));
      chunk.clear();
    };
    readRecords(slice, (record) => {
      if (offsets.has(offsetOf(record))) chunk.add(slice, record);
      if (chunk.isFull) runChunk();
    });
    runChunk();
    return skipped;
  };
}
