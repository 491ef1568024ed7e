/** Which columns keep their stored values when an upserted record has placeholders for fields. */
import type { MergeRules } from '@weir/merge';
import { lacksAny } from './change-events.ts';
import { isFilledByName, type ProgramBuilder } from './program-builder.ts';
import type { RecordChunk } from './record-chunk.ts';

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
