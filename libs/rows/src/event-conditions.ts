/** Conditions on rows, where a change event may not carry every value that they read. */
import { columnFromValues, type RowFault, type Value, valueAt } from '@weir/columns';
import type { SourceText } from '@weir/config';
import { parseExpression, type Syntax } from '@weir/expressions';
import { lacksAny } from './change-events.ts';
import type { ProgramBuilder } from './program-builder.ts';
import { isTrueAt } from './row-checks.ts';
import type { RowRules } from './row-plan.ts';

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

/** Of conditions joined by AND, a change event is excused those that read a value which it does not carry. */
export function conditionOnRow(builder: ProgramBuilder, condition: SourceText, label: string): number {
  const whole = builder.condition(condition, label);
  if (!mayHaveGaps(builder.rules)) return whole;
  const parts = partsOf(builder, condition, label, parseExpression(condition.text));
  const fields = builder.fieldsReadBy(whole);
  return builder.fillNew({ kind: 'boolean' }, (slot) => ({ chunk, records, columns }) => {
    const verdict = (record: number, row: number): Value => {
      const event = chunk.gapsAt(record);
      if (!lacksAny(event, fields)) return valueAt(columns[whole]!, row);
      const binding = parts.filter((part) => !lacksAny(event, part.fields));
      const values = binding.map((part) => valueAt(columns[part.slot]!, row));
      return values.includes(false) ? false : values.includes(null) ? null : true;
    };
    columns[slot] = chunk.mayHaveGaps
      ? columnFromValues({ kind: 'boolean' }, Array.from(records, verdict))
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
    const verdict = (record: number, row: number): boolean => {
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
      ? columnFromValues({ kind: 'boolean' }, Array.from(records, verdict))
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
