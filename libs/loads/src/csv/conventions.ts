/** Decides what `1,234` or `03/04/2026` means: by the config, else by the file's other cells. Otherwise the load fails. */
import type { RowFault } from '@weir/columns';
import type { CsvConfig } from '@weir/config';
import { WeirError } from '@weir/runtime';
import { dateReadings, type Interpretations, numberReadings } from './spellings.ts';

export interface Spelling {
  readonly setting: 'decimal' | 'dateOrder';
  readonly conventions: readonly string[];
  readingsOf(cell: string): Interpretations;
}

export const NUMBERS: Spelling = {
  setting: 'decimal',
  conventions: ['point', 'comma'],
  readingsOf: numberReadings,
};
export const DATES: Spelling = {
  setting: 'dateOrder',
  conventions: ['dmy', 'mdy', 'ymd'],
  readingsOf: dateReadings,
};

/** What the cells of one column, or of a whole file, have shown. */
export class Evidence {
  /** The conventions that explain every cell so far. */
  possible: readonly string[];

  constructor(spelling: Spelling) {
    this.possible = spelling.conventions;
  }

  note(readings: Interpretations): void {
    if (typeof readings === 'object' && !this.possible.every((convention) => convention in readings))
      this.possible = this.possible.filter((convention) => convention in readings);
  }
}

/** Why a cell has no one meaning. */
export type Ambiguity = { readonly doubt: 'ambiguous' | 'mixed' | 'against the config' };

/** A cell that only more of the file, or the config, can settle. */
export class AmbiguousCell extends WeirError {}

export interface CellPlace {
  readonly fileName: string;
  readonly line: number;
  readonly name: string;
  /** Set where the cell may be of a field under `drop`, which no message may quote. */
  readonly isSecret: boolean;
}

export class ColumnConvention {
  private readonly evidence: Evidence;
  private readonly stated: string | undefined;
  /** The convention by which an ambiguous cell has been read. Every other cell must then agree. */
  private reliedOn: string | undefined;

  constructor(
    readonly spelling: Spelling,
    private readonly ofFile: Evidence,
    config: CsvConfig,
    /** The customary convention, if there is one, for a cell that nothing in the file decides. */
    private readonly customFor: (cell: string) => string | undefined,
  ) {
    this.evidence = new Evidence(spelling);
    this.stated = config[spelling.setting];
  }

  observe(cell: string): Interpretations {
    const readings = this.spelling.readingsOf(cell);
    this.evidence.note(readings);
    this.ofFile.note(readings);
    return readings;
  }

  /** A cell that no convention explains comes back as it is, for the decoder to judge. */
  read(cell: string): string | Ambiguity {
    const readings = this.observe(cell);
    if (typeof readings !== 'object') return readings ?? cell;
    if (this.stated) return readings[this.stated] ?? { doubt: 'against the config' };
    if (this.reliedOn) return readings[this.reliedOn] ?? { doubt: 'mixed' };
    const conventions = Object.keys(readings);
    if (conventions.length === 1) return readings[conventions[0]!]!;
    this.reliedOn = this.choose(conventions, cell);
    return this.reliedOn ? readings[this.reliedOn]! : { doubt: 'ambiguous' };
  }

  /** A cell that contradicts the config makes a bad row. Any other ambiguity fails the whole file. */
  explain({ doubt }: Ambiguity, cell: string, { fileName, line, name, isSecret }: CellPlace): RowFault {
    const { spelling } = this;
    const setting = `source.csv.${spelling.setting}`;
    if (doubt === 'against the config')
      return {
        code: 'type_mismatch',
        message: `Column ${name} is not written as ${setting}: ${this.stated} says`,
      };
    const place = `${fileName}, line ${line}, column ${name}`;
    const readings = Object.entries(spelling.readingsOf(cell) ?? {});
    if (doubt === 'mixed') {
      const message = `${place}: ${isSecret ? 'the cell' : cell} is written another way than the cells above it`;
      throw new WeirError('failed', 'mixed_spellings', message, {
        hint: `Nothing was loaded. Set ${setting} to say which way is right.`,
      });
    }
    const meanings = readings.map(([, text]) => text).join(' or ');
    const message = isSecret
      ? `${place}: the cell is ambiguous`
      : `${place}: ${cell} is ambiguous: it may be ${meanings}`;
    throw new AmbiguousCell('failed', 'ambiguous_value', message, {
      hint: `Nothing was loaded. Set ${setting} to ${readings.map(([convention]) => convention).join(' or ')}.`,
    });
  }

  private choose(conventions: readonly string[], cell: string): string | undefined {
    const inColumn = conventions.filter((each) => this.evidence.possible.includes(each));
    if (inColumn.length <= 1) return inColumn[0];
    const inFile = inColumn.filter((each) => this.ofFile.possible.includes(each));
    return inFile.length <= 1 ? inFile[0] : inFile.find((each) => each === this.customFor(cell));
  }
}
