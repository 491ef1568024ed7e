/** A chunk's Debezium events: their rows for the decoders, and the rest for the columns and steps that want it. */
import { columnFromValues, type RowFault } from '@weir/columns';
import { type ChangeEvent, type MessageSchema, readChangeEvent } from '@weir/formats';
import type { Messages } from './bodies.ts';
import type { RecordChunk } from './record-chunk.ts';
import type { RecordColumn } from './record-columns.ts';
import type { SourceVersions } from './source-versions.ts';

const NO_ROW = Buffer.from('{}');

export class ChangeEvents implements Messages {
  readonly schemas: (MessageSchema | RowFault | undefined)[] = [];
  readonly bytes: Uint8Array[] = [];
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  /** Undefined for a tombstone, and for a record that is no event. */
  readonly events: (ChangeEvent | undefined)[] = [];
  /** In a replica: the records whose columns its history lacks. */
  readonly unforeseen: number[] = [];

  /** `blanked` is as for `readChangeEvent`. */
  constructor(chunk: RecordChunk, blanked: ReadonlySet<string> | undefined, versions?: SourceVersions) {
    const envelopes = chunk.bodies('values');
    const { starts, ends } = envelopes ?? chunk.values;
    const read = (record: number): ChangeEvent | RowFault => {
      const schema = envelopes?.schemas[record];
      if (schema && 'code' in schema) return schema;
      return readChangeEvent(chunk.bytes[record]!.subarray(starts[record], ends[record]), schema, blanked);
    };
    for (let record = 0; record < chunk.length; record++) {
      const outcome = chunk.values.isAbsent(record) ? undefined : read(record);
      const written = outcome && 'op' in outcome ? outcome : undefined;
      const updated = written && versions ? versions.updated(written) : written;
      if (written && !updated) this.unforeseen.push(record);
      const event = updated ?? written;
      const row = event?.row ?? NO_ROW;
      this.events.push(event);
      this.schemas.push(outcome && 'code' in outcome ? outcome : event?.schema);
      this.bytes.push(row);
      this.starts.push(0);
      this.ends.push(row.length);
    }
  }
}

/** What a record does not say of its row. */
export type Gaps = Pick<ChangeEvent, 'unavailable'> & Partial<Pick<ChangeEvent, 'op'>>;

/** Whether the event has no value, not even null, for one of these fields. */
export function lacksAny(event: Gaps | undefined, fields: ReadonlySet<string>): boolean {
  if (!event || fields.size === 0) return false;
  return event.op === 't' || event.unavailable.some((name) => fields.has(name));
}

function eventColumn(textOf: (event: ChangeEvent | undefined) => string | undefined): RecordColumn {
  const type = { kind: 'string' } as const;
  return {
    type,
    read: (chunk, records) =>
      columnFromValues(
        type,
        Array.from(records, (record) => textOf(chunk.eventAt(record)) ?? null),
      ),
  };
}

export const EVENT_COLUMNS: Readonly<Record<'_op' | '_position' | 'stamp' | 'order', RecordColumn>> = {
  // The tombstone that follows a delete must fare as the delete does.
  _op: eventColumn((event) => event?.op ?? 'd'),
  _position: eventColumn((event) => event?.position.text),
  stamp: eventColumn((event) => event?.stamp),
  order: eventColumn((event) => (event?.position.isOrdered ? event.stamp : undefined)),
};
