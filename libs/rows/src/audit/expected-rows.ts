/** For an audit: the rows that records should have, and how a stored row differs from one. */
import {
  columnFromValues,
  type Field,
  formatValueAsJson,
  innermostType,
  type Rows,
  rowNumbers,
  sourceNames,
  type Value,
} from '@weir/columns';
import { ABSENT, offsetOf, type RecordCursor, type RecordSlice } from '@weir/kafka';
import { everDropped, type Ledger } from '@weir/ledger';
import { droppedFields } from '@weir/maintenance';
import { DEAD_LETTER_FIELDS, ITEM_LETTER_FIELDS } from '../batch/dead-letters.ts';
import { named, RESCUED_FIELD, type RowPlan } from '../plan/plan.ts';
import { RecordChunk } from '../records/record-chunk.ts';
import {
  headerListColumn,
  offsetColumn,
  partitionColumn,
  rawColumn,
  timestampColumn,
  topicColumn,
} from '../records/record-columns.ts';
import { Shaper } from '../shape/shaper.ts';
import { forEachChunk } from './offset-probes.ts';
import { differingMembers, isJsonObject, type Members, membersOf, parseJson } from './same-values.ts';

interface ExpectedRows {
  /** Valid only during the call that receives them. */
  readonly rows: Rows;
  /** By offset: the columns for which a change event had no value, so that the row kept an earlier one. */
  readonly kept: ReadonlyMap<bigint, readonly string[]>;
}

export interface RowProbe {
  readonly fields: readonly Field[];
  /** Gives `each` the rows of the wanted records, a chunk at a time. A record that gives no row is left out. */
  map<T>(
    slice: RecordSlice,
    isWanted: (offset: bigint) => boolean,
    each: (expected: ExpectedRows) => T,
    schemas?: RowPlan['schemas'],
  ): T[];
  /** The names of the columns that differ. Each row has a value for each of `fields`. */
  differences(stored: readonly Value[], expected: readonly Value[]): string[];
}

function mapChunks(
  plan: Pick<RowPlan, 'encodings' | 'reshaping'>,
  shape: (chunk: RecordChunk) => ExpectedRows,
  shaper?: Shaper,
): RowProbe['map'] {
  return (slice, isWanted, each, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas }, shaper?.bindSchema);
    const results: ReturnType<typeof each>[] = [];
    const isShaped = (record: RecordCursor): boolean =>
      (!shaper || record.valueStart !== ABSENT) && isWanted(offsetOf(record));
    forEachChunk(chunk, slice, isShaped, () => results.push(each(shape(chunk))));
    return results;
  };
}

/** A dead letter holds its record as it came, whatever the config, unless it is `partial`. `stored` are its table's. */
export function deadLetterProbe(stored: readonly Field[]): RowProbe {
  const partial = ITEM_LETTER_FIELDS.filter(({ name }) => name === 'partial' && named(stored, name));
  const own = DEAD_LETTER_FIELDS.filter(({ name }) => !['pipeline', 'error_code', 'error'].includes(name));
  const fields = [...own, ...partial];
  const origins = [topicColumn(), partitionColumn(), offsetColumn(), timestampColumn()];
  const readers = [...origins, rawColumn('keys'), rawColumn('values'), headerListColumn()];
  const encodings = { keys: { kind: 'raw' }, values: { kind: 'raw' }, areChangeEvents: false } as const;
  return {
    fields,
    map: mapChunks({ encodings }, (chunk) => {
      const columns = readers.map((reader) => reader.read(chunk, rowNumbers(chunk.length)));
      columns.push(...partial.map(({ type }) => columnFromValues(type, new Array(chunk.length).fill(false))));
      return { rows: { fields, columns, length: chunk.length }, kept: new Map() };
    }),
    differences: (letter, expected) =>
      differingCells(letter[own.length] ? own.slice(0, origins.length) : own, letter, expected).map(
        ({ name }) => name,
      ),
  };
}

export function rowProbe(plan: RowPlan, txns: Ledger): RowProbe {
  // These decide only whether a record has a row, and may have changed since it got one.
  const write = plan.write && { ...plan.write, deleteWhen: undefined };
  const shaper = new Shaper({ ...plan, write, filter: undefined, checks: [], constraints: [] });
  const shape = (chunk: RecordChunk): ExpectedRows => {
    const { rows, changes } = shaper.shape(chunk);
    const kept = new Map<bigint, string[]>();
    for (const [column, records] of changes[0]?.keeps ?? []) {
      for (const offset of records.map((record) => chunk.offsetAt(record)))
        kept.set(offset, [...(kept.get(offset) ?? []), plan.fields[column]!.name]);
    }
    return { rows, kept };
  };
  return {
    fields: plan.fields,
    map: mapChunks(plan, shape, shaper),
    differences: rowDifferences(plan, txns),
  };
}

function differingCells(fields: readonly Field[], a: readonly Value[], b: readonly Value[]): Field[] {
  return fields.filter(
    ({ type }, at) => a[at] !== b[at] && formatValueAsJson(type, a[at]!) !== formatValueAsJson(type, b[at]!),
  );
}

function isRead(how: 'isExact' | 'isSpelledExactly', { type, decoding }: Field): boolean {
  const inner = innermostType(type);
  return !!decoding?.[how] || (inner.kind === 'struct' && inner.fields.some((each) => isRead(how, each)));
}

/** Inferred columns and `_rescued` are compared together, as the message that they hold. The rest must be equal. */
function rowDifferences(
  { fields, declared, table, partitionColumns }: RowPlan,
  txns: Ledger,
): RowProbe['differences'] {
  const dropped = [...droppedFields(table), ...everDropped(txns)];
  const rescuedField = named(fields, RESCUED_FIELD.name);
  const inferred = fields.filter((field) => isRead('isExact', field));
  const places = inferred.map((field) => fields.indexOf(field));
  const rescuedAt = rescuedField ? fields.indexOf(rescuedField) : -1;
  const messageOf = (row: readonly Value[]): Members => {
    const text = row[rescuedAt] ?? '{}';
    const json = parseJson(String(text));
    return membersOf(
      inferred,
      places.map((at) => row[at]!),
      isJsonObject(json) ? json : { '': json ?? text },
    );
  };
  // Delta reads an empty partition value as null.
  const isPartition = fields.map(({ name }) => partitionColumns.includes(name));
  const asStored = (row: readonly Value[]): Value[] =>
    row.map((value, at) => (isPartition[at] && (value as string | null)?.length === 0 ? null : value));
  return (stored, shaped) => {
    const expected = asStored(shaped);
    const cells = differingCells(fields, stored, expected);
    const strict = cells.filter((field) => field !== rescuedField && !inferred.includes(field));
    const members =
      cells.length > strict.length ? differingMembers(messageOf(stored), messageOf(expected), dropped) : [];
    const holders = members.map(
      (name) =>
        cells.find((field) => inferred.includes(field) && sourceNames(field)[0] === name) ?? RESCUED_FIELD,
    );
    // An expression read a field by its twin's spelling too, until that twin got a column of its own.
    const hasMovedTwin =
      members.length === 0 &&
      cells.some((field) => inferred.includes(field) && isRead('isSpelledExactly', field));
    const wrong = strict.filter(({ name }) => !(hasMovedTwin && named(declared, name)?.from));
    return [...new Set([...wrong, ...holders].map(({ name }) => name))];
  };
}
