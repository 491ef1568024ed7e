/** Which columns are a keyed pipeline's key and order, as its config, its table and its records say. */
import type { Field } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { KEY_PROPERTY } from '@weir/maintenance';
import { assertFitForMerge, type ColumnPath, findColumn, type MergeRules } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import type { Definition } from '@weir/table';
import { atOrigin } from './declared-columns.ts';
import type { RowRules, WriteRules } from './row-plan.ts';
import { KAFKA_FIELDS, named, POSITION_FIELD } from './system-columns.ts';

function recordedKey(table: Definition | undefined): string[] | undefined {
  const text = table?.properties[KEY_PROPERTY];
  if (!text) return undefined;
  try {
    const names: unknown = JSON.parse(text);
    if (Array.isArray(names) && names.length > 0) return names.map(String);
  } catch {
    // Reported below, like any other text that is no list.
  }
  throw new WeirError('stop', 'bad_key', `The table property ${KEY_PROPERTY} is not a JSON list of names`, {
    hint: 'Correct it, or set write.key.',
  });
}

export function writeRulesOf(
  { write, origin, source }: PipelineConfig,
  table?: Definition,
): WriteRules | undefined {
  if (write.mode === 'append') return undefined;
  const isByPosition =
    source?.envelope === 'debezium' && write.mode === 'upsert' && write.orderBy.length === 0;
  return {
    mode: write.mode,
    key: write.key ?? recordedKey(table),
    isKafkaKey: write.key === undefined,
    orderBy: isByPosition ? [POSITION_FIELD.name] : write.orderBy,
    deleteWhen: write.deleteWhen,
    isOutOfTurn: false,
    origin,
  };
}

/** Undefined for an append, and while the key is unknown or it or the order is not yet among the columns. */
export function mergeRulesOf({ write, fields, encodings, lacksMarks }: RowRules): MergeRules | undefined {
  if (!write?.key) return undefined;
  const find = (names: readonly string[]): ColumnPath[] | undefined => {
    const paths = names.flatMap((name) => findColumn(fields, name) ?? []);
    return paths.length === names.length ? paths : undefined;
  };
  const [key, orderBy] = [find(write.key), find(write.orderBy)];
  if (!key || !orderBy) return undefined;
  const position = write.isOutOfTurn ? find(KAFKA_FIELDS.slice(0, 3).map(({ name }) => name)) : undefined;
  const isByPosition =
    encodings.areChangeEvents && named(orderBy.slice(0, 1), POSITION_FIELD.name) !== undefined;
  const arrival = isByPosition && lacksMarks ? find([KAFKA_FIELDS[3]!.name]) : undefined;
  const rules = { mode: write.mode, key, orderBy, position: position ?? [], isByPosition, arrival };
  atOrigin(write.origin, 'write', () => assertFitForMerge(rules));
  return rules;
}

export function assertKeyColumnsExist({ write, fields }: Pick<RowRules, 'write' | 'fields'>): void {
  if (!write) return;
  const check = (names: readonly string[], subject: string, hint: string): void => {
    const name = names.find((each) => !findColumn(fields, each));
    if (name === undefined) return;
    const message = `${write.origin}: ${subject} ${name}, which is not a column; the columns are ${listOf(fields)}`;
    throw new WeirError('usage', 'unknown_key_column', message, { hint });
  };
  const declare = 'Correct the name, or declare the column under table.columns.';
  if (write.isKafkaKey) {
    const hint = 'Declare that column under table.columns, or name other columns in write.key.';
    check(write.key ?? [], 'with no write.key, the Kafka key is the key, and it needs', hint);
  } else check(write.key ?? [], 'write.key names', declare);
  check(write.orderBy, 'write.orderBy names', declare);
}

const MAX_LISTED_COLUMNS = 30;

function listOf(fields: readonly Field[]): string {
  const names = fields.slice(0, MAX_LISTED_COLUMNS).map(({ name }) => name);
  return names.join(', ') + (fields.length > names.length ? ' and more' : '');
}
