/**
 * Decodes what keys usually are: a few MiB of whole numbers or strings with no null, in the commonest encodings.
 * Starting parquet-wasm costs more than that does. All else, damage too, is left for it to decode or explain.
 */
import { type Column, type ColumnType, concatColumns, type Field } from '@weir/columns';
import { CONVERTED, PHYSICAL, REPETITION } from '../../parquet-numbers.ts';
import { ELEMENT, extentOf } from '../footer.ts';
import { type FieldMatching, indexOfStored } from '../matching.ts';
import { type Projection, type RowGroup, storedFieldOf } from '../projection.ts';
import { numberIn, type ThriftStruct } from '../thrift.ts';
import { NotSimple } from './not-simple.ts';
import { type Budget, decodePages } from './pages.ts';

/** The physical and the converted type of a column whose values need no change. */
const STORED_AS: Partial<Record<ColumnType['kind'], readonly [number, number | undefined]>> = {
  integer: [PHYSICAL.int32, undefined],
  long: [PHYSICAL.int64, undefined],
  date: [PHYSICAL.int32, CONVERTED.date],
  timestamp: [PHYSICAL.int64, CONVERTED.micros],
  string: [PHYSICAL.bytes, CONVERTED.utf8],
};

export interface FetchedGroups {
  /** As `fetchAsFile` gives them. */
  readonly bytes: Uint8Array;
  readonly groups: readonly RowGroup[];
  readonly projection: Projection;
}

/** Undefined unless all the fields are simple, and decode to at most so many bytes. */
export function simpleColumns(
  { bytes, groups, projection }: FetchedGroups,
  fields: readonly Field[],
  matching: FieldMatching,
  maxBytes: number,
): Column[] | undefined {
  const elements = projection.schema.slice(1);
  if (elements.length !== projection.leaves.length) return undefined;
  const stored = elements.map(storedFieldOf);
  const leaves = fields.map((field) => indexOfStored(stored, field, matching));
  if (!fields.every(({ type }, index) => isStoredAs(type, elements[leaves[index]!]))) return undefined;
  const budget: Budget = { bytes: maxBytes };
  try {
    return fields.map(({ type }, index) => {
      const leaf = leaves[index]!;
      const isOptional = numberIn(elements[leaf], ELEMENT.repetition) === REPETITION.optional;
      const pages = groups.flatMap(({ chunks, rowCount }) => {
        const { metadata } = chunks[leaf]!;
        const { start, end } = extentOf(metadata);
        return decodePages(
          { bytes: bytes.subarray(start, end), metadata, type, isOptional, rowCount },
          budget,
        );
      });
      return pages.length === 1 ? pages[0]! : concatColumns(pages);
    });
  } catch (error) {
    if (error instanceof NotSimple) return undefined;
    throw error;
  }
}

function isStoredAs({ kind }: ColumnType, element: ThriftStruct | undefined): boolean {
  const [physical, converted] = STORED_AS[kind] ?? [];
  if (element === undefined || physical === undefined) return false;
  const repetition = numberIn(element, ELEMENT.repetition);
  return (
    (repetition === REPETITION.required || repetition === REPETITION.optional) &&
    numberIn(element, ELEMENT.type) === physical &&
    numberIn(element, ELEMENT.convertedType) === converted &&
    // Newer logical types, such as nanoseconds, have no converted type.
    (converted !== undefined || !element.has(ELEMENT.logicalType))
  );
}
