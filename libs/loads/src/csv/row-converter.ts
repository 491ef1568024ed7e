/** Makes a JSON message of each CSV row, with its numbers and dates in their one spelling. */
import { type ColumnType, formatColumnType, isNumeric, type RowFault } from '@weir/columns';
import type { CsvConfig } from '@weir/config';
import { isIntegral, isNested, isTemporal } from '@weir/expressions';
import { ColumnConvention, DATES, Evidence, NUMBERS, type Spelling } from './conventions.ts';
import { isAnnotation, TypeGuess } from './infer-type.ts';
import type { CsvRecord } from './records.ts';

export interface CsvColumn {
  readonly key: string;
  readonly isInferred: boolean;
  /** The types that the pipeline reads it as. */
  readonly types: readonly ColumnType[];
}

export interface CsvShape {
  readonly fileName: string;
  readonly hasSecrets: boolean;
  readonly delimiter: string;
  readonly columns: readonly CsvColumn[];
  /** A row may stop short of columns that have no heading. */
  readonly minCells: number;
  /** The line of the first row below the header. */
  readonly firstRowLine: number | undefined;
}

interface CellReader {
  readonly key: string;
  readonly isText: boolean;
  readonly isJson: boolean;
  readonly convention: ColumnConvention | undefined;
}

/** As databases export it. In a text column it is text. */
export const NULL_WORD: RegExp = /^(?:null|\\N)$/i;

function spellingOf(types: readonly ColumnType[]): Spelling | undefined {
  if (types.some(isTemporal)) return DATES;
  return types.some(isNumeric) ? NUMBERS : undefined;
}

function isJsonText(cell: string): boolean {
  try {
    JSON.parse(cell);
    return true;
  } catch {
    return false;
  }
}

export function faultOfShape(
  cells: readonly string[],
  columns: readonly { readonly key: string }[],
  minCells: number,
): RowFault | undefined {
  const isLong = cells.length > columns.length && cells.slice(columns.length).some(Boolean);
  if (!isLong && cells.length >= minCells) return undefined;
  const column = isLong ? `${columns.length + 1} has no name` : `${columns[cells.length]!.key} is missing`;
  return {
    code: 'invalid_csv',
    message: `The row has ${cells.length} cells and the header ${minCells}; column ${column}`,
  };
}

export class RowConverter {
  private readonly readers: readonly CellReader[];
  private readonly nulls: ReadonlySet<string> | undefined;

  constructor(
    private readonly shape: CsvShape,
    config: CsvConfig,
  ) {
    const ofFile = new Map([NUMBERS, DATES].map((spelling) => [spelling, new Evidence(spelling)]));
    this.nulls = config.nulls && new Set(config.nulls);
    this.readers = shape.columns.map(({ key, types }) => {
      const spelling = spellingOf(types);
      const customFor = (cell: string): string | undefined => this.customFor(cell, spelling, types);
      return {
        key: `${JSON.stringify(key)}:`,
        isText: types.every(({ kind }) => kind === 'string' || kind === 'binary'),
        isJson: types.some(isNested),
        convention: spelling && new ColumnConvention(spelling, ofFile.get(spelling)!, config, customFor),
      };
    });
  }

  /** Learns how the file writes numbers and dates. */
  observe({ cells }: CsvRecord): void {
    if (cells.length < this.shape.minCells) return;
    for (const [index, { convention }] of this.readers.entries()) {
      if (cells[index]) convention?.observe(cells[index]);
    }
  }

  /** Throws `AmbiguousCell`. */
  convert({ line, cells, emptyTexts }: CsvRecord): string | RowFault {
    const { readers, nulls } = this;
    const fault =
      faultOfShape(cells, this.shape.columns, this.shape.minCells) ?? this.faultOfAnnotation(cells, line);
    if (fault) return fault;
    let members = '';
    for (let index = 0; index < readers.length; index++) {
      const cell = cells[index] ?? '';
      const { key, isText, isJson, convention } = readers[index]!;
      if (cell === '' ? !isText || !emptyTexts.includes(index) : nulls?.has(cell)) continue;
      if (!isText && cell.length <= 'null'.length && NULL_WORD.test(cell)) continue;
      const text = convention ? convention.read(cell) : cell;
      if (typeof text !== 'string')
        return convention!.explain(text, cell, {
          fileName: this.shape.fileName,
          isSecret: this.shape.hasSecrets,
          line,
          name: this.shape.columns[index]!.key,
        });
      members += (members ? ',' : '') + key + (isJson && isJsonText(text) ? text : JSON.stringify(text));
    }
    return `{${members}}`;
  }

  /** An inferred column would rescue the word `Total`, and the row would then count twice in every sum. */
  private faultOfAnnotation(cells: readonly string[], line: number): RowFault | undefined {
    if (!isAnnotation(cells, line === this.shape.firstRowLine)) return undefined;
    const misfit = this.shape.columns.find(({ key, types, isInferred }, index) => {
      const cell = cells[index];
      if (!isInferred || !cell || this.nulls?.has(cell) || NULL_WORD.test(cell)) return false;
      const guess = new TypeGuess(key);
      guess.add(cell);
      return guess.widerTypes(types[0]!).length > 0;
    });
    if (!misfit) return undefined;
    const message = `Field "${misfit.key}" is not a ${formatColumnType(misfit.types[0]!)}, and the row seems to hold units or totals`;
    return { code: 'type_mismatch', message };
  }

  private customFor(
    cell: string,
    spelling: Spelling | undefined,
    types: readonly ColumnType[],
  ): string | undefined {
    if (spelling === DATES) return /^\d+\. ?\d+\./.test(cell) ? 'dmy' : undefined;
    // Semicolons are the mark of a spreadsheet in a country of decimal commas, but no proof.
    if (this.shape.delimiter === ';') return undefined;
    return cell.includes('.') || types.every(isIntegral) ? 'point' : undefined;
  }
}
