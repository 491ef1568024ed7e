/** Holds each schema that a batch's records were written with against the table. */
import { type ColumnType, type Field, formatColumnType, formatFieldPath, innermostType } from '@weir/columns';
import { addSchemaFields, type MessageSchema, type TypeChange, typeChanges } from '@weir/formats';
import { alterCommand } from '@weir/maintenance';
import { WeirError } from '@weir/runtime';
import { growthRules, isDeclared } from './column-readings.ts';
import { isFilledByName } from './program-builder.ts';
import type { RecordChunk, RecordSource } from './record-chunk.ts';
import { type ReplicaStop, stopAt, stopsAmong } from './replica-stops.ts';
import type { RowPlan } from './row-plan.ts';
import type { ShapedChunk } from './shaper.ts';
import { sourceSchemaOf } from './source-versions.ts';
import type { Widening } from './widenings.ts';

/** A record with such a fault may have come by its schema id by accident. */
const DAMAGE_CODES = new Set([
  'invalid_encoding',
  'invalid_json',
  'invalid_utf8',
  'record_too_large',
  'nesting_too_deep',
]);

export class SchemaFit {
  /** What the schemas so far ask of inferred columns. */
  readonly widenings: Widening[] = [];
  /** In a replica: events that must not become dead letters. The first of each partition is among them. */
  readonly stops: ReplicaStop[] = [];
  /** The same, for events whose columns the table has not seen. If there are any, the pass is void. */
  readonly sourceChanges: ReplicaStop[] = [];
  private readonly seen = new Set<MessageSchema>();

  constructor(private readonly plan: RowPlan) {}

  /**
   * The table's fields as the first schema that adds to them leaves them: later ones must be bound to those.
   * Undefined if none does. Throws if one contradicts the table.
   */
  columnsFor(chunk: RecordChunk, shaped: ShapedChunk): readonly Field[] | undefined {
    const { plan } = this;
    if (plan.followsSource) this.watchSource(chunk, shaped);
    if (this.sourceChanges.length > 0) return undefined;
    for (const schema of this.newSchemas(chunk, shaped)) {
      const fields = addSchemaFields(plan.fields, schema.fields, growthRules(plan));
      if (fields !== plan.fields) return fields;
      const rules = {
        isDeclared: (path: readonly string[]) => isDeclared(plan, path),
        isUnchecked: !!schema.isUnchecked,
      };
      const filled = plan.fields.filter((field) => isFilledByName(plan, field));
      for (const change of typeChanges(filled, schema.fields, rules)) {
        const { path, column, written, followed } = change;
        if (!followed) throw incompatible(plan, schema, change);
        this.widenings.push({
          path,
          from: column,
          type: asColumnType(plan, followed, column),
          cause: `${formatColumnType(written)} in ${schema.label}`,
        });
      }
    }
    return undefined;
  }

  private watchSource(chunk: RecordChunk, { bad, filteredRecords }: ShapedChunk): void {
    const filtered = new Set(chunk.unforeseen.length > 0 ? filteredRecords : []);
    let previous: RecordSource | undefined;
    for (const record of chunk.unforeseen) {
      if (filtered.has(record) || chunk.sources[record] === previous) continue;
      previous = chunk.sources[record];
      const event = chunk.eventAt(record)!;
      const fault = {
        code: 'source_columns_changed',
        message: `The columns of ${event.source} have changed`,
      };
      const change = { source: event.source, schema: sourceSchemaOf(event) };
      this.sourceChanges.push({ ...stopAt(chunk, record, fault), change });
    }
    this.stops.push(...stopsAmong(this.plan, chunk, bad));
  }

  /** Neither garbage nor a record that the filter turns away may change the table or stop the pipeline. */
  private *newSchemas(chunk: RecordChunk, { bad, filteredRecords }: ShapedChunk): Iterable<MessageSchema> {
    const schemas = chunk.messages?.schemas ?? [];
    let passedOver: Set<number> | undefined;
    let previous: unknown;
    for (let record = 0; record < Math.min(chunk.length, schemas.length); record++) {
      const schema = schemas[record];
      if (schema === previous || !schema || 'code' in schema) continue;
      if (!this.seen.has(schema)) {
        passedOver ??= new Set([
          ...filteredRecords,
          ...bad.flatMap((each) => (DAMAGE_CODES.has(each.fault.code) ? each.record : [])),
        ]);
        if (passedOver.has(record)) continue;
        this.seen.add(schema);
        yield schema;
      }
      previous = schema;
    }
  }
}

function incompatible(
  plan: RowPlan,
  { label }: MessageSchema,
  { path, column, written }: TypeChange,
): WeirError {
  const types = `${formatColumnType(written)} in ${label}, but its column is ${formatColumnType(column)}`;
  const command = alterCommand(plan.location, formatFieldPath(path), 'string');
  const declare = isDeclared(plan, path) ? ', and declare it so' : '';
  return new WeirError('stop', 'incompatible_schema', `The field ${formatFieldPath(path)} is ${types}`, {
    hint: `Give the column a type that holds both${declare}. Text always does: ${command}`,
  });
}

/** A struct that takes the place of text gets its fields as a new column would. */
function asColumnType({ maxColumns }: RowPlan, type: ColumnType, before: ColumnType): ColumnType {
  if (innermostType(before).kind === 'struct') return type;
  return addSchemaFields([], [{ name: 'new', type, nullable: true }], { maxColumns })[0]?.type ?? type;
}
