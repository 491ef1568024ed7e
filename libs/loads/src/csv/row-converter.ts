/** Makes a JSON message of each CSV row, with its numbers and dates in their one spelling. */
import { type ColumnType, formatColumnType, isNumeric, type RowFault } from '@weir/columns';
import type { CsvConfig } from '@weir/config';
import { isIntegral, isNested, isTemporal } from '@weir/expressions';
import type { Batch, UnreadRow } from '../readers/messages.ts';
import { type Cells, type CsvRecord, PatternSet } from './cells.ts';
import { ColumnConvention, DATES, Evidence, NUMBERS, type Spelling } from './conventions.ts';
import { TypeGuess } from './infer-type.ts';
import { type Key, keyOf, MessageWriter } from './message-writer.ts';
import { faultOfShape, isAnnotation, type RowShape } from './row-shapes.ts';

export interface CsvColumn {
  readonly key: string;
  readonly isInferred: boolean;
  /** The types that the pipeline reads it as. */
  readonly types: readonly ColumnType[];
}

export interface CsvShape extends RowShape {
  readonly fileName: string;
  readonly hasSecrets: boolean;
  readonly delimiter: string;
  readonly columns: readonly CsvColumn[];
  /** The line of the first row below the header. */
  readonly firstRowLine: number | undefined;
}

interface CellReader {
  readonly key: Key;
  readonly isText: boolean;
  readonly isJson: boolean;
  readonly convention: ColumnConvention | undefined;
  /** The patterns of cells that have been found to need no change. */
  readonly plain: PatternSet;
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

function rowText({ cells }: CsvRecord, delimiter: string): string {
  const needsQuotes = (cell: string): boolean => cell.includes(delimiter) || /["\r\n]/.test(cell);
  return cells.map((cell) => (needsQuotes(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join(delimiter);
}

export class RowConverter {
  private readonly readers: readonly CellReader[];
  private readonly nulls: readonly Uint8Array[] | undefined;
  private readonly writer = new MessageWriter();

  constructor(
    private readonly shape: CsvShape,
    config: CsvConfig,
  ) {
    const ofFile = new Map([NUMBERS, DATES].map((spelling) => [spelling, new Evidence(spelling)]));
    this.nulls = config.nulls?.map((word) => Buffer.from(word));
    this.readers = shape.columns.map(({ key, types }) => {
      const spelling = spellingOf(types);
      const customFor = (cell: string): string | undefined => this.customFor(cell, spelling, types);
      return {
        key: keyOf(key),
        isText: types.every(({ kind }) => kind === 'string' || kind === 'binary'),
        isJson: types.some(isNested),
        convention: spelling && new ColumnConvention(spelling, ofFile.get(spelling)!, config, customFor),
        plain: new PatternSet(),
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
  convert(cells: Cells): Batch {
    const { shape, writer } = this;
    const unread: UnreadRow[] = [];
    writer.begin(cells.rowCount);
    for (let row = 0; row < cells.rowCount; row++) {
      const line = cells.lineOf(row);
      const fault =
        faultOfShape(cells, row, shape) ?? this.faultOfAnnotation(cells, row) ?? this.writeRow(cells, row);
      if (fault) {
        writer.dropMessage();
        unread.push({ line, text: rowText(cells.recordOf(row), shape.delimiter), fault });
      } else writer.endMessage(line);
    }
    return { messages: writer.finish(), unread };
  }

  private writeRow(cells: Cells, row: number): RowFault | undefined {
    const { readers, nulls, writer } = this;
    const first = cells.firstOf(row);
    const width = Math.min(cells.widthOf(row), readers.length);
    for (let index = 0; index < width; index++) {
      const cell = first + index;
      const { key, isText, plain } = readers[index]!;
      // `""` is an empty text, where a cell with nothing in it is null.
      if (cells.sizeOf(cell) === 0 ? !isText || !cells.isQuoted(cell) : nulls && cells.isOneOf(cell, nulls))
        continue;
      if (isText ? !cells.needsEscapes(cell) : plain.has(cells.patternOf(cell))) {
        writer.addCell(key, cells, cell);
        continue;
      }
      const fault = this.writeCell(cells, row, index);
      if (fault) return fault;
    }
    return undefined;
  }

  private writeCell(cells: Cells, row: number, index: number): RowFault | undefined {
    const { key, isText, isJson, convention, plain } = this.readers[index]!;
    const cell = cells.firstOf(row) + index;
    const written = cells.textOf(cell);
    if (!isText && written.length <= 'null'.length && NULL_WORD.test(written)) return undefined;
    const text = convention ? convention.read(written) : written;
    if (typeof text !== 'string')
      return convention!.explain(text, written, {
        fileName: this.shape.fileName,
        isSecret: this.shape.hasSecrets,
        line: cells.lineOf(row),
        name: this.shape.columns[index]!.key,
      });
    if (text === written && !isJson) plain.add(cells.patternOf(cell));
    this.writer.addJson(key, isJson && isJsonText(text) ? text : JSON.stringify(text));
    return undefined;
  }

  /** An inferred column would rescue the word `Total`, and the row would then count twice in every sum. */
  private faultOfAnnotation(cells: Cells, row: number): RowFault | undefined {
    return isAnnotation(cells, row, cells.lineOf(row) === this.shape.firstRowLine)
      ? this.faultOfMisfit(cells, row)
      : undefined;
  }

  private faultOfMisfit(cells: Cells, row: number): RowFault | undefined {
    const texts = cells.recordOf(row).cells;
    const misfit = this.shape.columns.find(({ key, types, isInferred }, index) => {
      const cell = texts[index];
      if (!isInferred || !cell || NULL_WORD.test(cell)) return false;
      if (cells.isOneOf(cells.firstOf(row) + index, this.nulls ?? [])) return false;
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
