import {
  type ColumnType,
  DateTimeText,
  isNumeric,
  joinRanges,
  NO_NUMBERS,
  type NumberRange,
  rangeOfNumber,
  typeForNumbers,
} from '@weir/columns';
import { TEXT, typesForNumbers } from '../readers/retypes.ts';
import { dateReadings, numberReadings } from './spellings.ts';

/** A postal code, a telephone number, an address or a hash such as `12e3` is not a quantity. */
const CODE = /^(\+|[-(]?0\d)|^\d[\d ]* [\d ]*$|^\d{1,3}(\.\d{3}){3}$|^\d+e\d+$/i;
const NOT_FINITE = /^(NaN|-?(inf|Infinity))$/;
const VERSION = /^\d\d?\.\d\d?$/;
/** Under these, `1.10` is not `1.1`. */
const NUMBERING =
  /(^|[^a-z])(ver|version|revision|release|build|section|chapter|clause)s?([^a-z]+(no|nr|number))?\W*$/;

const dateTime = new DateTimeText();

export type Convention = 'point' | 'comma';
const CONVENTIONS: readonly Convention[] = ['point', 'comma'];

/** The cells of a column as numbers under one convention. */
interface Numbers {
  range: NumberRange;
  hasPoint: boolean;
  explainsAll: boolean;
}

/** Which types hold every cell of a column that the config does not declare. */
export class TypeGuess {
  private isEmpty = true;
  private readonly may = { boolean: true, number: true, date: true, timestamp: true, local: true };
  private readonly numbers: Record<Convention, Numbers> = {
    point: { range: NO_NUMBERS, hasPoint: false, explainsAll: true },
    comma: { range: NO_NUMBERS, hasPoint: false, explainsAll: true },
  };
  /** The cells, while they all may be versions. */
  private versions: Set<string> | undefined = new Set();
  private readonly isNumbering: boolean;

  constructor(heading: string) {
    this.isNumbering = NUMBERING.test(heading.replace(/(?<=[a-z])(?=[A-Z])/g, ' ').toLowerCase());
  }

  add(cell: string): void {
    const { may } = this;
    this.isEmpty = false;
    may.boolean &&= /^(true|false)$/i.test(cell);
    may.number &&= this.addNumber(cell);
    if (!may.timestamp) return;
    // Three short numbers may as well be a version, and so may `2026.3.1`.
    const mayBeDate = /\d{4}|[a-z]{3}|\//i.test(cell) && !(this.isNumbering && cell.includes('.'));
    const readings = mayBeDate ? dateReadings(cell) : undefined;
    const time = typeof readings === 'object' ? Object.values(readings)[0] : readings;
    const bytes = Buffer.from(time ?? '');
    may.timestamp = dateTime.scan(bytes, 0, bytes.length) && !dateTime.isLeapSecond;
    may.local &&= may.timestamp && !dateTime.hasOffset;
    may.date &&= may.timestamp && !dateTime.hasTime;
  }

  /** Then no further cell can tell anything. */
  get isText(): boolean {
    const { may } = this;
    return !may.boolean && !may.number && !may.timestamp;
  }

  /** The conventions that explain all its numbers. Both, if it is no column of numbers. */
  get conventions(): readonly Convention[] {
    return CONVENTIONS.filter((each) => !this.may.number || this.numbers[each].explainsAll);
  }

  /** The narrowest, for a new column. `likely` are the conventions that the rest of the file leaves open. */
  type(likely: readonly Convention[] = CONVENTIONS): ColumnType {
    const { may } = this;
    if (this.isEmpty) return TEXT;
    if (may.boolean) return { kind: 'boolean' };
    if (!this.isNumbers) return may.timestamp ? { kind: may.date ? 'date' : 'timestamp' } : TEXT;
    const { range, hasPoint } = this.numbersUnder(likely);
    // Whole numbers beyond a long are card or account numbers.
    if (!hasPoint) return range.fitsLong ? { kind: 'long' } : TEXT;
    return typeForNumbers(range, { kind: 'float' }) ?? TEXT;
  }

  /** What a column of the type `current` must become, the best first. None if it holds the cells. */
  widerTypes(current: ColumnType, likely: readonly Convention[] = CONVENTIONS): ColumnType[] {
    const { may } = this;
    if (this.isEmpty) return [];
    if (isNumeric(current))
      return this.isNumbers ? typesForNumbers(this.numbersUnder(likely).range, current) : [TEXT];
    const { kind } = current;
    if (kind === 'timestamp_ntz') return may.local ? [] : [TEXT];
    return (kind === 'boolean' || kind === 'date' || kind === 'timestamp') && !may[kind] ? [TEXT] : [];
  }

  /** A column that has both `1.1` and `1.10` tells them apart. */
  private get isNumbers(): boolean {
    const versions = this.versions ?? new Set<string>();
    return this.may.number && ![...versions].some((cell) => !cell.endsWith('0') && versions.has(`${cell}0`));
  }

  private numbersUnder(likely: readonly Convention[]): Omit<Numbers, 'explainsAll'> {
    const own = this.conventions;
    const conventions = [own.filter((each) => likely.includes(each)), own, CONVENTIONS].find(
      ({ length }) => length > 0,
    )!;
    const all = conventions.map((each) => this.numbers[each]);
    return {
      range: all.map(({ range }) => range).reduce(joinRanges),
      hasPoint: all.some(({ hasPoint }) => hasPoint),
    };
  }

  private addNumber(cell: string): boolean {
    if (CODE.test(cell) || (this.isNumbering && /\.\d*0$/.test(cell))) return false;
    const readings = NOT_FINITE.test(cell) ? 'NaN' : numberReadings(cell);
    if (readings === undefined) return false;
    this.versions = VERSION.test(cell) ? this.versions?.add(cell) : undefined;
    const shared = typeof readings === 'string' ? rangeOfNumber(readings) : undefined;
    for (const convention of CONVENTIONS) {
      const numbers = this.numbers[convention];
      const text = typeof readings === 'string' ? readings : readings[convention];
      numbers.explainsAll &&= text !== undefined;
      if (text === undefined) continue;
      numbers.range = joinRanges(numbers.range, shared ?? rangeOfNumber(text));
      numbers.hasPoint ||= /[.eN]/i.test(text);
    }
    return true;
  }
}
