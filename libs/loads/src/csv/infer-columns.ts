/** Reads a whole CSV file for the types of its inferred columns, so that no later cell can fail to fit. */
import type { ColumnType, Field } from '@weir/columns';
import type { CsvConfig } from '@weir/config';
import type { Retype } from '../readers/retypes.ts';
import type { FileColumn } from '../readers/wanted.ts';
import { type Cells, PatternSet } from './cells.ts';
import { type Convention, TypeGuess } from './infer-type.ts';
import { LONG_FRACTION, LONG_INTEGER } from './kernel/contract.ts';
import { type CsvColumn, NULL_WORD } from './row-converter.ts';
import { faultOfShape, isAnnotation, type RowShape } from './row-shapes.ts';

interface InferredColumns {
  readonly columns: readonly CsvColumn[];
  readonly fields: readonly Field[];
  readonly retypes: readonly Retype[];
}

interface Shape extends RowShape {
  readonly columns: readonly FileColumn[];
  readonly delimiter: string;
}

/** Shows each column's guess the cells that may tell it something new. */
function guesserOf(
  guesses: readonly (TypeGuess | undefined)[],
  shape: Shape,
  nulls: readonly string[],
): (cells: Cells) => void {
  let open = guesses.flatMap((guess, index) => (guess ? { index, guess, judged: new PatternSet() } : []));
  let rowCount = 0;
  return (cells) => {
    for (let row = 0; row < cells.rowCount; row++) {
      if (isAnnotation(cells, row, rowCount++ === 0) || faultOfShape(cells, row, shape)) continue;
      const first = cells.firstOf(row);
      const width = cells.widthOf(row);
      for (const { index, guess, judged } of open) {
        if (index >= width || cells.sizeOf(first + index) === 0) continue;
        const pattern = cells.patternOf(first + index);
        if (judged.has(pattern)) continue;
        const text = cells.textOf(first + index);
        if (nulls.includes(text) || NULL_WORD.test(text)) continue;
        guess.add(text);
        if (pattern !== LONG_INTEGER && pattern !== LONG_FRACTION) judged.add(pattern);
      }
    }
    open = open.filter(({ guess }) => !guess.isText);
  };
}

export async function inferColumns(
  visitRows: (visit: (cells: Cells) => void) => Promise<void>,
  shape: Shape,
  { nulls = [], decimal }: CsvConfig,
): Promise<InferredColumns> {
  const { columns, delimiter } = shape;
  const guesses = columns.map(({ key, inferred, newField }) =>
    newField || (inferred && inferred.type.kind !== 'string') ? new TypeGuess(key) : undefined,
  );
  if (guesses.some(Boolean)) await visitRows(guesserOf(guesses, shape, nulls));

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
