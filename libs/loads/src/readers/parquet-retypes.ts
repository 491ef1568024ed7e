/** Where a Parquet column's type is not that of its inferred column, its values say whether that column must change. */
import {
  type ColumnType,
  type Field,
  type FieldPath,
  formatColumnType,
  formatValue,
  isNumeric,
  isSameName,
  joinRanges,
  NO_NUMBERS,
  type NumberRange,
  rangeOfNumber,
  sourceNames,
  type Value,
} from '@weir/columns';
import { isNested } from '@weir/expressions';
import { type Retype, TEXT, typesForNumbers } from './retypes.ts';

/** A leaf whose type differs. */
interface Difference {
  readonly path: FieldPath;
  readonly current: ColumnType;
  readonly given: ColumnType;
  /** Its values inside one of the whole column's. */
  valuesIn(value: Value): Value[];
  /** Undefined until it has had a value. */
  range?: NumberRange;
}

const INTEGERS = ['byte', 'short', 'integer', 'long'];

function alwaysHolds(current: ColumnType, given: ColumnType): boolean {
  const rank = INTEGERS.indexOf(given.kind);
  const isMidnight = given.kind === 'date' && current.kind.startsWith('timestamp');
  return (
    formatColumnType(current) === formatColumnType(given) ||
    current.kind === 'string' ||
    isMidnight ||
    (rank >= 0 && rank < INTEGERS.indexOf(current.kind))
  );
}

function differences(leaf: Difference): Difference[] {
  const { path, current, given, valuesIn } = leaf;
  if (alwaysHolds(current, given)) return [];
  const inside = (part: Omit<Difference, 'valuesIn'>, pick: (items: Value[]) => Value[]): Difference[] =>
    differences({
      ...part,
      valuesIn: (value) => valuesIn(value).flatMap((items) => (items ? pick(items as Value[]) : [])),
    });
  if (current.kind === 'array' && given.kind === 'array')
    return inside({ path, current: current.element, given: given.element }, (items) => items);
  if (current.kind === 'map' && given.kind === 'map')
    return inside({ path, current: current.value, given: given.value }, (entries) =>
      entries.map((entry) => (entry as Value[])[1]!),
    );
  if (current.kind === 'struct' && given.kind === 'struct') {
    return given.fields.flatMap(({ name, type }, index) => {
      const field = current.fields.find((each) =>
        sourceNames(each).some((source) => isSameName(source, name)),
      );
      return field
        ? inside({ path: [...path, field.name], current: field.type, given: type }, (items) => [
            items[index]!,
          ])
        : [];
    });
  }
  // A value of another shape goes to `_rescued`.
  return isNested(current) || isNested(given) ? [] : [leaf];
}

/** `values` is read only if the types differ. */
export async function retypesFor(
  column: Field,
  given: ColumnType,
  values: AsyncIterable<Value[]>,
): Promise<Retype[]> {
  const leaves = differences({
    path: [column.name],
    current: column.type,
    given,
    valuesIn: (value) => [value],
  });
  for await (const chunk of leaves.length > 0 ? values : []) {
    for (const leaf of leaves) {
      for (const value of chunk.flatMap(leaf.valuesIn)) {
        if (value === null) continue;
        const range = isNumeric(leaf.given) ? rangeOfNumber(formatValue(leaf.given, value)) : NO_NUMBERS;
        leaf.range = joinRanges(leaf.range ?? NO_NUMBERS, range);
      }
    }
  }
  return leaves.flatMap(({ path, current, given: type, range }) => {
    if (!range) return [];
    const types = isNumeric(current) && isNumeric(type) ? typesForNumbers(range, current) : [TEXT];
    return types.length > 0 ? { path, types } : [];
  });
}
