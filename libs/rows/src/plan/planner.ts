/** Makes a `RowPlan` from a pipeline's config and its table, and derives plans from it as the table grows. */

import { createHash } from 'node:crypto';
import { type Field, formatColumnType, innermostType, type RowFault } from '@weir/columns';
import type { PipelineConfig, UnknownFields } from '@weir/config';
import type { DecodeInput } from '@weir/formats';
import { CREATED_ENTRY, hashAsEntryValue, UNMARKED_FORMAT } from '@weir/ledger';
import { SOURCE_HISTORY_PROPERTY, type SourceHistory, sourceHistory } from '@weir/maintenance';
import { KEY_PROPERTY } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import { type Definition, unstoredFieldsOf } from '@weir/table';
import { isReplica } from '../cdc/replica-stops.ts';
import { assertNotDropped, reshapingOf, splitOf } from '../reshape/reshaping.ts';
import { compileRows } from '../shape/compile.ts';
import { Shaper } from '../shape/shaper.ts';
import {
  assertAgreesWithTable,
  declaredColumns,
  fieldsWithDecodings,
  isFilledByName,
  isSameType,
  markNewFields,
} from './columns.ts';
import { type Encoding, encodingsOf } from './encodings.ts';
import { assertKeyColumnsExist, writeRulesOf } from './keys.ts';
import {
  type DeclaredColumn,
  EVENT_FIELDS,
  ITEM_FIELD,
  KAFKA_FIELDS,
  named,
  POSITION_FIELD,
  RESCUED_FIELD,
  type RowPlan,
  type RowRules,
  SYSTEM_FIELDS,
  type TableSchema,
} from './plan.ts';

function statedUnknownFields({ table }: PipelineConfig): UnknownFields {
  return table.unknownFields ?? (table.columns ? 'rescue' : 'add');
}

/** Declared or not, a table of change events has these. The current state needs no `_op`. */
function eventFields({ source, write }: PipelineConfig): readonly Field[] {
  if (source?.envelope !== 'debezium') return [];
  return write.mode === 'upsert' ? [POSITION_FIELD] : EVENT_FIELDS;
}

function itemFields(config: PipelineConfig): readonly Field[] {
  return splitOf(config) ? [ITEM_FIELD] : [];
}

function plainField({ name, type, nullable }: Field): Field {
  return { name, type, nullable };
}

function configuredRules(
  config: PipelineConfig,
): Pick<RowRules, 'encodings' | 'reshaping' | 'timeZone' | 'filter' | 'checks'> {
  const { table, filter, checks } = config;
  return {
    encodings: encodingsOf(config),
    reshaping: reshapingOf(config),
    timeZone: table.timeZone,
    filter,
    checks,
  };
}

/** Weir fills the columns that bear its own names, and only with its own types. */
function assertSystemTypes(
  config: PipelineConfig,
  fields: readonly Field[],
  declared: readonly DeclaredColumn[],
): void {
  for (const system of [...SYSTEM_FIELDS, ...eventFields(config)]) {
    const field = named(fields, system.name);
    const column = named(declared, system.name);
    if (!field || column?.from || isSameType(field.type, system.type)) continue;
    const subject = column ? `${column.origin}: column` : "The table's column";
    const types = `is ${formatColumnType(field.type)}, but Weir fills it with ${formatColumnType(system.type)}`;
    throw new WeirError('usage', 'column_type_mismatch', `${subject} ${field.name} ${types}`, {
      hint: 'Declare the column with a `from` that gives its type.',
    });
  }
}

function assertCompiles(rules: RowRules): void {
  if (rules.unknownFields !== 'add') assertKeyColumnsExist(rules);
  assertNotDropped(rules);
  new Shaper(rules);
}

/** The schema of a table that Weir creates. Checks every type and expression in the config on the way. */
export function newTableFields(
  config: PipelineConfig,
  { fromFiles = false }: { fromFiles?: boolean } = {},
): Field[] {
  const declared = declaredColumns(config);
  const unknownFields = statedUnknownFields(config);
  const rescues = unknownFields === 'rescue' || unknownFields === 'add';
  const system = [
    ...eventFields(config),
    ...(rescues ? [RESCUED_FIELD] : []),
    ...(fromFiles ? [] : KAFKA_FIELDS),
    ...itemFields(config),
  ].filter(({ name }) => !named(declared, name));
  const fields = [...declared.map(plainField), ...system];
  assertSystemTypes(config, fields, declared);
  assertCompiles({
    ...configuredRules(config),
    write: writeRulesOf(config),
    unknownFields,
    fields,
    declared,
    partitionColumns: [],
    constraints: [],
    generated: [],
  });
  return fields;
}

/** A config with no `partitionBy` takes the table as it is. */
function assertSamePartitions(config: PipelineConfig, existing: readonly string[]): void {
  const stated = config.table.partitionBy;
  const fold = (names: readonly string[]): string => JSON.stringify(names).toLowerCase();
  if (stated.length === 0 || fold(stated) === fold(existing)) return;
  const actual = existing.length > 0 ? `is partitioned by [${existing.join(', ')}]` : 'is not partitioned';
  const message = `${config.origin}: partitionBy is [${stated.join(', ')}], but the table ${actual}`;
  throw new WeirError('usage', 'partitioning_mismatch', message, {
    hint: 'Match it, or change the table with weir table alter --partition-by.',
  });
}

function chooseUnknownFields(
  config: PipelineConfig,
  fields: readonly Field[],
): Pick<RowPlan, 'unknownFields' | 'warnings'> {
  const unknownFields = statedUnknownFields(config);
  if (unknownFields !== 'rescue' || named(fields, RESCUED_FIELD.name)) return { unknownFields, warnings: [] };
  const hint = 'To keep them, declare the column `_rescued: string`, or set unknownFields: add.';
  if (config.table.unknownFields === 'rescue') {
    const message = `${config.origin}: unknownFields is rescue, but the table has no _rescued column`;
    throw new WeirError('usage', 'no_rescued_column', message, { hint });
  }
  const warning = `The table has no _rescued column, so fields with no column are dropped and counted. ${hint}`;
  return { unknownFields: 'ignore', warnings: [warning] };
}

/** Any other column can come from the message, and a record that lacks it is a bad one. */
function assertFillable(rules: RowRules): void {
  const rescued = named(rules.fields, RESCUED_FIELD.name);
  const declared = named(rules.declared, RESCUED_FIELD.name);
  if (!rescued || declared?.from || (rescued.nullable && declared?.nullable !== false)) return;
  const message = `The column ${rescued.name} is NOT NULL, but a record with no unknown fields has nothing for it`;
  throw new WeirError('usage', 'unfillable_column', message, {
    hint: 'Make the column nullable, or declare it with a `from`.',
  });
}

function tableRules(table: TableSchema): Pick<RowRules, 'constraints' | 'generated'> {
  const rules = table.rowRules;
  const generated = rules.filter(({ kind }) => kind === 'generated column');
  const nested = generated.find(({ name }) => !named(table.fields, name));
  if (nested) {
    const message = `Weir cannot fill the table's nested generated column ${nested.name}`;
    throw new WeirError('stop', 'unsupported_table_rule', message, {
      hint: 'Drop that rule with the engine that made it, or write to another table.',
    });
  }
  const constraints = rules.filter((rule) => !generated.includes(rule));
  return {
    generated,
    constraints: constraints.map(({ kind, name, sql }) => ({ label: `${kind} ${name}`, sql })),
  };
}

function identified(plan: Omit<RowPlan, 'id'>): RowPlan {
  // The fields follow from the table, and their metadata may hold values that JSON cannot.
  const content = JSON.stringify({
    ...plan,
    id: undefined,
    fields: undefined,
    schemas: undefined,
    sourceHistory: undefined,
  });
  const id = createHash('sha256').update(content).digest('hex');
  const whole = { ...plan, id, sourceHistory: isReplica(plan) ? sourceHistory(plan.table) : undefined };
  return { ...whole, fields: fieldsWithDecodings(whole) };
}

function redefined(plan: RowPlan, table: Definition): RowPlan {
  return identified({ ...plan, fields: table.fields, table, schemaChange: table });
}

/** The plan for the table with whichever of these fields it lacks. The same plan if it lacks none. */
export function withColumns(plan: RowPlan, wanted: readonly Field[]): RowPlan {
  const grown = plan.table.withFields(markNewFields(plan, wanted));
  const isSame = isSameType(
    { kind: 'struct', fields: grown.fields },
    { kind: 'struct', fields: plan.fields },
  );
  return isSame ? plan : redefined(plan, grown);
}

/** The plan for the table with just these fields. No stored file may have one of them with another type. */
export function withAllColumns(plan: RowPlan, wanted: readonly Field[]): RowPlan {
  const { partitionColumns } = plan.table;
  return redefined(
    plan,
    plan.table.withSchema({
      fields: markNewFields(plan, wanted),
      partitionColumns,
      keepsPartitioning: true,
      aboveColumnId: 0,
    }),
  );
}

/** For rows whose file gave their types: inferred columns then convert them, and still rescue what does not fit. */
export function asTyped(plan: RowPlan): RowPlan {
  return identified({ ...plan, isTyped: true });
}

/** The plan with other rules for its key, or with none. */
export function withWrite(plan: RowPlan, write: RowPlan['write']): RowPlan {
  return identified({ ...plan, write });
}

/** The plan whose key is these fields of the Kafka key, for a table that then records them. */
export function withKafkaKey(plan: RowPlan, key: readonly string[]): RowPlan {
  return withWrite(withProperty(plan, KEY_PROPERTY, key), { ...plan.write!, key });
}

export function withSourceHistory(plan: RowPlan, history: SourceHistory): RowPlan {
  return identified(withProperty(plan, SOURCE_HISTORY_PROPERTY, history));
}

function withProperty(plan: RowPlan, name: string, value: unknown): RowPlan {
  const table = plan.table.withProperties({ [name]: JSON.stringify(value) });
  return { ...plan, table, schemaChange: table };
}

/** For records that are read again: within a Kafka partition, they give way to rows from later offsets. */
export function outOfTurn(plan: RowPlan): RowPlan {
  return plan.write?.mode === 'upsert' ? withWrite(plan, { ...plan.write, isOutOfTurn: true }) : plan;
}

/** The plan under which a row is a bad record unless the condition, over the table's columns, is true. */
export function withRequirement(
  plan: RowPlan,
  { sql, code, message }: RowFault & { readonly sql: string },
): RowPlan {
  const rule = { label: 'condition', sql, fault: { code, message } };
  return identified({ ...plan, constraints: [...plan.constraints, rule] });
}

/** All that the plan reads from a message's value. */
export function messageInputs(plan: RowPlan): readonly DecodeInput[] {
  return compileRows(plan).messageInputs;
}

/** Reconciles the config with the table as it stands. Throws if they contradict each other. */
export function planRows(config: PipelineConfig, table: TableSchema): RowPlan {
  const declared = declaredColumns(config);
  for (const column of declared) assertAgreesWithTable(column, table.fields);
  assertSamePartitions(config, table.partitionBy);
  const asItStands = identified({
    ...configuredRules(config),
    ...chooseUnknownFields(config, [...table.fields, ...declared]),
    ...tableRules(table),
    write: writeRulesOf(config, table),
    declared,
    fields: table.fields,
    partitionColumns: unstoredFieldsOf(table).map(({ name }) => name),
    pipeline: config.name,
    location: config.table.location,
    compression: config.table.compression,
    maxColumns: config.table.maxColumns,
    lacksInferredFlags: table.txns?.get(CREATED_ENTRY) === UNMARKED_FORMAT,
    isTyped: false,
    maxBufferedBytes: config.flush.maxSizeBytes,
    table,
    schemaChange: undefined,
  });
  const added = [...eventFields(config), ...itemFields(config)].filter(
    ({ name }) => !named([...declared, ...table.fields], name),
  );
  const plan = withColumns(asItStands, [...declared.map(plainField), ...added]);
  assertSystemTypes(config, plan.fields, declared);
  assertFillable(plan);
  assertCompiles(plan);
  return plan;
}

/** Raise it when a release makes another row of the same record and config. */
const SHAPING_VERSION = 1;

/**
 * Stands for all that decides what a record's row holds. Inferred columns are left out: as they come and change,
 * a value only moves between its cell and `_rescued`. Tables store it, so its inputs never change unnoticed.
 */
export function shapingHash(plan: RowPlan): bigint {
  const { encodings, reshaping, unknownFields, write } = plan;
  const rescues = unknownFields === 'add' || unknownFields === 'rescue';
  const contract = ({ name, type, decoding }: Field): unknown[] => {
    if (decoding?.isExact && rescues) return [];
    const inner = innermostType(type);
    if (inner.kind === 'struct') return [[name, inner.fields.flatMap(contract)]];
    return [[name, decoding?.isExact ? null : formatColumnType(type)]];
  };
  return hashAsEntryValue(
    JSON.stringify([
      SHAPING_VERSION,
      [described(encodings.keys), described(encodings.values), encodings.areChangeEvents],
      [plan.timeZone, rescues, write?.mode, write?.isKafkaKey],
      plan.declared.map(({ name, type, from }) => [name, formatColumnType(type), from?.text]),
      plan.generated.map(({ name, sql }) => [name, sql]),
      plan.fields.filter((field) => isFilledByName(plan, field)).flatMap(contract),
      ...(reshaping ? [[reshaping.splitBy, reshaping.drop?.value]] : []),
    ]),
  );
}

/** Without a schema file's path, which differs from one machine to the next. */
function described(encoding: Encoding): unknown {
  if (encoding.kind !== 'file') return encoding.kind;
  const { format, text, references } = encoding.schema;
  return [format, text, references.map((each) => each.text), encoding.messageName];
}
