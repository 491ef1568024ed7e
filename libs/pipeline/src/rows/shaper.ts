import { type Column, type Rows, takeRows } from '@weir/columns';
import type { BadRecord } from './dead-letters.ts';
import { type Program, runProgram } from './program.ts';
import { compileFilter, compileRows, type RowProgram } from './program-builder.ts';
import type { RecordChunk } from './record-chunk.ts';
import type { RowRules } from './row-plan.ts';

/** Each record of the chunk is a row, or bad, or counted as filtered. Valid until the next chunk. */
export interface ShapedChunk {
  readonly rows: Rows;
  /** Each row's fields that have no column. */
  readonly rescued: Column | undefined;
  /** In the order of the records. */
  readonly bad: readonly BadRecord[];
  readonly filtered: number;
  readonly filteredRecords: readonly number[];
  readonly rowsWithIgnoredFields: number;
}

/** Turns chunks of records into a table's rows. Making one checks every expression of the rules. */
export class Shaper {
  private readonly program: RowProgram;
  private readonly filterOnly: Program | undefined;

  constructor(private readonly rules: RowRules) {
    this.program = compileRows(rules);
    this.filterOnly = compileFilter(rules);
  }

  shape(chunk: RecordChunk): ShapedChunk {
    const { outputSlots, rescuedSlot } = this.program;
    const records = new Int32Array(chunk.length);
    for (let record = 0; record < records.length; record++) records[record] = record;
    const { columns, keptRows, keptCount, ...result } = runProgram(this.program, chunk, records);
    const kept = (slot: number): Column => (keptRows ? takeRows(columns[slot]!, keptRows) : columns[slot]!);
    const rescued = rescuedSlot === undefined ? undefined : kept(rescuedSlot);
    const dropsRescued = rescued !== undefined && !outputSlots.includes(rescuedSlot!);
    const unwanted = this.unwanted(chunk, result.bad);
    const bad = result.bad.filter(({ record }) => !unwanted.has(record)).sort((a, b) => a.record - b.record);
    const filteredRecords = [...result.filtered, ...unwanted];
    return {
      rows: { fields: this.rules.fields, columns: outputSlots.map(kept), length: keptCount },
      rescued,
      bad,
      filtered: filteredRecords.length,
      filteredRecords,
      rowsWithIgnoredFields: dropsRescued ? keptCount - rescued.nullCount : result.rowsWithIgnoredFields,
    };
  }

  /** A record that the filter turns away need not fit the table. Only bad records pay for this second look. */
  private unwanted(chunk: RecordChunk, bad: readonly BadRecord[]): Set<number> {
    if (!this.filterOnly || bad.length === 0) return new Set();
    const records = Int32Array.from(bad, ({ record }) => record);
    return new Set(runProgram(this.filterOnly, chunk, records).filtered);
  }
}
