/** Programs for the records that delete. They read a key and an order, so no other column or check can refuse them. */

import { isNullAt, takeRows } from '@weir/columns';
import { conditionsOf } from '@weir/expressions';
import { CHANGE, type ColumnPath, type MergeRules } from '@weir/merge';
import type { ChunkChanges } from './changes.ts';
import { deleteCondition } from './event-conditions.ts';
import type { Program, ProgramResult } from './program.ts';
import { ProgramBuilder, type Purpose } from './program-builder.ts';
import { allowUnlessFalse, requireContent, requireValue } from './row-checks.ts';
import type { RowRules } from './row-plan.ts';
import { named } from './system-columns.ts';

export type DeletePurpose = Exclude<Purpose, 'rows' | 'filter'>;

/** One slot for each column of the same part of `MergeRules`. */
export type ChangeSlots = Readonly<Record<'key' | 'orderBy' | 'position', readonly number[]>>;

export interface DeleteProgram extends Program {
  readonly changeSlots: ChangeSlots;
}

export function changeSlotsOf(builder: ProgramBuilder, merge: MergeRules): ChangeSlots {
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
