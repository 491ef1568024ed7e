/** What every decoder takes and gives, its limits, and its faults. */
import {
  type Column,
  type ColumnType,
  type Decoding,
  formatColumnType,
  type RowFault,
  type TextFault,
} from '@weir/columns';
import type { MessageSchema } from './schemas/message-schema.ts';

/** One value to take from each message. Inputs may share a path, or lie inside one another. */
export interface DecodeInput {
  /** Field names from the top of the message, in any letter case but best as spelled. Empty for all of it. */
  readonly path: readonly string[];
  readonly type: ColumnType;
  readonly nullable: boolean;
  /** For the path's last step, and for those before it. */
  readonly decoding?: Decoding | undefined;
  readonly via?: readonly (Decoding | undefined)[] | undefined;
}

export interface DecodePlan {
  readonly inputs: readonly DecodeInput[];
  /** What to do with a field, at any depth, that no input takes. */
  readonly unknownFields: 'rescue' | 'ignore' | 'reject';
  /** For JSON that was rescued before, where an unknown `[]` or `{}` may be the misfit of another column. */
  readonly rescuesVacant?: boolean | undefined;
  /** For times written with no zone, and dates taken from timestamps. */
  readonly timeZone: string;
}

export interface DecodedColumns {
  readonly length: number;
  /** One for each input. */
  readonly columns: readonly Column[];
  /** Under `rescue`: each row's unknown fields and misfits as a JSON object, nested as in the message, or null. */
  readonly rescued: Column | undefined;
  /** Under `ignore`: how many rows had a field dropped. */
  readonly rowsWithIgnoredFields: number;
}

/** Where each of many messages lies. One that starts below 0 is absent. */
export interface MessageList {
  readonly bytes: readonly Uint8Array[];
  readonly starts: Int32Array;
  readonly ends: Int32Array;
}

/** Turns messages into columns, with no object or string per record. */
export interface RecordDecoder {
  /** Appends one row, or returns why not and leaves no trace in the columns. */
  decode(bytes: Uint8Array, start: number, end: number, schema?: MessageSchema): RowFault | undefined;
  /**
   * As `decode` on the `chosen` messages from `first` on, but faster. It stops at any time, and always before a
   * message that has a fault or is absent. Returns how many it took, each as one row.
   */
  decodeRun?(messages: MessageList, chosen: Int32Array, first: number): number;
  /** Hands over the rows so far and starts again. Their buffers are valid until the next `decode`. */
  finish(): DecodedColumns;
}

/** The largest message that is decoded. */
export const MAX_RECORD_BYTES: number = 16 << 20;

/** The most objects and arrays that may enclose a value. */
export const MAX_NESTING_DEPTH = 128;

// A fault's text names fields but never quotes values, since it may reach a log.

export type FaultCode =
  | 'invalid_json'
  | 'invalid_utf8'
  | 'record_too_large'
  | 'nesting_too_deep'
  | 'type_mismatch'
  | 'out_of_range'
  | 'missing_value'
  | 'unknown_field';

/** Gains its path on the way out of the readers, so a good record spends nothing on it. */
export interface Fault {
  readonly code: FaultCode;
  /** Follows the field's name in the message. */
  readonly problem: string;
  readonly path: (string | number)[];
  readonly misfit?: RowFault['misfit'];
}

const MAX_NAME_LENGTH = 100;
const MAX_PATH_STEPS = 12;

export function toRowFault({ code, problem, path, misfit }: Fault): RowFault {
  const steps = path.slice(0, MAX_PATH_STEPS).map((step, i) => {
    if (typeof step === 'number') return `[${step}]`;
    const name = [...step.slice(0, 2 * MAX_NAME_LENGTH)].slice(0, MAX_NAME_LENGTH).join('');
    return i > 0 ? `.${name}` : name;
  });
  const subject = path.length > 0 ? `Field ${JSON.stringify(steps.join(''))}` : 'The message';
  return { code, message: `${subject} ${problem}`, ...(misfit && { misfit }) };
}

export function tooLarge(sizeBytes: number): Fault {
  return {
    code: 'record_too_large',
    problem: `has ${sizeBytes} bytes; the limit is ${MAX_RECORD_BYTES}`,
    path: [],
  };
}

export function halfPair(): Fault {
  return { code: 'invalid_utf8', problem: 'has half of a surrogate pair, which UTF-8 cannot hold', path: [] };
}

export function wouldChange(type: ColumnType, found: string): Fault {
  const problem = `is ${found} that its ${formatColumnType(type)} column would change; see weir table alter --type`;
  return { code: 'type_mismatch', problem, path: [] };
}

export function mismatch(type: ColumnType, found: string): Fault {
  return { code: 'type_mismatch', problem: `is ${found}, not ${expectation(type, found)}`, path: [] };
}

export function textFault(type: ColumnType, fault: TextFault, found: string): Fault {
  if (fault === 'malformed') return mismatch(type, found);
  const name = formatColumnType(type);
  if (fault === 'out_of_range') return { code: fault, problem: `is outside the range of ${name}`, path: [] };
  const problem =
    type.kind === 'decimal'
      ? `has more fraction digits than ${name} holds; raise the scale, or round it with "from: cast(... as ${name})"`
      : `has a fraction, which ${name} cannot hold`;
  return { code: 'type_mismatch', problem, path: [] };
}

function expectation(type: ColumnType, found: string): string {
  switch (type.kind) {
    case 'struct':
    case 'map':
      return 'a JSON object';
    case 'array':
      return 'a JSON array';
    case 'binary':
      return 'base64 text';
    case 'date':
    case 'timestamp':
    case 'timestamp_ntz':
      return found === 'a number'
        ? `an ISO 8601 ${type.kind}; state its unit with "from: timestamp_millis(...)", or timestamp_seconds or timestamp_micros`
        : `an ISO 8601 ${type.kind} such as ${type.kind === 'date' ? '2026-03-01' : '2026-03-01T12:00:00Z'}`;
    default:
      return `a value of type ${formatColumnType(type)}`;
  }
}
