/** The wider types that inferred columns need in order to hold a file's values. */
import { type ColumnType, type FieldPath, type NumberRange, typeForNumbers } from '@weir/columns';

export interface Retype {
  readonly path: FieldPath;
  /** Each holds the file's values. The first that also holds the column's own is taken. */
  readonly types: readonly ColumnType[];
  /** Set for a key that becomes text, and must then take JSON of any kind. */
  readonly takesAnyText?: boolean;
}

export const TEXT: ColumnType = { kind: 'string' };

/** Any number of so many digits fits. */
const SURE_DIGITS: Partial<Record<ColumnType['kind'], number>> = { byte: 2, short: 4, integer: 9, float: 6 };

function holds(type: ColumnType, { wholeDigits, scale, fitsLong, fitsDouble }: NumberRange): boolean {
  if (type.kind === 'decimal') return scale <= type.scale && wholeDigits <= type.precision - type.scale;
  if (type.kind === 'double') return fitsDouble;
  if (type.kind === 'long') return fitsLong;
  return (fitsLong || type.kind === 'float') && wholeDigits + scale <= SURE_DIGITS[type.kind]!;
}

/** None if the numeric type `current` holds the numbers. */
export function typesForNumbers(range: NumberRange, current: ColumnType): ColumnType[] {
  if (holds(current, range)) return [];
  const first = typeForNumbers(range, current);
  // A double may not hold the longs that the column has already.
  const second =
    first?.kind === 'double' ? typeForNumbers({ ...range, fitsDouble: false }, current) : undefined;
  return [first, second, TEXT].filter((type) => type !== undefined);
}
