/** Which columns keep their stored values when an upserted record has placeholders for fields. */

import { columnFromValues, type RowFault, type Value, valueAt } from '@weir/columns';
import type { SourceText } from '@weir/config';
import { parseExpression, type Syntax } from '@weir/expressions';
import type { MergeRules } from '@weir/merge';
import { lacksAny } from '../cdc/change-events.ts';
import { isFilledByName } from '../plan/columns.ts';
import type { RowRules } from '../plan/plan.ts';
import type { RecordChunk } from '../records/record-chunk.ts';
import { isTrueAt } from './program.ts';
import type { ProgramBuilder } from './program-builder.ts';

export interface Unavailable {
  /** The fields whose placeholders become null, which is what a key with no stored row then gets. */
  readonly blanked: ReadonlySet<string>;
  /** For each of the table's columns, the fields that it is made from. */
  readonly sources: readonly ReadonlySet<string>[];
}

/** Also adds the steps that refuse an event for which some column has neither a new value nor a stored one. */
export function unavailableValues(builder: ProgramBuilder, merge: MergeRules): Unavailable {
  const { fields } = builder.rules;
  const sources = fields.map((field) => builder.fieldsReadBy(builder.column(field).index));
  const required = new Set(fields.flatMap((field, i) => (builder.isNotNull(field) ? [...sources[i]!] : [])));
  const identifying = new Set([...merge.key, ...merge.orderBy].map(({ indexes }) => indexes[0]));
  for (const [i, own] of sources.entries()) {
    // A column that is not computed reads one field, under however many names.
    if ((own.size < 2 || isFilledByName(builder.rules, fields[i]!)) && !identifying.has(i)) continue;
    const fault = {
      code: 'unavailable_value',
      message: `column ${fields[i]!.name} needs a value that Debezium did not send; in Postgres, set REPLICA IDENTITY FULL`,
    };
    builder.steps.unshift(({ chunk, records, onFault }) => {
      if (!chunk.mayHaveGaps) return;
      for (const [row, record] of records.entries()) {
        const event = chunk.gapsAt(record);
        if (!lacksAny(event, own)) continue;
        if (identifying.has(i) || [...own].some((name) => !event!.unavailable.includes(name)))
          onFault(row, fault);
      }
    });
  }
  return {
    sources,
    blanked: new Set(sources.flatMap((own) => [...own]).filter((name) => !required.has(name))),
  };
}

/** By column: those among the records that have no value for it. */
export function keepsOf(
  { sources }: Unavailable,
  chunk: RecordChunk,
  records: Int32Array,
): Map<number, number[]> {
  if (!chunk.mayHaveGaps) return new Map();
  const lacking = Array.from(records).filter((record) => chunk.gapsAt(record)?.unavailable.length);
  const byColumn = sources.map((own) => lacking.filter((record) => lacksAny(chunk.gapsAt(record), own)));
  return new Map([...byColumn.entries()].filter(([, found]) => found.length > 0));
}

// Conditions on rows, where a change event may not carry every value that they read.

const UNDECIDED: RowFault = {
  code: 'unavailable_value',
  message: 'deleteWhen needs a value that Debezium did not send; in Postgres, set REPLICA IDENTITY FULL',
};

interface Part {
  readonly slot: number;
  /** The message's fields that it reads. */
  readonly fields: ReadonlySet<string>;
}

function mayHaveGaps({ encodings, write }: RowRules): boolean {
  return encodings.areChangeEvents || write?.mode === 'upsert';
}

/** Of conditions joined by AND, a change event skips those that read a value which it does not carry. */
export function conditionOnRow(builder: ProgramBuilder, condition: SourceText, label: string): number {
  const whole = builder.condition(condition, label);
  if (!mayHaveGaps(builder.rules)) return whole;
  const parts = partsOf(builder, condition, label, parseExpression(condition.text));
  const fields = builder.fieldsReadBy(whole);
  return builder.fillNew({ kind: 'boolean' }, (slot) => ({ chunk, records, columns }) => {
    const resultAt = (record: number, row: number): Value => {
      const event = chunk.gapsAt(record);
      if (!lacksAny(event, fields)) return valueAt(columns[whole]!, row);
      const binding = parts.filter((part) => !lacksAny(event, part.fields));
      const values = binding.map((part) => valueAt(columns[part.slot]!, row));
      return values.includes(false) ? false : values.includes(null) ? null : true;
    };
    columns[slot] = chunk.mayHaveGaps
      ? columnFromValues({ kind: 'boolean' }, Array.from(records, resultAt))
      : columns[whole]!;
  });
}

/** A placeholder, or the null put in its place, never deletes a row. If the rest cannot decide, the event is bad. */
export function deleteCondition(builder: ProgramBuilder, condition: SourceText): number {
  const label = 'deleteWhen';
  const whole = builder.condition(condition, label);
  if (!mayHaveGaps(builder.rules)) return whole;
  const alternatives = joinedBy('or', parseExpression(condition.text)).map((alternative) =>
    partsOf(builder, condition, label, alternative),
  );
  const fields = builder.fieldsReadBy(whole);
  return builder.fillNew({ kind: 'boolean' }, (slot) => ({ chunk, records, columns, onFault }) => {
    const resultAt = (record: number, row: number): boolean => {
      const event = chunk.gapsAt(record);
      if (!event || !lacksAny(event, fields)) return isTrueAt(columns[whole]!, row);
      const isLacking = (part: Part): boolean => lacksAny(event, part.fields);
      // The stored row has these same values, and they did not delete it.
      const isUnchanged = (part: Part): boolean =>
        isLacking(part) && [...part.fields].every((name) => event.unavailable.includes(name));
      const possible = alternatives.filter(
        (parts) =>
          !parts.every(isUnchanged) &&
          parts.every((part) => isLacking(part) || isTrueAt(columns[part.slot]!, row)),
      );
      if (possible.some((parts) => !parts.some(isLacking))) return true;
      if (possible.length > 0) onFault(row, UNDECIDED);
      return false;
    };
    columns[slot] = chunk.mayHaveGaps
      ? columnFromValues({ kind: 'boolean' }, Array.from(records, resultAt))
      : columns[whole]!;
  });
}

function joinedBy(operator: 'and' | 'or', syntax: Syntax): Syntax[] {
  const isJoined = syntax.kind === 'call' && syntax.name === operator;
  return isJoined ? syntax.args.flatMap((arg) => joinedBy(operator, arg)) : [syntax];
}

/** What `syntax` joins with AND. */
function partsOf(builder: ProgramBuilder, condition: SourceText, label: string, syntax: Syntax): Part[] {
  return joinedBy('and', syntax).map((part) => {
    const slot = builder.condition(condition, label, part);
    // Alone, a part may fail on a value that an earlier part guards it from. The whole reports any real fault.
    const step = builder.steps.pop()!;
    builder.steps.push((frame) => {
      if (frame.chunk.mayHaveGaps) step({ ...frame, onFault: () => {} });
    });
    return { slot, fields: builder.fieldsReadBy(slot) };
  });
}
