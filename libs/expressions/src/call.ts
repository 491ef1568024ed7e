import { type ColumnType, formatColumnType, isNumeric, type Value } from '@weir/columns';
import type { Binder } from './binder.ts';
import type { Zone } from './calendar.ts';
import { type Ordering, orderingOf } from './ordering.ts';
import type { CallSyntax, ExpressionError, Syntax } from './syntax.ts';
import { Incalculable, isNullConstant, strict, type Term } from './term.ts';
import { commonType, DOUBLE, STRING } from './types.ts';

/** A function or an operator. */
export interface Definition {
  readonly arity: readonly [least: number, most: number];
  bind(call: Call): Term;
}

export type Definitions = Readonly<Record<string, Definition>>;

export const MANY = Number.POSITIVE_INFINITY;

export function define(least: number, most: number, bind: (call: Call) => Term): Definition {
  return { arity: [least, most], bind };
}

/** A function with fixed types that is null if any argument is. The last `optional` may be left out. */
export function simple(
  parameters: readonly ColumnType[],
  result: ColumnType,
  compute: (...values: never[]) => Value,
  optional = 0,
): Definition {
  return define(parameters.length - optional, parameters.length, (call) => {
    const operands = call.args.map((arg, index) => call.as(arg, parameters[index]!));
    return strict(result, operands, compute);
  });
}

/** The type for an open field that meets these terms. In `amount > 0`, amount may well be 2.5. */
function typeBeside(terms: readonly Term[], type: ColumnType): ColumnType {
  const needsEveryDigit = (term: Term): boolean => {
    if (term.type.kind !== 'long' && term.type.kind !== 'decimal') return false;
    return !term.isConstant || !Number.isSafeInteger(Number(term.at(0)));
  };
  return isNumeric(type) && !terms.some(needsEveryDigit) ? DOUBLE : type;
}

/** One use of a function, with the means to bind its arguments. */
export class Call {
  readonly args: readonly Syntax[];
  readonly zone: Zone;

  constructor(
    readonly binder: Binder,
    private readonly syntax: CallSyntax,
    /** The type that the surroundings want, if they care. */
    readonly hint: ColumnType | undefined,
  ) {
    this.args = syntax.args;
    this.zone = binder.zone;
  }

  error(problem: string, hint?: string): ExpressionError {
    return this.binder.error(this.syntax, problem, hint);
  }

  wrongType(term: Term, expected: string): ExpressionError {
    return this.error(`${this.syntax.name} needs ${expected}, not ${formatColumnType(term.type)}`);
  }

  /** The argument with its own type; with `hint` if it has none. */
  term(index: number, hint?: ColumnType): Term {
    return this.binder.bind(this.args[index]!, hint);
  }

  as(arg: Syntax, type: ColumnType): Term {
    return this.coerce(this.binder.bind(arg, type), type, arg);
  }

  coerce(term: Term, type: ColumnType, arg: Syntax = this.syntax): Term {
    return this.binder.coerce(arg, term, type);
  }

  /** Formats and units are checked once, before any row. */
  literalText(index: number, meaning: string): string {
    const arg = this.args[index]!;
    if (arg.kind === 'literal' && typeof arg.value === 'string') return arg.value;
    throw this.binder.error(arg, `${this.syntax.name} needs ${meaning} in quotes here`);
  }

  /** Runs `read` once if the term is a constant other than null, so that its fault is a mistake in the expression. */
  checkConstant<T>(term: Term, read: (value: never) => T): T | undefined {
    try {
      const value = term.isConstant ? term.at(0) : null;
      return value === null ? undefined : read(value as never);
    } catch (error) {
      throw error instanceof Incalculable ? this.error(`In ${this.syntax.name}, ${error.reason}`) : error;
    }
  }

  ordering(term: Term): Ordering {
    const ordering = orderingOf(term.type);
    if (!ordering) throw this.error('Maps cannot be compared');
    return ordering;
  }

  /** Fields of the message that meet only each other are text, where '10' comes before '9'. */
  assertOrderIsKnown(unified: Term): void {
    if (unified.type.kind !== 'string' || !this.args.every((arg) => this.binder.isOpen(arg))) return;
    throw this.error(
      'Neither field has a type, so their order is unknown',
      'Declare one as a column, or cast it: CAST(name AS bigint).',
    );
  }

  commonType(a: ColumnType, b: ColumnType): ColumnType {
    const common = commonType(a, b);
    if (!common) throw this.error(`${formatColumnType(a)} and ${formatColumnType(b)} do not go together`);
    return common;
  }

  /** Brings arguments to one type. Those from `guardedFrom` on are evaluated only for some rows. */
  unify(args: readonly Syntax[], hint?: ColumnType, guardedFrom: number = MANY): Term[] {
    const { binder } = this;
    // Those that know their type go first, and lend it to those that do not.
    const rank = (arg: Syntax): number => {
      if (binder.isOpen(arg)) return 2;
      return arg.kind === 'call' ? 1 : 0;
    };
    const order = [...args.keys()].sort((a, b) => rank(args[a]!) - rank(args[b]!));
    const terms = new Array<Term>(args.length);
    const typed: Term[] = [];
    let type: ColumnType | undefined;
    for (const index of order) {
      const arg = args[index]!;
      const wanted = arg.kind === 'literal' ? undefined : (hint ?? (type && typeBeside(typed, type)));
      const bind = (): Term => binder.bind(arg, wanted);
      const term = index >= guardedFrom ? binder.guarded(bind) : bind();
      terms[index] = term;
      if (arg.kind === 'literal' && isNullConstant(term)) continue;
      type = type ? this.commonType(type, term.type) : term.type;
      typed.push(term);
    }
    return terms.map((term, index) => this.coerce(term, type ?? hint ?? STRING, args[index]));
  }
}
