import { type Column, type ColumnType, type Value, valueAt } from '@weir/columns';

/** An expression with its names resolved and its types checked, ready to be asked for values. */
export interface Term {
  readonly type: ColumnType;
  /** Throws `Incalculable`. Only the operands that decide the value are asked, so only they can throw. */
  readonly at: (row: number) => Value;
  readonly isConstant?: boolean;
  /** Set for an input column, or a field inside one. */
  readonly stored?: () => Column;
  /** A faster way to every row's value. It never throws: where it cannot cope, it gives undefined. */
  readonly whole?: (() => Column | undefined) | undefined;
}

export type FaultCode = 'invalid_cast' | 'out_of_range' | 'division_by_zero' | 'invalid_argument';

/**
 * Why one row has no value. Not an Error, because a stack trace for each bad record would cost more than the
 * record. The reason never quotes the data: it may be logged.
 */
export class Incalculable {
  constructor(
    readonly code: FaultCode,
    readonly reason: string,
  ) {}
}

export function constant(type: ColumnType, value: Value): Term {
  return { type, at: () => value, isConstant: true };
}

export function isNullConstant(term: Term): boolean {
  return term.isConstant === true && term.at(0) === null;
}

export function storedTerm(type: ColumnType, stored: () => Column): Term {
  return { type, at: (row) => valueAt(stored(), row), stored, whole: stored };
}

/** Null if any operand is null, which is the rule for nearly every operator and function. */
export function strict(
  type: ColumnType,
  operands: readonly Term[],
  compute: (...values: never[]) => Value,
): Term {
  const apply = compute as (...values: Value[]) => Value;
  const [first, second] = operands as [Term, Term];
  if (operands.length === 1) {
    return {
      type,
      at(row) {
        const value = first.at(row);
        return value === null ? null : apply(value);
      },
    };
  }
  if (operands.length === 2) {
    return {
      type,
      at(row) {
        const left = first.at(row);
        const right = left === null ? null : second.at(row);
        return right === null ? null : apply(left, right);
      },
    };
  }
  return {
    type,
    at(row) {
      const values: Value[] = [];
      for (const operand of operands) {
        const value = operand.at(row);
        if (value === null) return null;
        values.push(value);
      }
      return apply(...values);
    },
  };
}

/** Lets `use` ask for the subject's value many times, though it is computed once for each row. */
export function sharing(subject: Term, use: (shared: Term) => Term): Term {
  let value: Value = null;
  const result = use({ type: subject.type, at: () => value });
  return {
    type: result.type,
    at(row) {
      value = subject.at(row);
      return result.at(row);
    },
  };
}

export function nullOnFault(term: Term): Term {
  return {
    type: term.type,
    whole: term.whole,
    at(row) {
      try {
        return term.at(row);
      } catch (error) {
        if (error instanceof Incalculable) return null;
        throw error;
      }
    },
  };
}
