import { type ColumnType, formatColumnType } from '@weir/columns';
import { isNested, type ScopedName, type Slot } from '@weir/expressions';
import {
  createChangeRowDecoder,
  createJsonDecoder,
  type DecodeInput,
  type DecodePlan,
  KeyDecoder,
  type RecordDecoder,
} from '@weir/formats';
import { EVENT_COLUMNS } from '../cdc/change-events.ts';
import { createDecoder, hasSchemas } from '../plan/encodings.ts';
import type { RowRules } from '../plan/plan.ts';
import {
  fileColumn,
  headerColumn,
  headerListColumn,
  headerMapColumn,
  offsetColumn,
  partitionColumn,
  type RecordColumn,
  rawColumn,
  readWholeKey,
  timestampColumn,
  topicColumn,
} from '../records/record-columns.ts';
import type { Feed, Step } from './program.ts';

const SCALAR_VARIABLES = new Map([
  ['$topic', topicColumn],
  ['$partition', partitionColumn],
  ['$offset', offsetColumn],
  ['$timestamp', timestampColumn],
  ['$file', fileColumn],
]);

export const VARIABLE_NAMES: readonly string[] = ['$value', '$key', '$headers', ...SCALAR_VARIABLES.keys()];

/**
 * Which decoder takes an input. The message's own decoder knows which fields are unknown. An `aside` is read
 * in a pass of its own, so that the field stays unknown to that decoder. `keyAsMessage` finds the message's
 * fields in the Kafka key, and `keyFields` also insists that the key has no others. The `envelope` is
 * the whole of a change event.
 */
const READERS = ['message', 'aside', 'envelope', 'key', 'keyAsMessage', 'keyFields'] as const;
export type Reader = (typeof READERS)[number];

export function isScalarVariable({ name, isVariable }: ScopedName): boolean {
  return isVariable && SCALAR_VARIABLES.has(name.toLowerCase());
}

/** Hands out slots, and gathers what the decoders and the records must supply. Nothing is read twice. */
export class Inputs {
  readonly steps: Step[] = [];
  private readonly slotsByKey = new Map<string, Slot>();
  private readonly wanted: Record<Reader, { input: DecodeInput; slot: number }[]> = {
    message: [],
    aside: [],
    envelope: [],
    key: [],
    keyAsMessage: [],
    keyFields: [],
  };
  private slotCount = 0;

  constructor(private readonly rules: Pick<RowRules, 'encodings' | 'timeZone'>) {}

  newSlot(type: ColumnType): Slot {
    return { index: this.slotCount++, type };
  }

  decoded(reader: Reader, input: DecodeInput): Slot {
    const { path, type, decoding } = input;
    return this.once(
      [reader, path, formatColumnType(type), decoding?.isExact ?? false, decoding?.rescues ?? false],
      () => {
        const slot = this.newSlot(input.type);
        this.wanted[reader].push({ input, slot: slot.index });
        return slot;
      },
    );
  }

  /** What is read from the message's value. */
  get ofMessage(): { input: DecodeInput; slot: number }[] {
    return [...this.wanted.message, ...this.wanted.aside];
  }

  scalarVariable(name: string): Slot {
    return this.fromRecord([name.toLowerCase()], SCALAR_VARIABLES.get(name.toLowerCase())!);
  }

  ofEvent(name: keyof typeof EVENT_COLUMNS): Slot {
    return this.fromRecord(['event', name], () => EVENT_COLUMNS[name]);
  }

  rawValue(): Slot {
    return this.fromRecord(['$value'], () => rawColumn('values'));
  }

  /** A key is mostly plain text, so it is decoded only when something is wanted from inside it. */
  key(path: readonly string[], type: ColumnType): Slot {
    if (path.length > 0 || isNested(type)) return this.decoded('key', { path, type, nullable: true });
    if (type.kind === 'binary' || !hasSchemas(this.rules.encodings.keys)) {
      return this.fromRecord(['$key'], () => rawColumn('keys'));
    }
    return this.once(['$key as text'], () => {
      const slot = this.newSlot({ kind: 'binary' });
      this.steps.push(readWholeKey(slot.index));
      return slot;
    });
  }

  /** Headers do not nest, so dots are part of the name. */
  headers(path: readonly string[], type: ColumnType): Slot {
    if (path.length > 0)
      return this.fromRecord(['header', path.join('.')], () => headerColumn(path.join('.')));
    if (type.kind === 'array') return this.fromRecord(['header list'], headerListColumn);
    return this.fromRecord(['header map'], headerMapColumn);
  }

  /** The message is always decoded, even with nothing wanted from it: a malformed one is a bad record. */
  feeds(unknownFields: DecodePlan['unknownFields'], rescuedSlot: number | undefined): Feed[] {
    const readers = READERS.filter((reader) => reader === 'message' || this.wanted[reader].length > 0);
    return readers.map((reader) => ({
      part: reader.startsWith('key') ? 'keys' : reader === 'envelope' ? 'values' : 'messages',
      decoder: this.decoderFor(reader, unknownFields),
      slots: this.wanted[reader].map(({ slot }) => slot),
      rescuedSlot: reader === 'message' ? rescuedSlot : undefined,
      countsIgnoredFields: reader === 'message',
    }));
  }

  private decoderFor(reader: Reader, unknownFields: DecodePlan['unknownFields']): RecordDecoder {
    const { encodings, timeZone } = this.rules;
    const inputs = this.wanted[reader].map(({ input }) => input);
    const plan: DecodePlan = { inputs, unknownFields: 'ignore', timeZone };
    const ofRows = encodings.areChangeEvents ? createChangeRowDecoder : undefined;
    switch (reader) {
      case 'message':
      case 'aside': {
        const own = reader === 'message' ? { ...plan, unknownFields } : plan;
        return ofRows?.(own) ?? createDecoder(encodings.values, own);
      }
      case 'envelope':
        return createDecoder(encodings.values, plan);
      case 'key':
        return createDecoder(encodings.keys, plan);
      case 'keyAsMessage':
        return new KeyDecoder(plan, ofRows ?? createJsonDecoder);
      case 'keyFields':
        return new KeyDecoder({ ...plan, unknownFields: 'reject' }, ofRows ?? createJsonDecoder);
    }
  }

  private fromRecord(key: unknown[], create: () => RecordColumn): Slot {
    return this.once(key, () => {
      const column = create();
      const slot = this.newSlot(column.type);
      this.steps.push(({ chunk, records, columns }) => {
        columns[slot.index] = column.read(chunk, records);
      });
      return slot;
    });
  }

  private once(key: unknown[], create: () => Slot): Slot {
    const text = JSON.stringify(key);
    const slot = this.slotsByKey.get(text) ?? create();
    this.slotsByKey.set(text, slot);
    return slot;
  }
}
