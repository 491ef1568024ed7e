/** Which of a table's columns were inferred, and so how messages fill each one. */
import {
  type Field,
  type FieldPath,
  fieldsAlong,
  innermostType,
  isMarkedInferred,
  markInferred,
  type Reading,
  sourceNames,
  withInnermostType,
} from '@weir/columns';
import { type InferOptions, withReadings } from '@weir/formats';
import { droppedFields, isWithin } from '@weir/maintenance';
import { findColumn } from '@weir/merge';
import { withDistinctFullNames } from './full-names.ts';
import { isFilledByName } from './program-builder.ts';
import type { RowPlan, RowRules } from './row-plan.ts';
import { formerNames } from './source-versions.ts';
import { named, RESCUED_FIELD } from './system-columns.ts';

type Plan = Omit<RowPlan, 'id'>;

export function isDeclared({ declared }: RowRules, path: FieldPath): boolean {
  return fieldsAlong(declared, path) !== undefined;
}

/** The top-level column that holds a field of the messages. */
export function columnOfField(fields: readonly Field[], name: string): Field | undefined {
  return (
    fields.find((field) => sourceNames(field)[0] === name) ??
    fields.find((field) => sourceNames(field).some((each) => each.toLowerCase() === name.toLowerCase()))
  );
}

/** The columns that place a row. A null in one would put it in the wrong place, or in another row's. */
function placingColumns({ write, fields, partitionColumns }: RowRules): FieldPath[] {
  const names = [...(write?.key ?? []), ...(write?.orderBy ?? []), ...partitionColumns];
  return names
    .flatMap((name) => [findColumn(fields, name)?.fields.map((field) => field.name) ?? []])
    .filter((path) => path.length > 0);
}

/** The plan's fields, each that the message fills with its reading. */
export function readFields(plan: Plan): Field[] {
  const { fields, unknownFields, isTyped } = plan;
  const placing = placingColumns(plan);
  const dropped = droppedFields(plan.table);
  const canRescue =
    (unknownFields === 'add' || unknownFields === 'rescue') &&
    !named(plan.declared, RESCUED_FIELD.name)?.from;
  const readingOf = (along: readonly Field[], path: FieldPath): Reading => {
    const field = along.at(-1)!;
    const isExact = !isDeclared(plan, path) && (plan.lacksMarks || along.some(isMarkedInferred));
    const ownPath = [...path.slice(0, -1), sourceNames(field)[0]!];
    const hasDroppedTwin = dropped.some((each) => each.length === path.length && isWithin(each, ownPath));
    // In `_rescued` it then keeps the message's own spelling.
    const needsNoNames = !isExact && unknownFields !== 'add' && String(sourceNames(field)) === field.name;
    // Older events have a renamed column's earlier name in their Kafka keys too.
    const former =
      path.length === 1 && plan.sourceHistory ? formerNames(plan.sourceHistory, ownPath[0]!) : [];
    return {
      ...(needsNoNames && { names: undefined }),
      ...(former.length > 0 && { names: [...new Set([...sourceNames(field), ...former])] }),
      ...(hasDroppedTwin && { isSpelledExactly: true }),
      isExact,
      isTyped,
      rescues: isExact && canRescue && !placing.some((each) => isWithin(each, path)),
    };
  };
  const filled = withReadings(
    fields.filter((field) => isFilledByName(plan, field)),
    readingOf,
  );
  return fields.map((field) => (isFilledByName(plan, field) ? filled.shift()! : field));
}

/** What new columns must go by. One that is computed is not the message's field of its name. */
export function growthRules(plan: Plan): InferOptions {
  const dropped = droppedFields(plan.table);
  return {
    maxColumns: plan.maxColumns,
    isFilled: (field) => isFilledByName(plan, field),
    adjustsNames: plan.encodings.areChangeEvents,
    mayAdd: (path) =>
      plan.unknownFields === 'add' &&
      !dropped.some((each) => each.length === path.length && isWithin(each, path)),
  };
}

/** The wanted fields, with a mark on each that neither the table nor the config has. */
export function markNewFields(plan: Plan, wanted: readonly Field[], parent: FieldPath = []): Field[] {
  const marked = wanted.map((field) => {
    const path = [...parent, field.name];
    if (parent.length === 0 && !isFilledByName(plan, field)) return field;
    if (!fieldsAlong(plan.fields, path) && !isDeclared(plan, path)) return markInferred(field);
    const inner = innermostType(field.type);
    if (inner.kind !== 'struct') return field;
    const fields = markNewFields(plan, inner.fields, path);
    return { ...field, type: withInnermostType(field.type, { ...inner, fields }) };
  });
  const isNew = (path: FieldPath): boolean => !fieldsAlong(plan.fields, path) && !isDeclared(plan, path);
  return parent.length === 0 ? withDistinctFullNames(marked, plan.fields, isNew) : marked;
}
