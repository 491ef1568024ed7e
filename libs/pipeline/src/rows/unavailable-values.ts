/** Which columns keep their stored values when a change event has placeholders for fields. */
import type { MergeRules } from '@weir/writes';
import { lacksAny } from './change-events.ts';
import type { ProgramBuilder } from './program-builder.ts';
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
    if (own.size < 2 && !identifying.has(i)) continue;
    const fault = {
      code: 'unavailable_value',
      message: `column ${fields[i]!.name} needs a value that Debezium did not send; in Postgres, set REPLICA IDENTITY FULL`,
    };
    builder.steps.unshift(({ chunk, records, onFault }) => {
      for (const [row, record] of records.entries()) {
        const event = chunk.eventAt(record);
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
  const lacking = Array.from(records).filter((record) => chunk.eventAt(record)!.unavailable.length > 0);
  const byColumn = sources.map((own) => lacking.filter((record) => lacksAny(chunk.eventAt(record), own)));
  return new Map([...byColumn.entries()].filter(([, found]) => found.length > 0));
}
