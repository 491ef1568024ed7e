import type { ColumnType, Value } from '@weir/columns';

/** Negative, zero or positive. Neither value is null. */
export type Ordering = (a: Value, b: Value) => number;

/** As in Spark, NaN equals itself and is greater than every other number. */
function compareNumbers(a: number, b: number): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

/** UTF-8 order, which is UTF-16 order but for surrogates coming last. */
function compareStrings(a: string, b: string): number {
  if (a === b) return 0;
  let i = 0;
  while (a.charCodeAt(i) === b.charCodeAt(i)) i++;
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
}

function compareSequences(orderingAt: (index: number) => Ordering): Ordering {
  return (left, right) => {
    const [a, b] = [left as readonly Value[], right as readonly Value[]];
    for (let i = 0; i < a.length && i < b.length; i++) {
      const [x, y] = [a[i]!, b[i]!];
      const order = x === null || y === null ? Number(y === null) - Number(x === null) : orderingAt(i)(x, y);
      if (order !== 0) return order;
    }
    return a.length - b.length;
  };
}

/** Undefined for maps and whatever holds one: they have no order. */
export function orderingOf(type: ColumnType): Ordering | undefined {
  switch (type.kind) {
    case 'map':
      return undefined;
    case 'array': {
      const element = orderingOf(type.element);
      return element && compareSequences(() => element);
    }
    case 'struct': {
      const orderings = type.fields.map((field) => orderingOf(field.type));
      return orderings.includes(undefined) ? undefined : compareSequences((index) => orderings[index]!);
    }
    case 'string':
      return compareStrings as Ordering;
    case 'binary':
      return (a, b) => Buffer.compare(a as Uint8Array, b as Uint8Array);
    case 'float':
    case 'double':
      return compareNumbers as Ordering;
    default:
      return (a, b) => (a === b ? 0 : a! < b! ? -1 : 1);
  }
}
