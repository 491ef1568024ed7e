/** What a sample shows of the Debezium connector that wrote it, and of settings that mislead. */
import type { PipelineConfig } from '@weir/config';
import { ABSENT, loadCodecs, type RecordSlice, readHeaders, readRecords } from '@weir/kafka';
import { parseObject } from './detect-format.ts';

interface ConnectField {
  readonly field?: string;
  readonly optional?: boolean;
  readonly default?: unknown;
}

interface SampledEvent {
  readonly hasKey: boolean;
  readonly hasDebeziumHeader: boolean;
  /** Undefined unless the value is JSON. */
  readonly body: Record<string, unknown> | undefined;
  readonly schema: unknown;
}

export interface SampledEvents {
  /** False if rows came, and none had a key. */
  readonly mayHaveKey: boolean;
  readonly sourceTables: number;
  readonly warnings: readonly string[];
}

const MAX_NAMED_COLUMNS = 5;

const NO_SCHEMA =
  "Debezium's events have no schema, so an inferred column holds a date as a count of days, a time in an unstated " +
  'unit, and a decimal as base64. Set value.converter.schemas.enable=true and key.converter.schemas.enable=true on ' +
  'the connector, and take a new snapshot into a new table. Or declare each column, with its scale or unit.';

export async function inspectEvents(
  slices: readonly RecordSlice[],
  { source, table }: PipelineConfig,
): Promise<SampledEvents> {
  const hasEnvelope = source?.envelope === 'debezium';
  const events = (await readEvents(slices)).filter((event) => hasEnvelope || event.hasDebeziumHeader);
  const ofRows = events.filter(({ body }) => body?.op !== 't');
  const infersColumns = table.unknownFields === 'add' || (!table.unknownFields && !table.columns);
  const lacksSchema = events.some(({ body, schema }) => body && !schema);
  const origins = events.map(({ body }) => Object(body?.source)).filter((origin) => origin.table);
  return {
    mayHaveKey: ofRows.length === 0 || ofRows.some(({ hasKey }) => hasKey),
    sourceTables: new Set(origins.map(({ db, schema, table }) => JSON.stringify([db, schema, table]))).size,
    warnings: [...(lacksSchema && infersColumns ? [NO_SCHEMA] : []), ...defaultsForNull(events, hasEnvelope)],
  };
}

export async function holdsSchemaChanges(slices: readonly RecordSlice[]): Promise<boolean> {
  return (await readEvents(slices)).some(({ body }) => body && 'ddl' in body && 'tableChanges' in body);
}

/**
 * Connect's converter writes a field's default in place of null unless it is told not to. One null in a field
 * that has a default shows that it was told, and `source.snapshot` is such a null in every streamed event.
 */
function defaultsForNull(events: readonly SampledEvent[], hasEnvelope: boolean): string[] {
  const columns = new Set<string>();
  for (const { body, schema } of events) {
    for (const part of hasEnvelope ? ['after', 'source'] : [undefined]) {
      const struct = part ? fieldsOf(schema).find(({ field }) => field === part) : schema;
      for (const { field = '', optional, default: fallback } of fieldsOf(struct)) {
        if (!optional || fallback === undefined) continue;
        if (Object(part ? body?.[part] : body)[field] === null) return [];
        if (part !== 'source') columns.add(field);
      }
    }
  }
  if (columns.size === 0) return [];
  const names =
    [...columns].slice(0, MAX_NAMED_COLUMNS).join(', ') +
    (columns.size > MAX_NAMED_COLUMNS ? ' and more' : '');
  return [
    `The connector may be sending the column's default in place of NULL, in ${names}. Unless it has ` +
      'value.converter.replace.null.with.default=false, set that, and take a new snapshot.',
  ];
}

function fieldsOf(struct: unknown): ConnectField[] {
  const { fields } = Object(struct);
  return Array.isArray(fields) ? fields.map(Object) : [];
}

async function readEvents(slices: readonly RecordSlice[]): Promise<SampledEvent[]> {
  await loadCodecs();
  const events: SampledEvent[] = [];
  for (const slice of slices) {
    readRecords(slice, (record) => {
      if (record.valueStart === ABSENT) return;
      const message = parseObject(Buffer.from(record.bytes.subarray(record.valueStart, record.valueEnd)));
      const isWrapped = message !== undefined && 'payload' in message && 'schema' in message;
      events.push({
        hasKey: record.keyStart !== ABSENT,
        hasDebeziumHeader: readHeaders(record).some(({ key }) => key.startsWith('__debezium.')),
        body: isWrapped ? Object(message.payload) : message,
        schema: isWrapped ? message.schema : undefined,
      });
    });
  }
  return events;
}
