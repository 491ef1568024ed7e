/** Holds each schema that a batch's records were written with against the table. */
import { type Field, formatColumnType } from '@weir/columns';
import { WeirError } from '@weir/errors';
import { isNested } from '@weir/expressions';
import { addSchemaFields, type MessageSchema, typeConflict } from '@weir/formats';
import { isFilledByName } from './program-builder.ts';
import type { RecordChunk } from './record-chunk.ts';
import type { RowPlan } from './row-plan.ts';
import type { ShapedChunk } from './shaper.ts';
import { named } from './system-columns.ts';

/** A record with such a fault may have come by its schema id by accident. */
const DAMAGE_CODES = new Set([
  'invalid_encoding',
  'invalid_json',
  'invalid_utf8',
  'record_too_large',
  'nesting_too_deep',
]);

/** A column that is computed is not the message's field of the same name, so it must not grow with it. */
export function grownColumns(plan: RowPlan, fields: readonly Field[]): Field[] {
  return fields.filter((field, index) => field !== plan.fields[index] && isFilledByName(plan, field));
}

export class SchemaFit {
  private readonly seen = new Set<MessageSchema>();

  constructor(private readonly plan: RowPlan) {}

  /** The columns that the chunk's schemas add or extend. Throws if one contradicts the table. */
  columnsFor(chunk: RecordChunk, shaped: ShapedChunk): Field[] {
    const { plan } = this;
    let { fields } = plan;
    for (const schema of this.newSchemas(chunk, shaped)) {
      assertFits(plan, schema);
      if (plan.unknownFields === 'add') fields = addSchemaFields(fields, schema.fields, plan.maxColumns);
    }
    return grownColumns(plan, fields);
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

function assertFits(plan: RowPlan, schema: MessageSchema): void {
  for (const { name, type } of schema.fields) {
    const field = named(plan.fields, name);
    if (!field || !isFilledByName(plan, field)) continue;
    const conflict = typeConflict(field.name, field.type, type, named(plan.declared, name) !== undefined);
    if (!conflict) continue;
    const types = `${formatColumnType(conflict.written)} in ${schema.label}, but its column is ${formatColumnType(conflict.column)}`;
    const declare = (column: string, { type }: Pick<Field, 'type'>, from: string): string =>
      `\`${column}: {type: "${formatColumnType(type)}", from: "${from}"}\``;
    const retired = `try_cast(${field.name} as ${formatColumnType(field.type)})`;
    throw new WeirError('stop', 'incompatible_schema', `The field ${conflict.path} is ${types}`, {
      hint:
        `A column keeps its type. Under table.columns, add a new one, ${declare(`${field.name}_v2`, { type }, field.name)}, ` +
        `and after it ${declare(field.name, field, isNested(field.type) ? 'NULL' : retired)}. ` +
        'Or write to a new table. See "When a type changes" in docs/schemas.md.',
    });
  }
}
