/** Gives chunks of a table's rows the columns that a plan leaves it with. */
import {
  type Column,
  formatFieldPath,
  formatValue,
  isNullAt,
  partitionValueText,
  type Rows,
  takeRows,
  valueAt,
} from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { type DataFile, type FileReader, keyOfPath, type Reshape, readFileRows } from '@weir/table';
import { droppedFields } from './alteration.ts';
import { convertFields, Misfit } from './convert.ts';
import type { Plan } from './plan.ts';
import { RescuedMover, type RescuedTally } from './rescued.ts';

/** Each partition is at least a file, and all of them are named in one commit. */
const MAX_PARTITIONS = 50_000;
const POSITION = ['_kafka_topic', '_kafka_partition', '_kafka_offset'];

export class Reshaper {
  private readonly mover: RescuedMover;
  private readonly partitions: Set<string> = new Set();

  constructor(readonly plan: Plan) {
    this.mover = new RescuedMover(plan.after.fields, plan.filled, droppedFields(plan.after));
  }

  /** What it does to rescued values is added to `tally`. */
  counting(tally: RescuedTally): Reshape {
    const { after, repartitions } = this.plan;
    return { table: after, repartitions, apply: (rows) => this.apply(rows, tally) };
  }

  /** The rows may have only some of the table's columns. New columns are added to those. */
  private apply(rows: Rows, tally: RescuedTally): Rows {
    const { plan } = this;
    const hidden = plan.before.rowIdFields.map((field) => ({ ...field, was: field.name }));
    const fields = [...plan.fields, ...hidden].filter(
      ({ was }) => was === undefined || rows.fields.some(({ name }) => name === was),
    );
    const reshaped = this.mover.move(
      { fields, columns: convertFields(this.cleared(rows), fields), length: rows.length },
      tally,
    );
    if (plan.repartitions) this.checkPartitions(reshaped);
    return reshaped;
  }

  private cleared(rows: Rows): Rows {
    const { clears, fields } = this.plan;
    const positions = rows.columns[rows.fields.findIndex(({ name }) => name === '_position')];
    if (!clears?.paths.length || !positions) return rows;
    const kept = Int32Array.from({ length: rows.length }, (_, row) =>
      clears.isCleared(valueAt(positions, row) as string | null) ? -1 : row,
    );
    const columns = rows.columns.map((column, index) => {
      const { name } = rows.fields[index]!;
      if (!clears.paths.some(([top]) => top === name)) return column;
      if (fields.some(({ was }) => was === name)) return takeRows(column, kept);
      const newer = kept.find((row) => row >= 0 && !isNullAt(column, row));
      if (newer !== undefined) throw new Misfit(newer, 'is newer than the drop of its column', [name]);
      return column;
    });
    return { ...rows, columns };
  }

  private checkPartitions({ fields, columns, length }: Rows): void {
    const { partitionColumns, derivedPartitions } = this.plan.after;
    const indexes = [...fields.keys()].filter((index) => partitionColumns.includes(fields[index]!.name));
    for (let row = 0; row < length; row++) {
      const texts = indexes.map((index) => {
        const value = valueAt(columns[index]!, row);
        if (value === '' && !derivedPartitions)
          throw new Misfit(row, 'is an empty string, which a partition turns into null', [
            fields[index]!.name,
          ]);
        return partitionValueText(fields[index]!.type, value);
      });
      if (this.partitions.add(JSON.stringify(texts)).size <= MAX_PARTITIONS) continue;
      const message = `Partitioning by ${partitionColumns.join(', ')} would make more than ${MAX_PARTITIONS} partitions`;
      throw new WeirError('usage', 'too_many_partitions', message, {
        hint: 'Choose columns with fewer values, such as a date.',
      });
    }
  }

  /** A chunk can span files, so the files of one that had a misfit are read again, one by one, to name its row. */
  async explain(misfit: Misfit, reader: FileReader, files: readonly DataFile[]): Promise<Error> {
    for (const file of files) {
      let rowsBefore = 0;
      for await (const rows of readFileRows(reader, this.plan.before, file)) {
        try {
          this.apply(rows, this.mover.newTally());
        } catch (error) {
          if (!(error instanceof Misfit)) throw error;
          const place =
            recordOf(rows, error.row) ??
            `row ${rowsBefore + error.row + 1} of ${keyOfPath(reader, file.path)}`;
          const message = `The value of ${formatFieldPath(error.path)} in ${place} ${error.reason}`;
          return new WeirError('failed', 'value_would_change', message, {
            hint: 'The table is unchanged. A string column holds any value; or delete such rows first.',
          });
        }
        rowsBefore += rows.length;
      }
    }
    return misfit;
  }

  newTally(): RescuedTally {
    return this.mover.newTally();
  }
}

function recordOf({ fields, columns }: Rows, row: number): string | undefined {
  const [topic, partition, offset] = POSITION.map((name) => {
    const column: Column | undefined = columns[fields.findIndex((field) => field.name === name)];
    return column && !isNullAt(column, row) ? formatValue(column.type, valueAt(column, row)) : undefined;
  });
  return offset && `the row from topic ${topic}, partition ${partition}, offset ${offset}`;
}
