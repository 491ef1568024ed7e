/** Makes a JSON message of each CSV row, with its numbers and dates in their one spelling. */
import type { ColumnType, RowFault } from '@weir/columns';
import type { CsvConfig } from '@weir/config';
import { WeirError } from '@weir/errors';
import { isNested } from '@weir/expressions';
import { ColumnConvention, DATES, type Doubt, Evidence, NUMBERS, type Spelling } from './conventions.ts';
import type { CsvRecord } from './records.ts';

export interface CsvColumn {
  readonly name: string;
  /** The types that the pipeline reads it as. */
  readonly types: readonly ColumnType[];
}

export interface CsvShape {
  readonly fileName: string;
  readonly delimiter: string;
  readonly columns: readonly CsvColumn[];
  /** A row may stop short of columns that have no heading. */
  readonly minCells: number;
  /** Set for a file that is UTF-8 but for a few bytes. */
  readonly isDamaged: boolean;
}

interface CellReader {
  readonly key: string;
  readonly isText: boolean;
  readonly isJson: boolean;
  readonly convention: ColumnConvention | undefined;
}

/** A cell that only more of the file, or the config, can settle. */
export class AmbiguousCell extends WeirError {}

const WHOLE_NUMBERS = new Set(['byte', 'short', 'integer', 'long']);
const FRACTIONS = new Set(['float', 'double', 'decimal']);
const TIMES = new Set(['date', 'timestamp', 'timestamp_ntz']);
/** As databases export it. In a text column it is text. */
export const NULL_WORD: RegExp = /^(?:null|\\N)$/i;

function spellingOf(types: readonly ColumnType[]): Spelling | undefined {
  if (types.some(({ kind }) => TIMES.has(kind))) return DATES;
  return types.some(({ kind }) => WHOLE_NUMBERS.has(kind) || FRACTIONS.has(kind)) ? NUMBERS : undefined;
}

function isJsonText(cell: string): boolean {
  try {
    JSON.parse(cell);
    return true;
  } catch {
    return false;
  }
}

export class RowConverter {
  private readonly readers: readonly CellReader[];
  private readonly nulls: ReadonlySet<string> | undefined;

  constructor(
    private readonly shape: CsvShape,
    private readonly config: CsvConfig,
  ) {
    const ofFile = new Map([NUMBERS, DATES].map((spelling) => [spelling, new Evidence(spelling)]));
    this.nulls = config.nulls && new Set(config.nulls);
    this.readers = shape.columns.map(({ name, types }) => {
      const spelling = spellingOf(types);
      const customFor = (cell: string): string | undefined => this.customFor(cell, spelling, types);
      return {
        key: `${JSON.stringify(name)}:`,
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
  convert({ line, cells }: CsvRecord): string | RowFault {
    const { readers, nulls } = this;
    const fault = this.faultOfShape(cells);
    if (fault) return fault;
    let members = '';
    for (let index = 0; index < readers.length; index++) {
      const cell = cells[index];
      if (!cell || nulls?.has(cell)) continue;
      const { key, isText, isJson, convention } = readers[index]!;
      if (!isText && cell.length <= 'null'.length && NULL_WORD.test(cell)) continue;
      const text = convention ? convention.read(cell) : cell;
      if (typeof text !== 'string') return this.explain(text, line, index, cell);
      members += (members ? ',' : '') + key + (isJson && isJsonText(text) ? text : JSON.stringify(text));
    }
    return `{${members}}`;
  }

  private faultOfShape(cells: readonly string[]): RowFault | undefined {
    const { columns, minCells, isDamaged } = this.shape;
    const isLong = cells.length > columns.length && cells.slice(columns.length).some(Boolean);
    if (isLong || cells.length < minCells) {
      const column = isLong
        ? `; column ${columns.length + 1} has no name`
        : `; column ${columns[cells.length]!.name} is missing`;
      return {
        code: 'invalid_csv',
        message: `The row has ${cells.length} cells and the header ${minCells}${column}`,
      };
    }
    const damaged = isDamaged ? cells.findIndex((cell) => cell.includes('\ufffd')) : -1;
    if (damaged < 0) return undefined;
    const message = `Column ${columns[damaged]!.name} is not valid UTF-8; if the file is in another encoding, set source.encoding`;
    return { code: 'invalid_utf8', message };
  }

  private customFor(
    cell: string,
    spelling: Spelling | undefined,
    types: readonly ColumnType[],
  ): string | undefined {
    if (spelling === DATES) return /^\d+\. ?\d+\./.test(cell) ? 'dmy' : undefined;
    // Semicolons are the mark of a spreadsheet in a country of decimal commas, but no proof.
    if (this.shape.delimiter === ';') return undefined;
    return cell.includes('.') || types.every(({ kind }) => WHOLE_NUMBERS.has(kind)) ? 'point' : undefined;
  }

  /** Only a plain contradiction of the config is the row's fault. Any other doubt is the whole file's. */
  private explain({ doubt }: Doubt, line: number, index: number, cell: string): RowFault {
    const { fileName, columns } = this.shape;
    const { spelling } = this.readers[index]!.convention!;
    const { name } = columns[index]!;
    const setting = `source.csv.${spelling.setting}`;
    if (doubt === 'against the config')
      return {
        code: 'type_mismatch',
        message: `Column ${name} is not written as ${setting}: ${this.config[spelling.setting]} says`,
      };
    const place = `${fileName}, line ${line}, column ${name}`;
    const readings = Object.entries(spelling.readingsOf(cell) ?? {});
    if (doubt === 'mixed') {
      const message = `${place}: ${cell} is written another way than the cells above it`;
      throw new WeirError('failed', 'mixed_spellings', message, {
        hint: `Nothing was loaded. Set ${setting} to say which way is right.`,
      });
    }
    const message = `${place}: ${cell} is ambiguous: it may be ${readings.map(([, text]) => text).join(' or ')}`;
    throw new AmbiguousCell('failed', 'ambiguous_value', message, {
      hint: `Nothing was loaded. Set ${setting} to ${readings.map(([convention]) => convention).join(' or ')}.`,
    });
  }
}
