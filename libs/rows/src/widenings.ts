/** What a batch asks of the types of inferred columns. */
import {
  type ColumnType,
  changeFieldAt,
  type FieldPath,
  fieldsAlong,
  formatColumnType,
  holdableRange,
  innermostType,
  markAnyText,
  NO_NUMBERS,
  type NumberRange,
  type RowFault,
  rangeOfNumber,
  typeForNumbers,
  withInnermostType,
} from '@weir/columns';
import type { Misfits } from '@weir/formats';
import { isWithin } from '@weir/maintenance';
import { findColumn } from '@weir/merge';
import type { RowPlan, RowRules } from './row-plan.ts';

/** `from` is the type of the whole field, with its arrays and maps. */
export type Widening = {
  readonly path: FieldPath;
  readonly from: ColumnType;
} /** If no type holds these too, they stay where they are: in `_rescued`, or in dead letters. */ & (
  | { readonly numbers: readonly NumberRange[] }
  /** The batch must not be committed without it. `cause` completes "The field x is". */
  | { readonly type: ColumnType; readonly cause: string }
);

const MAX_FAULTS_HEEDED = 256;

export function wideningsOfMisfits({ fields }: RowRules, misfits: readonly Misfits[]): Widening[] {
  return misfits
    .filter(({ numbers }) => numbers.length > 0)
    .map(({ column, numbers }) => ({
      path: column,
      from: fieldsAlong(fields, column)!.at(-1)!.type,
      numbers,
    }));
}

/** Gathers what bad records have asked for, one widening for each column. */
export class FaultWidenings {
  private readonly byColumn = new Map<string, Widening>();
  private readonly heeded = new Set<string>();

  constructor(private readonly rules: RowRules) {}

  get all(): Widening[] {
    return [...this.byColumn.values()];
  }

  add({ misfit }: RowFault): void {
    if (!misfit || this.heeded.size >= MAX_FAULTS_HEEDED) return;
    const { column: path } = misfit;
    const need =
      'number' in misfit
        ? { numbers: [rangeOfNumber(misfit.number)] }
        : { type: misfit.type, cause: 'not text in every record' };
    if (this.heeded.has(JSON.stringify([path, need]))) return;
    this.heeded.add(JSON.stringify([path, need]));
    const earlier = this.byColumn.get(JSON.stringify(path));
    const more =
      earlier && 'numbers' in earlier && need.numbers
        ? { numbers: [...earlier.numbers, ...need.numbers] }
        : need;
    const from = fieldsAlong(this.rules.fields, path)!.at(-1)!.type;
    this.byColumn.set(JSON.stringify(path), { path, from, ...more });
  }
}

/**
 * The numeric type for a column that must hold `known`, and as many of `numbers` as any type can. Undefined if it
 * has that type already, or none holds more.
 */
export function widerType(
  { write, fields }: RowRules,
  { path, from, numbers }: Widening & { readonly numbers: readonly NumberRange[] },
  known: NumberRange = NO_NUMBERS,
): { readonly type: ColumnType; readonly range: NumberRange } | undefined {
  const current = innermostType(from);
  const isKey = write?.key?.some((name) =>
    isWithin(path, findColumn(fields, name)?.name.split('.') ?? [name]),
  );
  // Equal doubles can differ in their bits, so no key is one.
  const base = isKey ? { ...known, fitsDouble: false } : known;
  const range = holdableRange(
    base,
    numbers.filter((each) => !holdsNumbers(current, each)),
  );
  const leaf = range === base ? undefined : typeForNumbers(range, current);
  return leaf && formatColumnType(leaf) !== formatColumnType(current)
    ? { type: withInnermostType(from, leaf), range }
    : undefined;
}

function holdsNumbers(type: ColumnType, { wholeDigits, scale, fitsLong, fitsDouble }: NumberRange): boolean {
  if (type.kind === 'decimal') return scale <= type.scale && wholeDigits <= type.precision - type.scale;
  return (type.kind === 'long' && fitsLong) || (type.kind === 'double' && fitsDouble);
}

export function retypedFields({ fields }: RowPlan, path: FieldPath, type: ColumnType): RowPlan['fields'] {
  return changeFieldAt(fields, path, (field) =>
    innermostType(type).kind === 'string' ? markAnyText({ ...field, type }) : { ...field, type },
  );
}
