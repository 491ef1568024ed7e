/** The programs that make a table's rows, and that tell whether a record was wanted. */
import type { Field } from '@weir/columns';
import type { DecodeInput } from '@weir/formats';
import type { MergeRules } from '@weir/merge';
import { conditionOnRow, deleteCondition } from './event-conditions.ts';
import { type ChangeSlots, changeSlotsOf } from './keyed-programs.ts';
import type { Program } from './program.ts';
import { ProgramBuilder } from './program-builder.ts';
import { requirePartitionText, requireTrue } from './row-checks.ts';
import type { RowRules } from './row-plan.ts';
import { named } from './system-columns.ts';
import { type Unavailable, unavailableValues } from './unavailable-values.ts';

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
  const keepsValues = merge?.mode === 'upsert' && rules.encodings.values.kind !== 'raw';
  const unavailable = keepsValues ? unavailableValues(builder, merge) : undefined;
  const deleteSlot = rules.write?.deleteWhen && deleteCondition(builder, rules.write.deleteWhen);
  for (const name of rules.partitionColumns) guardPartition(builder, named(rules.fields, name)!);
  for (const { name, condition } of rules.checks) {
    const fault = { code: 'check_failed', message: `check ${name} is false: ${condition.text}` };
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
  // A filter on keys or headers alone can turn away messages of any format. A damaged event has no `_op` to judge.
  const isNeeded = rules.encodings.areChangeEvents;
  return { feeds: feeds.filter((feed) => isNeeded || feed.slots.length > 0), steps, filterSlot };
}

function guardPartition(builder: ProgramBuilder, field: Field): void {
  if (field.type.kind !== 'string' && field.type.kind !== 'binary') return;
  // In an inferred column, an empty string must not become null.
  const nullable = !builder.isNotNull(field) && !field.reading?.isExact;
  builder.steps.push(requirePartitionText(builder.column(field).index, { ...field, nullable }));
}
