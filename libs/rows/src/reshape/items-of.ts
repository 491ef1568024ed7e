/** The stage between a batch's records and its chunks, for the pipelines that explode, transform or drop. */
import type { RowFault } from '@weir/columns';
import {
  type DropPaths,
  dropsInSchema,
  type Element,
  Exploder,
  fieldsOfElements,
  fieldsWithout,
  jsonOfMessage,
  type MessageSchema,
} from '@weir/formats';
import { ABSENT, type RecordCursor } from '@weir/kafka';
import { needMemory, OBJECT_BYTES, WeirError } from '@weir/runtime';
import {
  type BindSchema,
  type ChunkPlan,
  type ForEachRecord,
  RecordChunk,
  type RecordSource,
} from '../records/record-chunk.ts';
import { type FunctionRows, functionRows } from './function-rows.ts';
import type { Body, Item, ItemCursor, Selection } from './item.ts';
import { bodyWithout, isFault, NO_BYTES, type Redacted, redact } from './redact.ts';
import type { Reshaping } from './reshaping.ts';

type Visit = Parameters<ForEachRecord>[0];

const EMPTY: Body = { bytes: NO_BYTES, schema: undefined };

const SHARED_KEY: RowFault = {
  code: 'transform_failed',
  message:
    'The transform returned several rows, which would all have the Kafka key as their key; set write.key',
};

export const ITEMS_CHANGED: RowFault = {
  code: 'items_changed',
  message:
    'The record no longer gives the item that was rejected, and its other items are stored; use weir rebuild',
};

/** A function's rows by batch, so that it is called once however many passes it takes to find the columns. */
const remembered = new WeakMap<ForEachRecord, FunctionRows[][]>();

/** Visits the items of the records, and tells `onNone` of each record that has none. Throws `SchemasNeeded`. */
export function itemsOf(
  plan: ChunkPlan,
  records: ForEachRecord,
  bind?: BindSchema,
  onNone: (source: RecordSource) => void = () => {},
): ForEachRecord {
  const { reshaping } = plan;
  if (!reshaping) return records;
  if (!remembered.has(records)) remembered.set(records, []);
  return (visit) => {
    // A function must see a field under the same name whatever the table's columns are.
    const chunk = new RecordChunk(plan, reshaping.transform ? undefined : bind);
    const splitter = new Splitter(plan, reshaping, chunk, visit, onNone);
    const results = remembered.get(records)!;
    const selections: (Selection | undefined)[] = [];
    let chunks = 0;
    const flush = (): void => {
      const values = selections.map((_, record) => splitter.valueAt(record));
      if (reshaping.transform) results[chunks] ??= splitter.transform(values, selections);
      for (const [record, value] of values.entries())
        splitter.split(record, value, selections[record], results[chunks]?.[record]);
      chunks++;
      selections.length = 0;
      chunk.clear();
    };
    records((source, record) => {
      selections.push(record.selection);
      chunk.add(source, record);
      if (chunk.isFull) flush();
    });
    if (chunk.length > 0) flush();
  };
}

/** The part of an item that differs between a record and its redacted copy. */
type Scopes = readonly Body[];

interface Derived {
  readonly whole: MessageSchema;
  readonly element: MessageSchema;
  readonly drops: DropPaths;
}

class Splitter {
  private readonly isRaw: boolean;
  private readonly exploders: readonly Exploder[];
  private readonly schemas = new Map<MessageSchema, Derived>();

  constructor(
    private readonly plan: ChunkPlan,
    private readonly reshaping: Reshaping,
    private readonly chunk: RecordChunk,
    private readonly visit: Visit,
    private readonly onNone: (source: RecordSource) => void,
  ) {
    const { explode } = reshaping;
    this.isRaw = plan.encodings.values.kind === 'raw';
    this.exploders = explode ? [new Exploder(explode), new Exploder(explode)] : [];
  }

  /** The message as JSON, with the schema that it came with. Undefined for a tombstone. */
  valueAt(record: number): Body | undefined {
    const { chunk } = this;
    if (chunk.values.isAbsent(record)) return undefined;
    const bodies = chunk.bodies('values');
    const { starts, ends } = bodies ?? chunk.values;
    const bytes = (bodies ?? chunk).bytes[record]!.subarray(starts[record], ends[record]);
    const schema = bodies?.schemas[record];
    if (!schema || isFault(schema)) return { bytes, schema };
    const json = jsonOfMessage(schema, bytes, 0, bytes.length);
    if (!(json instanceof Uint8Array)) return { bytes: NO_BYTES, schema: json };
    needMemory(json.length);
    return { bytes: new Uint8Array(json), schema: this.schemasOf(schema).whole };
  }

  transform(
    values: readonly (Body | undefined)[],
    selections: readonly (Selection | undefined)[],
  ): FunctionRows[] {
    const isKnown = (record: number): boolean =>
      [...(selections[record]?.returned?.values() ?? [{ isPartial: true }])].every(
        ({ isPartial }) => !isPartial,
      );
    const wanted = values.map((value, record) => (isKnown(record) ? undefined : value));
    return functionRows(this.reshaping, this.chunk, wanted, this.isRaw);
  }

  split(
    record: number,
    value: Body | undefined,
    selection: Selection | undefined,
    rows: FunctionRows | undefined,
  ): void {
    const { chunk, reshaping } = this;
    const source = chunk.sources[record]!;
    const given = chunk.cursorAt(record);
    const redacted = reshaping.drop && this.redacted(record, value ?? EMPTY);
    const siblings = { left: 0 };
    let count = 0;
    const emit = (
      index: number | undefined,
      scopes: Scopes,
      originals: Scopes,
      isOnlyRow?: boolean,
    ): void => {
      if (index !== undefined && selection?.has(index) === false) return;
      needMemory(4 * OBJECT_BYTES);
      count++;
      const original = redacted && withItem(given, { index, scopes: originals });
      const { key, unsearched } = redacted ?? {};
      this.visit(
        source,
        withItem(redacted?.cursor ?? given, {
          index,
          scopes,
          isOnlyRow,
          siblings,
          key,
          unsearched,
          original,
        }),
      );
    };
    const whole = value ?? EMPTY;
    const stored = redacted?.value ?? whole;

    if (!value || !reshaping.splitBy) emit(undefined, [stored], [whole]);
    else if (rows) {
      const bodies = this.bodiesOf(rows, selection, this.dropsIn(whole));
      siblings.left = bodies.size;
      for (const [index, body] of bodies) {
        const row = reshaping.drop ? bodyWithout(body, this.dropsIn(whole), undefined) : body;
        emit(index, [stored, row], [whole, body], bodies.size === 1 && !selection?.returned);
      }
    } else if (isFault(stored.schema)) emit(undefined, [stored], [stored]);
    else {
      const schema = stored.schema && this.schemasOf(stored.schema).element;
      const scopesOf = (message: Body, { levels, fault }: Element): Scopes => [
        message,
        ...levels.map((bytes) => ({ bytes, schema })),
        ...(fault ? [{ bytes: levels.at(-1) ?? NO_BYTES, schema: fault }] : []),
      ];
      // No dropped field is on the way to the array, so both have the same elements.
      const originals = redacted && this.exploders[1]!.elementsOf(whole.bytes);
      for (const element of this.exploders[0]!.elementsOf(stored.bytes))
        emit(
          element.index,
          scopesOf(stored, element),
          originals ? scopesOf(whole, originals.next().value) : [],
        );
    }
    if (count === 0) this.onNone(source);
  }

  /** By index, which is undefined for a fault of the whole record. */
  private bodiesOf(
    rows: FunctionRows,
    selection: Selection | undefined,
    drops: DropPaths,
  ): Map<number | undefined, Body> {
    const bodyOf = (bytes: Uint8Array): Body => ({ bytes, schema: undefined });
    const faulty = (fault: RowFault): Body => ({ bytes: NO_BYTES, schema: fault });
    if (selection?.returned) {
      const again = (index: number, json: Uint8Array): Body => {
        const row = 'code' in rows ? undefined : rows[index];
        const stored = row && bodyWithout(bodyOf(row), drops, undefined);
        return stored && Buffer.compare(stored.bytes, json) === 0 ? bodyOf(row) : faulty(ITEMS_CHANGED);
      };
      const entries = [...selection.returned].sort(([a], [b]) => a - b);
      return new Map(
        entries.map(([index, { json, isPartial }]) => [index, isPartial ? again(index, json) : bodyOf(json)]),
      );
    }
    if ('code' in rows) return new Map([[undefined, faulty(rows)]]);
    if (rows.length > 1 && this.plan.write?.isKafkaKey) return new Map([[undefined, faulty(SHARED_KEY)]]);
    return new Map(rows.map((row, index) => [index, bodyOf(row)]));
  }

  private redacted(record: number, value: Body): Redacted {
    const { chunk, plan, isRaw } = this;
    const drops = this.reshaping.drop!;
    const left = isRaw || value === EMPTY ? EMPTY : bodyWithout(value, this.dropsIn(value), value.schema);
    const redacted = redact(chunk, record, left, drops, isRaw);
    const { write, encodings } = plan;
    if (redacted.hasOtherKey && write && (write.isKafkaKey || encodings.areChangeEvents)) {
      const { topic, partition } = chunk.sources[record]!;
      const message = `${write.origin}: drop names a field of the Kafka key at ${topic}:${partition} offset ${chunk.offsetAt(record)}, and that key tells rows apart`;
      throw new WeirError('usage', 'dropped_key', message, {
        hint: encodings.areChangeEvents
          ? "A replica must store its source's primary key."
          : 'Compute a column from the field, such as its hash, and name that in write.key.',
      });
    }
    return redacted;
  }

  private dropsIn({ schema }: Body): DropPaths {
    return schema && !isFault(schema) ? this.schemasOf(schema).drops : (this.reshaping.drop?.value ?? []);
  }

  /** For the JSON of a schema's messages, and for their elements. Neither announces a dropped field. */
  private schemasOf(schema: MessageSchema): Derived {
    if (!this.schemas.has(schema)) {
      const { drop, explode = [] } = this.reshaping;
      const { label, isUnchecked, isLoneValue } = schema;
      const drops = dropsInSchema(schema, drop?.value ?? []);
      const fields = fieldsWithout(schema.fields, drops);
      const whole = { label, isUnchecked, fields, ...(isLoneValue && { isLoneValue }) };
      const both = {
        drops,
        whole,
        element: { label, isUnchecked, fields: fieldsOfElements(fields, explode) },
      };
      this.schemas.set(schema, both).set(whole, both);
    }
    return this.schemas.get(schema)!;
  }
}

/** Spelled out, since a spread costs several times as much. */
function withItem(record: RecordCursor, item: Item): ItemCursor {
  const {
    bytes,
    baseOffset,
    offsetDelta,
    timestampMs,
    keyStart,
    keyEnd,
    valueStart,
    valueEnd,
    headersStart,
    headersEnd,
  } = record;
  return {
    bytes,
    baseOffset,
    offsetDelta,
    timestampMs,
    keyStart,
    keyEnd,
    valueStart,
    valueEnd,
    headersStart,
    headersEnd,
    item,
  };
}

/** For records that are refused unread: under `drop`, nothing of them can be kept. */
export function withoutContents(records: ForEachRecord): ForEachRecord {
  const item = { index: undefined, scopes: [EMPTY], unsearched: { key: true, value: true } };
  return (visit) =>
    records((source, record) => {
      const none = { keyStart: ABSENT, keyEnd: ABSENT, headersStart: 0, headersEnd: 0 };
      visit(source, { ...record, ...none, item });
    });
}
