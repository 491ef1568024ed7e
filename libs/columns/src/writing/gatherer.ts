import { createBuilder } from '../builders.ts';
import type { Column } from '../column.ts';
import type { ColumnBuilder } from '../column-builder.ts';
import type { Field } from '../column-type.ts';
import { takeRows } from '../take.ts';

/** Shorter runs are cheaper to copy row by row. */
const LONG_RUN_ROWS = 8;

/** Picks out one table partition's rows, which mostly lie in runs. */
export class Gatherer {
  private readonly builders: readonly ColumnBuilder[];

  constructor(fields: readonly Field[]) {
    this.builders = fields.map((field) => createBuilder(field.type));
  }

  /** The indexes ascend. The result is valid until the next call. */
  gather(columns: readonly Column[], indexes: Int32Array): readonly Column[] {
    if (indexes.length === columns[0]?.length) return columns;
    const runs = runsOf(indexes);
    if ((runs.length / 2) * LONG_RUN_ROWS > indexes.length)
      return columns.map((each) => takeRows(each, indexes));
    return this.builders.map((builder, i) => {
      for (let run = 0; run < runs.length; run += 2)
        builder.appendRange(columns[i]!, runs[run]!, runs[run + 1]!);
      return builder.finish();
    });
  }
}

/** The start and the end of each run of neighbouring indexes. */
function runsOf(indexes: Int32Array): number[] {
  const runs: number[] = [];
  for (let i = 0; i < indexes.length; ) {
    runs.push(indexes[i++]!);
    while (i < indexes.length && indexes[i] === indexes[i - 1]! + 1) i++;
    runs.push(indexes[i - 1]! + 1);
  }
  return runs;
}
