import type { Field } from '@weir/columns';

/** How a table's fields are found in a file: by their names, or as Delta's column mapping modes say. */
export type FieldMatching = 'name' | 'physical-name' | 'id';

export interface StoredField {
  readonly name: string;
  readonly id: number | undefined;
}

/** The position of the stored field that holds `field`, or -1. An exact name beats one in another case. */
export function indexOfStored(stored: readonly StoredField[], field: Field, matching: FieldMatching): number {
  const wantedId = field.metadata?.['delta.columnMapping.id'];
  // A hidden column, such as a row id, has no id even then.
  if (matching === 'id' && wantedId !== undefined) {
    if (stored.every(({ id }) => id === undefined)) {
      throw new Error('it has no field ids, which a table with column mapping by id needs');
    }
    return stored.findIndex(({ id }) => id === Number(wantedId));
  }
  const physicalName = matching === 'physical-name' && field.metadata?.['delta.columnMapping.physicalName'];
  const wantedName = typeof physicalName === 'string' ? physicalName : field.name;
  const exact = stored.findIndex(({ name }) => name === wantedName);
  return exact >= 0 ? exact : stored.findIndex(({ name }) => name.toLowerCase() === wantedName.toLowerCase());
}
