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
  itemColumn,
  offsetColumn,
  partitionColumn,
  type RecordColumn,
  rawColumn,
  readWholeKey,
  timestampColumn,
  topicColumn,
} from '../records/record-columns.ts';
import { type Drops, readsDropped } from '../reshape/reshaping.ts';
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
 * the whole of a change event, or of a message that is split.
 */
const READERS = ['message', 'aside', 'envelope', 'key', 'keyAsMessage', 'keyFields'] as const;
export type Reader = (typeof READERS)[number];

export function isScalarVariable({ name, isVariable }: ScopedName): boolean {
  return isVariable && SCALAR_VARIABLES.has(name.toLowerCase());
}

/** Where a reader looks, if not at the stored form of its usual part. */
export interface Place {
  /** Set to read dropped fields. */
  readonly isOriginal?: boolean | undefined;
  /** For the `envelope`: a place in the items' `scopes`. */
  readonly level?: number | undefined;
}

interface Wanted extends Place {
  readonly reader: Reader;
  readonly input: DecodeInput;
  readonly slot: number;
}

/** Hands out slots, and gathers what the decoders and the records must supply. Nothing is read twice. */
export class Inputs {
  readonly steps: Step[] = [];
  private readonly slotsByKey = new Map<string, Slot>();
  private readonly wanted: Wanted[] = [];
  private slotCount = 0;

  constructor(private readonly rules: Pick<RowRules, 'encodings' | 'reshaping' | 'timeZone'>) {}

  newSlot(type: ColumnType): Slot {
    return { index: this.slotCount++, type };
  }

  readsDropped(within: keyof Drops, path: readonly string[], type: ColumnType): boolean {
    const drop = this.rules.reshaping?.drop;
    return drop !== undefined && readsDropped(drop[within], path, type);
  }

  decoded(reader: Reader, input: DecodeInput, { isOriginal = false, level }: Place = {}): Slot {
    const { path, type, decoding } = input;
    return this.once(
      [
        reader,
        isOriginal,
        level,
        path,
        formatColumnType(type),
        decoding?.isExact ?? false,
        decoding?.rescues ?? false,
      ],
      () => {
        const slot = this.newSlot(input.type);
        this.wanted.push({ reader, isOriginal, level, input, slot: slot.index });
        return slot;
      },
    );
  }

  /** What is read from the message's value. */
  get ofMessage(): { input: DecodeInput; slot: number }[] {
    return ['message', 'aside'].flatMap((name) => this.wanted.filter(({ reader }) => reader === name));
  }

  scalarVariable(name: string): Slot {
    return this.fromRecord([name.toLowerCase()], SCALAR_VARIABLES.get(name.toLowerCase())!);
  }

  ofEvent(name: keyof typeof EVENT_COLUMNS): Slot {
    return this.fromRecord(['event', name], () => EVENT_COLUMNS[name]);
  }

  item(): Slot {
    return this.fromRecord(['item'], itemColumn);
  }

  rawValue(): Slot {
    return this.fromRecord(['$value'], () => rawColumn('values'));
  }

  /** A key is mostly plain text, so it is decoded only when something is wanted from inside it. */
  key(path: readonly string[], type: ColumnType): Slot {
    const isOriginal = this.readsDropped('key', path, type);
    if (path.length > 0 || isNested(type))
      return this.decoded('key', { path, type, nullable: true }, { isOriginal });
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
      return this.fromRecord(
        ['header', path.join('.')],
        () => headerColumn(path.join('.')),
        this.readsDropped('headers', path, { kind: 'binary' }),
      );
    if (type.kind === 'array') return this.fromRecord(['header list'], headerListColumn);
    return this.fromRecord(['header map'], headerMapColumn);
  }

  /** The message is always decoded, even with nothing wanted from it: a malformed one is a bad record. */
  feeds(unknownFields: DecodePlan['unknownFields'], rescuedSlot: number | undefined): Feed[] {
    const groups = new Map<string, Place & { reader: Reader; wanted: Wanted[] }>();
    const groupOf = ({ reader, isOriginal = false, level }: Place & { reader: Reader }): Wanted[] => {
      const name = String([reader, isOriginal, level]);
      if (!groups.has(name)) groups.set(name, { reader, isOriginal, level, wanted: [] });
      return groups.get(name)!.wanted;
    };
    groupOf({ reader: 'message' });
    for (const each of this.wanted) groupOf(each).push(each);
    const inOrder = [...groups.values()].sort(
      (a, b) => READERS.indexOf(a.reader) - READERS.indexOf(b.reader),
    );
    return inOrder.map(({ reader, isOriginal = false, level, wanted }) => ({
      part: reader.startsWith('key') ? 'keys' : reader === 'envelope' ? (level ?? 'values') : 'messages',
      isOriginal,
      decoder: this.decoderFor(
        reader,
        wanted.map(({ input }) => input),
        unknownFields,
      ),
      slots: wanted.map(({ slot }) => slot),
      rescuedSlot: reader === 'message' ? rescuedSlot : undefined,
      countsIgnoredFields: reader === 'message',
    }));
  }

  private decoderFor(
    reader: Reader,
    inputs: readonly DecodeInput[],
    unknownFields: DecodePlan['unknownFields'],
  ): RecordDecoder {
    const { encodings, reshaping, timeZone } = this.rules;
    const plan: DecodePlan = { inputs, unknownFields: 'ignore', timeZone };
    const ofRows = encodings.areChangeEvents ? createChangeRowDecoder : undefined;
    switch (reader) {
      case 'message':
      case 'aside': {
        const own = reader === 'message' ? { ...plan, unknownFields } : plan;
        if (reshaping?.transform) return createJsonDecoder(own);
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

  private fromRecord(key: unknown[], create: () => RecordColumn, isOriginal = false): Slot {
    return this.once(key, () => {
      const column = create();
      const slot = this.newSlot(column.type);
      this.steps.push(({ chunk, records, columns }) => {
        columns[slot.index] = column.read((isOriginal && chunk.original) || chunk, records);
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
