import { type Column, type Value, valueAt } from '@weir/columns';
import { ABSENT, offsetOf, type RecordSlice, readRecords } from '@weir/kafka';
import type { MergeRules } from '@weir/writes';
import type { RowPlan } from './rows/index.ts';
import { mergeRulesOf } from './rows/keys.ts';
import { RecordChunk } from './rows/record-chunk.ts';
import { Shaper } from './rows/shaper.ts';

interface Change {
  readonly offset: bigint;
  /** A value of `CHANGE`. */
  readonly kind: number;
  readonly key: Value[];
  readonly rank: Value[];
}

export interface ChangeProbe {
  readonly rules: MergeRules;
  run(slice: RecordSlice, offsets: ReadonlySet<bigint>, schemas?: RowPlan['schemas']): Change[];
}

/** For an audit: tells what the given offsets of a slice do to which keys, in order. Undefined without a key. */
export function changeProbe(plan: RowPlan): ChangeProbe | undefined {
  const rules = mergeRulesOf(plan);
  if (!rules) return undefined;
  const shaper = new Shaper(plan);
  const run: ChangeProbe['run'] = (slice, offsets, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas });
    const changes: Change[] = [];
    const shapeChunk = (): void => {
      for (const { records, kinds, keys, ranks } of shaper.shape(chunk).changes) {
        for (const [row, record] of records.entries()) {
          const [key, rank] = [copiedRow(keys, row), copiedRow(ranks, row)];
          changes.push({ offset: chunk.offsetAt(record), kind: kinds[row]!, key, rank });
        }
      }
      chunk.clear();
    };
    readRecords(slice, (record) => {
      const isShaped = record.valueStart !== ABSENT || shaper.takesTombstones;
      if (isShaped && offsets.has(offsetOf(record))) chunk.add(slice, record);
      if (chunk.isFull) shapeChunk();
    });
    if (chunk.length > 0) shapeChunk();
    return changes.sort((a, b) => (a.offset < b.offset ? -1 : 1));
  };
  return { rules, run };
}

/** The next chunk reuses the columns' memory. */
function copiedRow(columns: readonly Column[], row: number): Value[] {
  return columns.map((column) => {
    const value = valueAt(column, row);
    return value instanceof Uint8Array ? Uint8Array.from(value) : value;
  });
}
