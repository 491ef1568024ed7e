/** Tells from a sample how a topic's values are written. */
import type { SourceConfig } from '@weir/config';
import { glueSchemaId, type SchemaRegistry } from '@weir/formats';
import { ABSENT, loadCodecs, type RecordSlice, readHeaders, readRecords } from '@weir/kafka';
import { WeirError } from '@weir/runtime';

export type DetectedFormat = Pick<SourceConfig, 'format' | 'envelope'>;

const WIRE_PREFIX_BYTES = 5;
const GUID_END = 17;

/** A JSON value's look, or the id of the schema that a value names. */
type Look = 'json' | 'connect' | 'debezium' | 'raw' | { readonly schemaId: number | string };

export async function detectFormat(
  slices: readonly RecordSlice[],
  registry: SchemaRegistry | undefined,
): Promise<DetectedFormat> {
  const look = await commonestLook(slices);
  if (look === 'raw') return { format: 'raw', envelope: 'none' };
  if (typeof look === 'string') return { format: 'json', envelope: look === 'json' ? 'none' : look };
  if (registry === undefined) {
    throw new WeirError('usage', 'registry_needed', 'The records name their schemas in a schema registry', {
      hint: 'Add --schema-registry URL, or for AWS Glue give a config with schemaRegistry.type glue.',
    });
  }
  const schema = await registry.schema(look.schemaId, `${slices[0]!.topic}-value`);
  if (schema === undefined) {
    const message = `The records use schema ${look.schemaId}, which this registry does not have`;
    throw new WeirError('usage', 'unknown_schema', message);
  }
  return {
    format: schema.format,
    envelope: schema.text.includes('io.debezium.connector') ? 'debezium' : 'none',
  };
}

async function commonestLook(slices: readonly RecordSlice[]): Promise<Look> {
  await loadCodecs();
  const tally = new Map<string, { look: Look; count: number }>();
  for (const slice of slices) {
    readRecords(slice, (record) => {
      if (record.valueStart === ABSENT) return;
      const idHeader = readHeaders(record).find(({ key }) => key === '__value_schema_id')?.value;
      const look = lookOf(Buffer.from(record.bytes.subarray(record.valueStart, record.valueEnd)), idHeader);
      const key = JSON.stringify(look);
      tally.set(key, { look, count: (tally.get(key)?.count ?? 0) + 1 });
    });
  }
  return [...tally.values()].sort((a, b) => b.count - a.count)[0]?.look ?? 'json';
}

function lookOf(value: Buffer, idHeader: Uint8Array | null | undefined): Look {
  if (idHeader?.[0] === 1 && idHeader.length >= GUID_END) {
    const hex = Buffer.from(idHeader).toString('hex', 1, GUID_END);
    return { schemaId: hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-') };
  }
  if (value[0] === 0 && value.length >= WIRE_PREFIX_BYTES) return { schemaId: value.readInt32BE(1) };
  const glueId = glueSchemaId(value, 0, value.length);
  if (glueId) return { schemaId: glueId };
  const message = parseObject(value);
  if (message === undefined) return 'raw';
  const hasSchema = Object.keys(message).sort().join() === 'payload,schema';
  const body = Object(hasSchema ? message.payload : message);
  if (['op', 'after', 'source'].every((name) => name in body)) return 'debezium';
  return hasSchema ? 'connect' : 'json';
}

export function parseObject(value: Buffer): Record<string, unknown> | undefined {
  try {
    const parsed: unknown = JSON.parse(value.toString().replace(/^\uFEFF/, ''));
    return typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed)
      ? { ...parsed }
      : undefined;
  } catch {
    return undefined;
  }
}
