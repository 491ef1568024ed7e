import { type BitColumn, bitAt, type Field, isNullAt, type Rows } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { compileExpression } from './compile.ts';
import { fieldScope } from './scope.ts';
import { BOOLEAN } from './types.ts';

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
  const label = `Cannot evaluate ${text}`;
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
