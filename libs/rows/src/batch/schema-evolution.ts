/** What a batch asks of the table: new columns for its schemas, and wider types for inferred columns. */
import {
  type ColumnType,
  changeFieldAt,
  type Field,
  type FieldPath,
  fieldsAlong,
  formatColumnType,
  formatFieldPath,
  holdableRange,
  innermostType,
  markAnyText,
  NO_NUMBERS,
  type NumberRange,
  type RowFault,
  rangeOfNumber,
  typeForNumbers,
  withInnermostType,
} from '@weir/columns';
import {
  addSchemaFields,
  type MessageSchema,
  type Misfits,
  type TypeChange,
  typeChanges,
} from '@weir/formats';
import { alterCommand, isWithin } from '@weir/maintenance';
import { findColumn } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import { type ReplicaStop, stopAt, stopsAmong } from '../cdc/replica-stops.ts';
import { sourceSchemaOf } from '../cdc/source-history.ts';
import { growthRules, isDeclared, isFilledByName } from '../plan/columns.ts';
import type { RowPlan, RowRules } from '../plan/plan.ts';
import type { RecordChunk, RecordSource } from '../records/record-chunk.ts';
import type { ShapedChunk } from '../shape/shaper.ts';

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
    const filtered = new Set(chunk.withUnknownColumns.length > 0 ? filteredRecords : []);
    let previous: RecordSource | undefined;
    for (const record of chunk.withUnknownColumns) {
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

// What a batch asks of the types of inferred columns.

/** `from` is the type of the whole field, with its arrays and maps. */
export type Widening = {
  readonly path: FieldPath;
  readonly from: ColumnType;
} /** If no type holds these too, they stay where they are: in `_rescued`, or in dead letters. */ & (
  | { readonly numbers: readonly NumberRange[] }
  /** The batch must not be committed without it. `cause` completes "The field x is". */
  | { readonly type: ColumnType; readonly cause: string }
);

const MAX_DISTINCT_FAULTS = 256;

export function wideningsOfMisfits({ fields }: RowRules, misfits: readonly Misfits[]): Widening[] {
  return misfits
    .filter(({ numbers }) => numbers.length > 0)
    .map(({ column, numbers }) => ({
      path: column,
      from: fieldsAlong(fields, column)!.at(-1)!.type,
      numbers,
    }));
}

/** Gathers what bad records have asked for, one widening for each column. */
export class FaultWidenings {
  private readonly byColumn = new Map<string, Widening>();
  private readonly seen = new Set<string>();

  constructor(private readonly rules: RowRules) {}

  get all(): Widening[] {
    return [...this.byColumn.values()];
  }

  add({ misfit }: RowFault): void {
    if (!misfit || this.seen.size >= MAX_DISTINCT_FAULTS) return;
    const { column: path } = misfit;
    const need =
      'number' in misfit
        ? { numbers: [rangeOfNumber(misfit.number)] }
        : { type: misfit.type, cause: 'not text in every record' };
    if (this.seen.has(JSON.stringify([path, need]))) return;
    this.seen.add(JSON.stringify([path, need]));
    const earlier = this.byColumn.get(JSON.stringify(path));
    const more =
      earlier && 'numbers' in earlier && need.numbers
        ? { numbers: [...earlier.numbers, ...need.numbers] }
        : need;
    const from = fieldsAlong(this.rules.fields, path)!.at(-1)!.type;
    this.byColumn.set(JSON.stringify(path), { path, from, ...more });
  }
}

/**
 * The numeric type for a column that must hold `known`, and as many of `numbers` as any type can. Undefined if it
 * has that type already, or none holds more.
 */
export function widerType(
  { write, fields }: RowRules,
  { path, from, numbers }: Widening & { readonly numbers: readonly NumberRange[] },
  known: NumberRange = NO_NUMBERS,
): { readonly type: ColumnType; readonly range: NumberRange } | undefined {
  const current = innermostType(from);
  const isKey = write?.key?.some((name) =>
    isWithin(path, findColumn(fields, name)?.name.split('.') ?? [name]),
  );
  // Equal doubles can differ in their bits, so no key is one.
  const base = isKey ? { ...known, fitsDouble: false } : known;
  const range = holdableRange(
    base,
    numbers.filter((each) => !holdsNumbers(current, each)),
  );
  const leaf = range === base ? undefined : typeForNumbers(range, current);
  return leaf && formatColumnType(leaf) !== formatColumnType(current)
    ? { type: withInnermostType(from, leaf), range }
    : undefined;
}

function holdsNumbers(type: ColumnType, { wholeDigits, scale, fitsLong, fitsDouble }: NumberRange): boolean {
  if (type.kind === 'decimal') return scale <= type.scale && wholeDigits <= type.precision - type.scale;
  return (type.kind === 'long' && fitsLong) || (type.kind === 'double' && fitsDouble);
}

export function retypedFields({ fields }: RowPlan, path: FieldPath, type: ColumnType): RowPlan['fields'] {
  return changeFieldAt(fields, path, (field) =>
    innermostType(type).kind === 'string' ? markAnyText({ ...field, type }) : { ...field, type },
  );
}
