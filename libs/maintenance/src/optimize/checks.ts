import { formatColumnType } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { fieldNamed, partitionFieldsOf, type Snapshot } from '@weir/table';

/** Statistics hold no bounds for these, so clustering by them would let no query skip a file. */
const UNBOUNDED_KINDS = new Set(['struct', 'array', 'map', 'binary', 'boolean']);

/** The columns as the table spells them. */
export function resolveZOrder(snapshot: Snapshot, names: readonly string[]): string[] {
  const fields = new Set(names.map((name) => fieldNamed(snapshot.fields, name)));
  return [...fields].map((field) => {
    const refuse = (reason: string): WeirError =>
      new WeirError('usage', 'bad_z_order', `Cannot Z-order by ${field.name}: ${reason}`, {
        hint: 'Choose number, string, date or timestamp columns that queries filter on.',
      });
    if (partitionFieldsOf(snapshot).includes(field)) throw refuse('it is a partition column');
    if (UNBOUNDED_KINDS.has(field.type.kind)) throw refuse(`its type is ${formatColumnType(field.type)}`);
    return field.name;
  });
}
