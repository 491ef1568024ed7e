/** Reads a whole CSV file for the types of its inferred columns, so that no later cell can fail to fit. */
import type { ColumnType, Field } from '@weir/columns';
import type { CsvConfig } from '@weir/config';
import type { Retype } from '../readers/retypes.ts';
import type { FileColumn } from '../readers/wanted.ts';
import { type Convention, isAnnotation, TypeGuess } from './infer-type.ts';
import type { CsvRecord } from './records.ts';
import { type CsvColumn, faultOfShape, NULL_WORD } from './row-converter.ts';

interface InferredColumns {
  readonly columns: readonly CsvColumn[];
  readonly fields: readonly Field[];
  readonly retypes: readonly Retype[];
}

interface Shape {
  readonly columns: readonly FileColumn[];
  readonly delimiter: string;
  readonly minCells: number;
}

export async function inferColumns(
  batches: AsyncIterable<CsvRecord[]>,
  { columns, delimiter, minCells }: Shape,
  { nulls = [], decimal }: CsvConfig,
): Promise<InferredColumns> {
  const guesses = columns.map(({ key, inferred, newField }) =>
    newField || (inferred && inferred.type.kind !== 'string') ? new TypeGuess(key) : undefined,
  );
  const isValue = (cell: string | undefined): cell is string =>
    !!cell && !nulls.includes(cell) && !NULL_WORD.test(cell);
  let rowCount = 0;
  for await (const records of guesses.some(Boolean) ? batches : []) {
    for (const { cells } of records) {
      if (isAnnotation(cells, rowCount++ === 0) || faultOfShape(cells, columns, minCells)) continue;
      for (const [index, guess] of guesses.entries())
        if (guess && isValue(cells[index])) guess.add(cells[index]);
    }
  }

  const ofFile = (['point', 'comma'] as const).filter((each) =>
    decimal ? each === decimal : guesses.every((guess) => guess?.conventions.includes(each) ?? true),
  );
  // Unless the file says otherwise, `1,234` in a column of whole numbers is a thousand and more.
  const likelyFor = ({ kind }: ColumnType): readonly Convention[] =>
    kind === 'long' && delimiter !== ';' && ofFile.length > 1 ? ['point'] : ofFile;
  const fields: Field[] = [];
  const retypes: Retype[] = [];
  const typed = columns.map(({ key, types, inferred, newField }, index): CsvColumn => {
    const field = newField?.(guesses[index]!.type(ofFile));
    if (field) fields.push(field);
    const wider = (inferred && guesses[index]?.widerTypes(inferred.type, likelyFor(inferred.type))) ?? [];
    if (wider.length > 0) retypes.push({ path: [inferred!.name], types: wider });
    return { key, types: field ? [field.type] : types, isInferred: Boolean(field ?? inferred) };
  });
  return { columns: typed, fields, retypes };
}
