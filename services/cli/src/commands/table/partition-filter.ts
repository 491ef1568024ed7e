import { columnFromValues, parsePartitionValue } from '@weir/columns';
import { compilePredicate } from '@weir/expressions';
import { WeirError } from '@weir/runtime';
import { type PartitionValues, partitionFieldsOf, type Snapshot } from '@weir/table';

/** A `--where` condition over partition columns, as a test of a partition's values. */
export function partitionFilter(
  where: string,
  snapshot: Snapshot,
  timeZone: string,
): (values: PartitionValues) => boolean {
  const fields = partitionFieldsOf(snapshot);
  const names = fields.map(({ name }) => name);
  const predicate = compilePredicate(where, snapshot.fields, { timeZone });
  const other = predicate.columns.find((name) => !names.includes(name));
  if (other !== undefined) {
    throw new WeirError(
      'usage',
      'not_a_partition_column',
      `--where chooses whole partitions, and ${other} is not a partition column`,
      {
        hint:
          names.length > 0
            ? `The partition columns: ${names.join(', ')}.`
            : 'This table has no partitions: leave --where out.',
      },
    );
  }
  return (values) => {
    const columns = fields.map(({ name, type }) =>
      columnFromValues(type, [parsePartitionValue(type, values[name])]),
    );
    return predicate.test({ fields, columns, length: 1 })[0] === 1;
  };
}
