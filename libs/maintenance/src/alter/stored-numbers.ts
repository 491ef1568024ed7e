import {
  type Column,
  type FieldPath,
  fieldsAlong,
  innermostType,
  isNullAt,
  isNumeric,
  isSameName,
  joinRanges,
  NO_NUMBERS,
  type NumberRange,
  rangeOfNumber,
  valueAt,
} from '@weir/columns';
import { type DataFile, type MaintenanceOptions, readInput, type Snapshot, type Table } from '@weir/table';
import { LiveFiles } from '../optimize/plan.ts';
import { cannotAlter, innerFields } from './alteration.ts';
import { numberText } from './convert.ts';

/** The range of the live values of a numeric field. It reads only the column that the field is in. */
export async function storedNumbers(
  table: Table,
  snapshot: Snapshot,
  path: FieldPath,
  options: MaintenanceOptions,
): Promise<NumberRange> {
  const along = fieldsAlong(snapshot.fields, path);
  if (!along || !isNumeric(innermostType(along.at(-1)!.type)))
    throw cannotAlter(path, 'it is no numeric column');
  const { partitions, rowCounts } = await LiveFiles.take(snapshot);
  const files: DataFile[] = [...partitions.values()].flatMap((partition) => partition.files);
  const input = {
    store: table.store,
    snapshot,
    files,
    rowCounts,
    retry: table.retry,
    signal: options.signal,
  };
  let range = NO_NUMBERS;
  for await (const { columns } of readInput(input, [along[0]!.name])) {
    const leaf = leafOf(columns[0]!, path.slice(1));
    for (let row = 0; row < leaf.length; row++) {
      if (!isNullAt(leaf, row))
        range = joinRanges(range, rangeOfNumber(numberText(leaf.type, valueAt(leaf, row))));
    }
    await options.clock.sleep(0);
  }
  const { kind } = innermostType(along.at(-1)!.type);
  return kind === 'float' || kind === 'double' ? { ...range, fitsDouble: true } : range;
}

function leafOf(column: Column, path: FieldPath): Column {
  if (column.layout === 'list') return leafOf(column.elements, path);
  if (column.layout === 'map') return leafOf(column.values, path);
  if (column.layout !== 'struct') return column;
  const index = innerFields(column.type).findIndex(({ name }) => isSameName(name, path[0]));
  return leafOf(column.children[index]!, path.slice(1));
}
