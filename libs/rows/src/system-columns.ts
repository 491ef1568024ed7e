import type { Field } from '@weir/columns';

export const RESCUED_FIELD: Field = { name: '_rescued', type: { kind: 'string' }, nullable: true };

/** `_kafka_topic` holds `$topic`, and so on. */
export const KAFKA_FIELDS: readonly Field[] = [
  { name: '_kafka_topic', type: { kind: 'string' }, nullable: true },
  { name: '_kafka_partition', type: { kind: 'integer' }, nullable: true },
  { name: '_kafka_offset', type: { kind: 'long' }, nullable: true },
  { name: '_kafka_timestamp', type: { kind: 'timestamp' }, nullable: true },
];

/** Under the default key, a Kafka key that has no fields. */
export const PLAIN_KEY_FIELD: Field = { name: '_kafka_key', type: { kind: 'string' }, nullable: true };

export const POSITION_FIELD: Field = { name: '_position', type: { kind: 'string' }, nullable: true };

/** What happened to the row of a change event, and where in the database's log. */
export const EVENT_FIELDS: readonly Field[] = [{ ...POSITION_FIELD, name: '_op' }, POSITION_FIELD];

export const SYSTEM_FIELDS: readonly Field[] = [RESCUED_FIELD, ...KAFKA_FIELDS];

/** Delta compares column names without regard to case. */
export function named<T extends { readonly name: string }>(items: readonly T[], name: string): T | undefined {
  const wanted = name.toLowerCase();
  return items.find((item) => item.name.toLowerCase() === wanted);
}
