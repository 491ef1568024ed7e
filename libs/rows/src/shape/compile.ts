/** The programs that make a table's rows, and that tell whether a record was wanted. */
import { type Field, isNullAt, takeRows } from '@weir/columns';
import { conditionsOf } from '@weir/expressions';
import type { DecodeInput } from '@weir/formats';
import { CHANGE, type ColumnPath, type MergeRules } from '@weir/merge';
import type { ChunkChanges } from '../batch/change-collector.ts';
import { named, type RowRules } from '../plan/plan.ts';
import {
  allowUnlessFalse,
  type Program,
  type ProgramResult,
  requireContent,
  requirePartitionText,
  requireTrue,
  requireValue,
} from './program.ts';
import { ProgramBuilder, type Purpose } from './program-builder.ts';
import {
  conditionOnRow,
  deleteCondition,
  type Unavailable,
  unavailableValues,
} from './unavailable-values.ts';

export interface RowProgram extends Program {
  /** One for each of the table's columns. */
  readonly outputSlots: readonly number[];
  /** The fields with no column, even where the table has no `_rescued` to keep them in. */
  readonly rescuedSlot: number | undefined;
  readonly changeSlots: ChangeSlots | undefined;
  /** Set for an upsert. */
  readonly unavailable: Unavailable | undefined;
  readonly messageInputs: readonly DecodeInput[];
}

export function compileRows(rules: RowRules, merge?: MergeRules): RowProgram {
  const builder = new ProgramBuilder(rules, 'rows');
  const outputSlots = rules.fields.map((field) => builder.column(field).index);
  const changeSlots = merge && changeSlotsOf(builder, merge);
  const keepsValues =
    merge?.mode === 'upsert' && (rules.encodings.values.kind !== 'raw' || !!rules.reshaping);
  const unavailable = keepsValues ? unavailableValues(builder, merge) : undefined;
  const deleteSlot = rules.write?.deleteWhen && deleteCondition(builder, rules.write.deleteWhen);
  for (const name of rules.partitionColumns) guardPartition(builder, named(rules.fields, name)!);
  for (const { name, condition } of rules.checks) {
    const fault = {
      code: 'check_failed',
      message: `check ${name} is false: ${condition.template ?? condition.text}`,
    };
    const slot = conditionOnRow(builder, condition, `check ${name}`);
    builder.steps.push(requireTrue(slot, fault, { nullPasses: true }));
  }
  for (const rule of rules.constraints) builder.enforce(rule);
  if (builder.rescues) builder.rescued();
  const filterSlot = rules.filter && conditionOnRow(builder, rules.filter, 'filter');
  return {
    ...builder.program(rules.unknownFields === 'reject' ? 'reject' : 'ignore'),
    filterSlot,
    deleteSlot: merge && deleteSlot,
    outputSlots,
    rescuedSlot: builder.rescuedSlot?.index,
    changeSlots,
    unavailable,
    messageInputs: builder.inputs.ofMessage.map(({ input }) => input),
  };
}

/** Reads only what the filter needs, to tell whether a record that does not fit was wanted at all. */
export function compileFilter(rules: RowRules): Program | undefined {
  if (!rules.filter) return undefined;
  const builder = new ProgramBuilder(rules, 'filter');
  const filterSlot = conditionOnRow(builder, rules.filter, 'filter');
  // With so few inputs, `_rescued` would hold other fields than it does in a row.
  if (builder.rescuedSlot) return undefined;
  const { feeds, steps } = builder.program('ignore');
  // A filter on keys or headers alone can turn away messages of any format. A damaged event has no `_op` to filter by.
  const isNeeded = rules.encodings.areChangeEvents;
  return { feeds: feeds.filter((feed) => isNeeded || feed.slots.length > 0), steps, filterSlot };
}

function guardPartition(builder: ProgramBuilder, field: Field): void {
  if (field.type.kind !== 'string' && field.type.kind !== 'binary') return;
  // In an inferred column, an empty string must not become null.
  const nullable = !builder.isNotNull(field) && !field.decoding?.isExact;
  builder.steps.push(requirePartitionText(builder.column(field).index, { ...field, nullable }));
}

// Programs for the records that delete. They read a key and an order, so no other column or check can refuse them.

export type DeletePurpose = Exclude<Purpose, 'rows' | 'filter'>;

/** One slot for each column of the same part of `MergeRules`. */
export type ChangeSlots = Readonly<Record<'key' | 'orderBy' | 'position', readonly number[]>>;

export interface DeleteProgram extends Program {
  readonly changeSlots: ChangeSlots;
}

function changeSlotsOf(builder: ProgramBuilder, merge: MergeRules): ChangeSlots {
  const isTombstone = builder.purpose === 'tombstones';
  const keySlot = (path: ColumnPath): number => {
    const slot = builder.valueAt(path);
    const hint = isTombstone ? ", and a tombstone's Kafka key must hold it" : '';
    builder.steps.push(
      requireValue(slot, { code: 'null_key', message: `the key ${path.name} has no value${hint}` }),
    );
    if (builder.rules.partitionColumns.includes(path.name)) {
      const message = `the key ${path.name} is empty, and a partition column would store that as null`;
      builder.steps.push(requireContent(slot, { code: 'null_key', message }));
    }
    return slot;
  };
  const orderSlot = (path: ColumnPath, index: number): number => {
    // An event with no row still has its place in the log.
    const isStamp = index === 0 && merge.isByPosition && !named(builder.rules.declared, path.name)?.from;
    if (isStamp) return builder.inputs.ofEvent('order').index;
    return isTombstone ? builder.nulls(path.type).index : builder.valueAt(path);
  };
  return {
    key: merge.key.map(keySlot),
    orderBy: merge.orderBy.map(orderSlot),
    position: [...(merge.arrival ?? []), ...merge.position].map((path) => builder.valueAt(path)),
  };
}

/** The records that it keeps are deletes. */
export function compileDeletes(rules: RowRules, merge: MergeRules, purpose: DeletePurpose): DeleteProgram {
  const builder = new ProgramBuilder(rules, purpose);
  const changeSlots = changeSlotsOf(builder, merge);
  const { filter } = rules;
  // A delete may lack what the filter reads. So NULL passes, and with no row to read, such conditions do not apply.
  const conditions = conditionsOf(filter?.text ?? 'true').flatMap((part) => {
    if (!filter) return [];
    const trial = new ProgramBuilder(rules, 'filter');
    const readsRow = trial.fieldsReadBy(trial.condition(filter, 'filter', part)).size > 0;
    return readsRow && purpose !== 'deleteWhen' ? [] : builder.condition(filter, 'filter', part);
  });
  const required = purpose === 'deleteWhen' ? deleteCondition(builder, rules.write!.deleteWhen!) : undefined;
  const filterSlot = builder.fillNew({ kind: 'boolean' }, (slot) =>
    allowUnlessFalse(slot, required, conditions),
  );
  return { ...builder.program('ignore'), filterSlot, changeSlots };
}

/** A key column that a transform fills. No tombstone can be read for it, since the function may have changed it. */
export function transformedKeyOf(rules: RowRules, merge: MergeRules): ColumnPath | undefined {
  if (!rules.reshaping?.transform) return undefined;
  const trial = new ProgramBuilder(rules, 'filter');
  return merge.key.find((path) => trial.fieldsReadBy(trial.valueAt(path)).size > 0);
}

/** The changes that the kept rows make. Their columns are valid until the program runs again. */
export function changesOf(slots: ChangeSlots, result: ProgramResult, kind: number): ChunkChanges {
  const { columns, keptRows, records } = result;
  const [keys, orderBy, position] = [slots.key, slots.orderBy, slots.position].map((part) =>
    part.map((slot) => (keptRows ? takeRows(columns[slot]!, keptRows) : columns[slot]!)),
  );
  const kinds = new Uint8Array(result.keptCount).fill(kind);
  // A null is older than any value, so a delete that states no order, as no tombstone does, would never apply.
  for (let row = 0; row < kinds.length && kind === CHANGE.delete; row++) {
    if (orderBy!.every((column) => isNullAt(column, row))) kinds[row] = CHANGE.tombstone;
  }
  return {
    records: keptRows?.map((row) => records[row]!) ?? records,
    kinds,
    keys: keys!,
    ranks: [...orderBy!, ...position!],
  };
}
