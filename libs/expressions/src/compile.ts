import {
  type BitColumn,
  bitAt,
  type Column,
  type ColumnType,
  createBuilder,
  type Field,
  formatColumnType,
  isNullAt,
  type RowFault,
  type Rows,
} from '@weir/columns';
import { concealKeys, type Secrets } from '@weir/config';
import { WeirError } from '@weir/runtime';
import { Binder } from './binder.ts';
import { Zone } from './calendar.ts';
import { FUNCTIONS } from './functions/index.ts';
import { parseExpression } from './parser.ts';
import { fieldScope, type Scope, type ScopedName } from './scope.ts';
import { withSecrets } from './secrets.ts';
import { pathOf, type Syntax } from './syntax.ts';
import { Incalculable } from './term.ts';
import { BOOLEAN } from './types.ts';

export interface ExpressionOptions {
  readonly timeZone: string;
  /** What faults call the expression, such as `column day`. */
  readonly label: string;
  /** The result is cast to this. For a boolean, a number is refused rather than compared with zero. */
  readonly type?: ColumnType | undefined;
  /** delta-rs writes a table's rules with names in double quotes, which to Spark are strings. */
  readonly doubleQuotedColumns?: boolean | undefined;
  /** One of the text's `conditionsOf`, to compile in place of the whole. */
  readonly part?: Syntax | undefined;
  /** What the config has taken out of the text. */
  readonly secrets?: Secrets | undefined;
}

export interface Expression {
  readonly type: ColumnType;
  /**
   * One value for each row. A row that has none is reported, and is null in the result. The result may share
   * memory with `columns`, and is valid until the next call.
   */
  evaluate(
    columns: readonly Column[],
    length: number,
    onFault: (row: number, fault: RowFault) => void,
  ): Column;
}

/** Throws an `ExpressionError` for any mistake that shows without data. */
export function compileExpression(source: string, scope: Scope, options: ExpressionOptions): Expression {
  const { text, secrets } = concealKeys(source);
  const parsed = options.part ?? parseExpression(text, options.doubleQuotedColumns ? scope.names : []);
  const syntax = withSecrets(text, parsed, { ...options.secrets, ...secrets });
  const binder = new Binder(text, scope, FUNCTIONS, new Zone(options.timeZone));
  const given = binder.bind(syntax, options.type);
  const type = options.type ?? given.type;
  if (type.kind === 'boolean' && given.type.kind !== 'boolean' && given.type.kind !== 'string') {
    throw binder.error(syntax, `Expected a condition but this gives ${formatColumnType(given.type)}`);
  }
  const term = binder.coerce(syntax, given, type);
  const builder = createBuilder(type);
  return {
    type,
    evaluate(columns, length, onFault) {
      binder.columns = columns;
      const whole = term.whole?.();
      if (whole) return whole;
      // An `onFault` that threw has left rows behind.
      builder.truncate(0);
      for (let row = 0; row < length; row++) {
        try {
          builder.appendValue(term.at(row));
        } catch (error) {
          if (!(error instanceof Incalculable)) throw error;
          builder.appendNull();
          onFault(row, { code: error.code, message: `${options.label}: ${error.reason}` });
        }
      }
      return builder.finish();
    },
  };
}

export interface PlainPath {
  readonly root: ScopedName;
  readonly members: readonly string[];
  readonly castTo: ColumnType | undefined;
}

/** Set if the expression is only `a.b.c` or a CAST of that, which a decoder can do without help. */
export function plainPathOf(text: string): PlainPath | undefined {
  const syntax = parseExpression(text);
  const isCast = syntax.kind === 'cast' && !syntax.orNull;
  const path = pathOf(isCast ? syntax.operand : syntax);
  return path && { ...path, castTo: isCast ? syntax.type : undefined };
}

/** The conditions that the text joins with AND, or else the whole of it. */
export function conditionsOf(text: string): Syntax[] {
  const split = (syntax: Syntax): Syntax[] =>
    syntax.kind === 'call' && syntax.name === 'and' ? syntax.args.flatMap(split) : [syntax];
  return split(parseExpression(text));
}

export interface Predicate {
  /** The fields that it reads, spelled as they were given. */
  readonly columns: string[];
  /** One byte a row: 1 where the condition is true, 0 where it is false or null. Columns go by name. */
  test(rows: Rows): Uint8Array;
}

/** A `--where` condition. A row for which it cannot be computed fails the whole test. */
export function compilePredicate(
  text: string,
  fields: readonly Field[],
  options: { readonly timeZone: string },
): Predicate {
  const columns: string[] = [];
  const scope = fieldScope(fields, ({ name }) =>
    columns.includes(name) ? columns.indexOf(name) : columns.push(name) - 1,
  );
  const label = `Cannot evaluate ${concealKeys(text).text}`;
  const expression = compileExpression(text, scope, { timeZone: options.timeZone, label, type: BOOLEAN });
  return {
    columns,
    test(rows) {
      const inputs = columns.map((name) => {
        const column = rows.columns[rows.fields.findIndex((field) => field.name === name)];
        if (!column) throw new Error(`The rows lack the column ${name}`);
        return column;
      });
      const result = expression.evaluate(inputs, rows.length, (_, fault) => {
        const hint = 'try_cast gives null for a value that does not fit.';
        throw new WeirError('usage', fault.code, fault.message, { hint });
      }) as BitColumn;
      const mask = new Uint8Array(rows.length);
      for (let row = 0; row < rows.length; row++) {
        if (!isNullAt(result, row) && bitAt(result.bits, row)) mask[row] = 1;
      }
      return mask;
    },
  };
}
