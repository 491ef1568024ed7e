import type { ColumnType, Field } from '@weir/columns';
import type { Name } from './syntax.ts';

/** A place among the columns that an expression is evaluated over. */
export interface Slot {
  readonly index: number;
  readonly type: ColumnType;
}

export type ScopedName = Pick<Name, 'name' | 'isVariable'>;

/** What the names in an expression mean. */
export interface Scope {
  /** For suggestions. */
  readonly names: readonly string[];
  hasColumn(name: ScopedName): boolean;
  /** Called only for the columns that the expression reads. */
  column(name: ScopedName): Slot;
  /**
   * Where a name that is no column means a field of a message: supplies it, as `type` or else as text or
   * bytes, which the expression converts. Undefined if there can be no such field.
   */
  openField?(root: ScopedName, members: readonly string[], type: ColumnType): Slot | undefined;
  /** The JSON text of a field as it was sent, if all that is wanted of it, `type` at `inside`, is never stored. */
  droppedText?(
    root: ScopedName,
    members: readonly string[],
    inside: readonly string[],
    type: ColumnType,
  ): Slot | undefined;
}

/** Only these fields, in any letter case. `slotOf` says where one is, when it is first needed. */
export function fieldScope(fields: readonly Field[], slotOf: (field: Field) => number): Scope {
  const byName = new Map(fields.map((field) => [field.name.toLowerCase(), field]));
  return {
    names: fields.map((field) => field.name),
    hasColumn: ({ name }) => byName.has(name.toLowerCase()),
    column({ name }) {
      const field = byName.get(name.toLowerCase())!;
      return { index: slotOf(field), type: field.type };
    },
  };
}
