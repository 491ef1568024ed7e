/** Data skipping: decides from a file's partition values and statistics whether none, some or all of its rows match. */
import { type Column, type ColumnType, columnFromValues, type Field, type Value } from '@weir/columns';
import { Binder } from './binder.ts';
import { Zone } from './calendar.ts';
import { FUNCTIONS } from './functions/index.ts';
import { parseExpression } from './parser.ts';
import { fieldScope, type Scope } from './scope.ts';
import { type CallSyntax, pathOf, type Syntax } from './syntax.ts';
import { Incalculable, type Term } from './term.ts';
import { BOOLEAN, isExact, isNested } from './types.ts';

/** One column's statistics. A bound that is null is not known. */
export interface ColumnStats {
  readonly min: Value;
  readonly max: Value;
  readonly mayBeNull: boolean;
  readonly mayHaveValue: boolean;
}

/** Looks up a column's statistics by its path. */
export type StatsOf = (path: readonly Field[]) => ColumnStats;

/** Where the condition is null, it neither holds nor fails. */
interface Outcomes {
  readonly mayHold: boolean;
  readonly mayFail: boolean;
  readonly mayBeNull: boolean;
}

type Evaluator = () => Outcomes;

const ANYTHING: Outcomes = { mayHold: true, mayFail: true, mayBeNull: true };
const [MIN_ROW, MAX_ROW] = [0, 1];

/** The signs of `left - right` for which each comparison holds. */
const SIGNS: ReadonlyMap<string, readonly number[]> = new Map([
  ['=', [0]],
  ['<>', [-1, 1]],
  ['<', [-1]],
  ['<=', [-1, 0]],
  ['>', [1]],
  ['>=', [0, 1]],
]);

/** What a column can be compared with and keep its order. Text, say, loses its order when cast to a number. */
const ORDER_KEEPING: Readonly<Record<string, readonly string[]>> = {
  exact: ['exact', 'string'],
  string: ['string'],
  date: ['date', 'string', 'timestamp', 'timestamp_ntz'],
  timestamp: ['timestamp', 'string', 'date', 'timestamp_ntz'],
  timestamp_ntz: ['timestamp_ntz', 'string', 'date'],
};

/** The condition must compile as a predicate matches `fields`. When in doubt, the answer is `some`. */
export class SkippingPredicate {
  private readonly binder: Binder;
  private readonly paths: Field[][] = [];
  private readonly evaluate: Evaluator;
  private stats: ColumnStats[] = [];

  /** All rows of a set have the same value in each of the `shared` columns, which are the partition columns. */
  constructor(
    text: string,
    private readonly fields: readonly Field[],
    private readonly shared: readonly Field[],
    timeZone: string,
  ) {
    // The bounds of a path are a column of two rows, which goes by its number as a variable.
    const named = fieldScope(shared, (field) => shared.indexOf(field));
    const scope: Scope = {
      names: named.names,
      hasColumn: (name) => name.isVariable || named.hasColumn(name),
      column: ({ name, isVariable }) =>
        isVariable
          ? { index: shared.length + Number(name), type: this.paths[Number(name)]!.at(-1)!.type }
          : named.column({ name, isVariable }),
    };
    this.binder = new Binder(text, scope, FUNCTIONS, new Zone(timeZone));
    this.evaluate = this.evaluatorOf(parseExpression(text));
  }

  /** For which of the rows the condition is true. */
  matches(sharedValues: readonly Value[], statsOf: StatsOf): 'none' | 'some' | 'all' {
    const twoRows = ({ type }: Field, first: Value, second: Value): Column =>
      columnFromValues(type, [first, second]);
    this.stats = this.paths.map(statsOf);
    this.binder.columns = [
      ...sharedValues.map((value, index) => twoRows(this.shared[index]!, value, value)),
      ...this.stats.map(({ min, max }, index) => twoRows(this.paths[index]!.at(-1)!, min, max)),
    ];
    const { mayHold, mayFail, mayBeNull } = this.evaluate();
    if (!mayHold) return 'none';
    return mayFail || mayBeNull ? 'some' : 'all';
  }

  private evaluatorOf(syntax: Syntax): Evaluator {
    if (this.isShared(syntax)) {
      const term = this.binder.coerce(syntax, this.binder.bind(syntax, BOOLEAN), BOOLEAN);
      return () => {
        const value = attempt(term, MIN_ROW);
        if (value === undefined) return ANYTHING;
        return { mayHold: value === true, mayFail: value === false, mayBeNull: value === null };
      };
    }
    return (syntax.kind === 'call' ? this.callEvaluator(syntax) : undefined) ?? (() => ANYTHING);
  }

  private callEvaluator({ name, args }: CallSyntax): Evaluator | undefined {
    const [subject, ...others] = args as [Syntax, ...Syntax[]];
    if (name === 'and') return allOf(args.map((arg) => this.evaluatorOf(arg)));
    if (name === 'or') return anyOf(args.map((arg) => this.evaluatorOf(arg)));
    if (name === 'not') return negated(this.evaluatorOf(subject));
    if (name === 'isnull') return this.nullTest(subject);
    const signs = SIGNS.get(name);
    if (signs && this.isShared(subject)) {
      const mirrored = signs.map((sign) => 0 - sign);
      return this.comparisons(others[0]!, [subject], () => mirrored)?.[0];
    }
    if (signs) return this.comparisons(subject, others, () => signs)?.[0];
    if (name !== 'in' && name !== 'between') return undefined;
    const evaluators = this.comparisons(subject, others, (index) =>
      name === 'in' ? [0] : [0, index ? -1 : 1],
    );
    return evaluators && (name === 'in' ? anyOf : allOf)(evaluators);
  }

  private nullTest(subject: Syntax): Evaluator | undefined {
    const slot = this.slotOf(subject);
    if (slot === undefined) return undefined;
    return () => {
      const { mayBeNull, mayHaveValue } = this.stats[slot]!;
      return { mayHold: mayBeNull, mayFail: mayHaveValue, mayBeNull: false };
    };
  }

  /** Compares the bounds with the very code that compares rows, so that the two cannot disagree on a cast. */
  private comparisons(
    subject: Syntax,
    others: readonly Syntax[],
    signsAt: (index: number) => readonly number[],
  ): Evaluator[] | undefined {
    const slot = this.slotOf(subject);
    if (slot === undefined || !others.every((other) => this.isShared(other))) return undefined;
    const [family, ...more] = new Set(others.map((other) => familyOf(this.binder.bind(other).type)));
    const allowed = ORDER_KEEPING[familyOf(this.paths[slot]!.at(-1)!.type)];
    if (more.length > 0 || !allowed?.includes(family!)) return undefined;

    const { at } = subject;
    const bound: Syntax = { kind: 'name', at, name: String(slot), isVariable: true };
    return others.map((other, index) => {
      const signs = signsAt(index);
      const [below, above] = ['<', '>'].map((name) =>
        this.binder.bind({ kind: 'call', at, name, args: [bound, other] }),
      ) as [Term, Term];
      return () => {
        const { mayBeNull, mayHaveValue } = this.stats[slot]!;
        const possible: number[] = [];
        if (attempt(below, MIN_ROW) !== false) possible.push(-1);
        if (attempt(above, MIN_ROW) !== true && attempt(below, MAX_ROW) !== true) possible.push(0);
        if (attempt(above, MAX_ROW) !== false) possible.push(1);
        return {
          mayHold: mayHaveValue && possible.some((sign) => signs.includes(sign)),
          mayFail: mayHaveValue && possible.some((sign) => !signs.includes(sign)),
          mayBeNull,
        };
      };
    });
  }

  /** Undefined unless it is a plain column, or a plain field in a struct. */
  private slotOf(syntax: Syntax): number | undefined {
    const named = pathOf(syntax);
    if (!named) return undefined;
    const path: Field[] = [];
    let type: ColumnType = { kind: 'struct', fields: this.fields };
    for (const name of [named.root.name, ...named.members]) {
      const inner: readonly Field[] = type.kind === 'struct' ? type.fields : [];
      const field = inner.find((each) => each.name.toLowerCase() === name.toLowerCase());
      if (!field) return undefined;
      path.push(field);
      type = field.type;
    }
    if (isNested(type)) return undefined;
    const known = this.paths.findIndex((other) => path.every((field, depth) => other[depth] === field));
    return known >= 0 ? known : this.paths.push(path) - 1;
  }

  /** Whether it has one value for all the rows. */
  private isShared(syntax: Syntax): boolean {
    switch (syntax.kind) {
      case 'name':
        return this.shared.some(({ name }) => name.toLowerCase() === syntax.name.toLowerCase());
      case 'member':
        return this.isShared(syntax.of);
      case 'cast':
        return this.isShared(syntax.operand);
      case 'call':
        return syntax.args.every((arg) => this.isShared(arg));
      default:
        return true;
    }
  }
}

function familyOf(type: ColumnType): string {
  return isExact(type) ? 'exact' : type.kind;
}

/** Undefined if it cannot be computed. */
function attempt(term: Term, row: number): Value | undefined {
  try {
    return term.at(row);
  } catch (error) {
    if (error instanceof Incalculable) return undefined;
    throw error;
  }
}

function negated(evaluate: Evaluator): Evaluator {
  return () => {
    const { mayHold, mayFail, mayBeNull } = evaluate();
    return { mayHold: mayFail, mayFail: mayHold, mayBeNull };
  };
}

function allOf(evaluators: readonly Evaluator[]): Evaluator {
  return () => {
    const all = evaluators.map((evaluate) => evaluate());
    return {
      mayHold: all.every(({ mayHold }) => mayHold),
      mayFail: all.some(({ mayFail }) => mayFail),
      mayBeNull: all.some(({ mayBeNull }) => mayBeNull) && all.every((one) => one.mayHold || one.mayBeNull),
    };
  };
}

function anyOf(evaluators: readonly Evaluator[]): Evaluator {
  return negated(allOf(evaluators.map(negated)));
}
