/** A table's columns: which are declared, which were inferred, and so how messages fill each one. */
import {
  type ColumnType,
  changeFieldAt,
  type Decoding,
  type Field,
  type FieldPath,
  fieldsAlong,
  formatColumnType,
  innermostType,
  isMarkedInferred,
  markInferred,
  parseColumnDeclaration,
  sourceNames,
  withInnermostType,
  withSourceNames,
} from '@weir/columns';
import { type PipelineConfig, type SourceText, withoutExpansions } from '@weir/config';
import { ExpressionError } from '@weir/expressions';
import { distinctName, type InferOptions, LONE_VALUE, withDecodings } from '@weir/formats';
import { droppedFields, isWithin } from '@weir/maintenance';
import { findColumn } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import { formerNames } from '../cdc/source-history.ts';
import {
  type DeclaredColumn,
  EVENT_FIELDS,
  named,
  RESCUED_FIELD,
  type RowPlan,
  type RowRules,
  SYSTEM_FIELDS,
} from './plan.ts';

type Plan = Omit<RowPlan, 'id'>;

export function isDeclared({ declared }: RowRules, path: FieldPath): boolean {
  return fieldsAlong(declared, path) !== undefined;
}

/** The top-level column that holds a field of the messages. */
export function columnOfField(fields: readonly Field[], name: string): Field | undefined {
  return (
    fields.find((field) => sourceNames(field)[0] === name) ??
    fields.find((field) => sourceNames(field).some((each) => each.toLowerCase() === name.toLowerCase()))
  );
}

/** The columns that place a row. A null in one would put it in the wrong place, or in another row's. */
function placingColumns({ write, fields, table }: Plan): FieldPath[] {
  const names = [
    ...(write?.key ?? []),
    ...(write?.orderBy ?? []),
    ...table.partitionSources.map((path) => path.join('.')),
  ];
  return names
    .flatMap((name) => [findColumn(fields, name)?.fields.map((field) => field.name) ?? []])
    .filter((path) => path.length > 0);
}

/** The plan's fields, each that the message fills with its `decoding`. */
export function fieldsWithDecodings(plan: Plan): Field[] {
  const { fields, unknownFields, isTyped } = plan;
  const placing = placingColumns(plan);
  const dropped = droppedFields(plan.table);
  const canRescue =
    (unknownFields === 'add' || unknownFields === 'rescue') &&
    !named(plan.declared, RESCUED_FIELD.name)?.from;
  const decodingOf = (along: readonly Field[], path: FieldPath): Decoding => {
    const field = along.at(-1)!;
    const isExact = !isDeclared(plan, path) && (plan.lacksInferredFlags || along.some(isMarkedInferred));
    const ownPath = [...path.slice(0, -1), sourceNames(field)[0]!];
    const hasDroppedTwin = dropped.some((each) => each.length === path.length && isWithin(each, ownPath));
    // In `_rescued` it then keeps the message's own spelling.
    const needsNoNames = !isExact && unknownFields !== 'add' && String(sourceNames(field)) === field.name;
    // Older events have a renamed column's earlier name in their Kafka keys too.
    const former =
      path.length === 1 && plan.sourceHistory ? formerNames(plan.sourceHistory, ownPath[0]!) : [];
    return {
      ...(needsNoNames && { names: undefined }),
      ...(former.length > 0 && { names: [...new Set([...sourceNames(field), ...former])] }),
      ...(hasDroppedTwin && { isSpelledExactly: true }),
      isExact,
      isTyped,
      rescues: isExact && canRescue && !placing.some((each) => isWithin(each, path)),
    };
  };
  const filled = withDecodings(
    fields.filter((field) => isFilledByName(plan, field)),
    decodingOf,
  );
  return fields.map((field) => (isFilledByName(plan, field) ? filled.shift()! : field));
}

/** The rules for inferring new columns. A computed column is not the message's field of its name. */
export function growthRules(plan: Plan): InferOptions {
  const dropped = droppedFields(plan.table);
  return {
    maxColumns: plan.maxColumns,
    isFilled: (field) => isFilledByName(plan, field),
    adjustsNames: plan.encodings.areChangeEvents,
    mayAdd: (path) =>
      plan.unknownFields === 'add' &&
      !dropped.some((each) => each.length === path.length && isWithin(each, path)),
  };
}

/** The wanted fields, with the inferred flag on each that neither the table nor the config has. */
export function markNewFields(plan: Plan, wanted: readonly Field[], parent: FieldPath = []): Field[] {
  const marked = wanted.map((field) => {
    const path = [...parent, field.name];
    if (parent.length === 0 && !isFilledByName(plan, field)) return field;
    if (!fieldsAlong(plan.fields, path) && !isDeclared(plan, path)) return markInferred(field);
    const inner = innermostType(field.type);
    if (inner.kind !== 'struct') return field;
    const fields = markNewFields(plan, inner.fields, path);
    return { ...field, type: withInnermostType(field.type, { ...inner, fields }) };
  });
  const isNew = (path: FieldPath): boolean => !fieldsAlong(plan.fields, path) && !isDeclared(plan, path);
  return parent.length === 0 ? withDistinctFullNames(marked, plan.fields, isNew) : marked;
}

/** Whether the column simply holds the message's field of the same name. */
export function isFilledByName(rules: RowRules, { name }: Field): boolean {
  const isSystem = named(SYSTEM_FIELDS, name) ?? eventField(rules, name);
  return !named(rules.declared, name)?.from && !isSystem && !named(rules.generated, name);
}

export function eventField({ encodings }: RowRules, name: string): '_op' | '_position' | undefined {
  return encodings.areChangeEvents
    ? (named(EVENT_FIELDS, name)?.name as '_op' | '_position' | undefined)
    : undefined;
}

/** Runs a parser on text from the config, so that its complaint starts with the line. */
export function atOrigin<T>(origin: string, subject: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof WeirError) || error instanceof PlacedError) throw error;
    throw new PlacedError('usage', error.code, `${origin}: ${subject}: ${error.message}`, {
      hint: error.hint,
    });
  }
}

/** As `atOrigin`, for a text that the complaint may quote. The value of a reference may be a secret. */
export function atSource<T>(source: SourceText, subject: string, parse: () => T): T {
  return atOrigin(source.origin, subject, () => {
    try {
      return parse();
    } catch (error) {
      if (source.template === undefined || !(error instanceof WeirError) || error instanceof PlacedError)
        throw error;
      const problem = withoutExpansions(
        error instanceof ExpressionError ? error.problem : error.message,
        source,
      );
      throw new WeirError(error.kind, error.code, `${problem}, in: ${source.template}`, {
        hint: error.hint && withoutExpansions(error.hint, source),
      });
    }
  });
}

/** An error that already says where its cause is. Compiling one expression may compile others. */
export class PlacedError extends WeirError {}

export function declaredColumns(config: PipelineConfig): DeclaredColumn[] {
  if (!config.table.columns && config.source?.format === 'raw' && !config.transform) {
    return [
      { name: LONE_VALUE, type: { kind: 'binary' }, nullable: true, from: undefined, origin: config.origin },
    ];
  }
  return (config.table.columns ?? []).map(({ name, type, from }) => ({
    name,
    ...atSource(type, `column ${name}`, () => parseColumnDeclaration(type.text)),
    from,
    origin: type.origin,
  }));
}

export function isSameType(a: ColumnType, b: ColumnType): boolean {
  return formatColumnType(a) === formatColumnType(b);
}

interface Contradiction {
  readonly path: string;
  readonly existing: ColumnType;
  readonly declared: ColumnType;
}

/** Structs may differ in which fields they have; a field that both have must have one type. */
function* contradictions(path: string, existing: ColumnType, declared: ColumnType): Iterable<Contradiction> {
  if (existing.kind === 'struct' && declared.kind === 'struct') {
    for (const field of declared.fields) {
      const match = named(existing.fields, field.name);
      if (match) yield* contradictions(`${path}.${field.name}`, match.type, field.type);
    }
  } else if (existing.kind === 'array' && declared.kind === 'array') {
    yield* contradictions(`${path}[]`, existing.element, declared.element);
  } else if (existing.kind === 'map' && declared.kind === 'map' && isSameType(existing.key, declared.key)) {
    yield* contradictions(`${path}[]`, existing.value, declared.value);
  } else if (!isSameType(existing, declared)) {
    yield { path, existing, declared };
  }
}

export function assertAgreesWithTable(column: DeclaredColumn, fields: readonly Field[]): void {
  const field = named(fields, column.name);
  const [found] = field ? contradictions(column.name, field.type, column.type) : [];
  if (!found) return;
  const types = `is declared as ${formatColumnType(found.declared)}, but the table has ${formatColumnType(found.existing)}`;
  throw new WeirError('usage', 'column_type_mismatch', `${column.origin}: column ${found.path} ${types}`, {
    hint: "Declare the table's type, or change that with weir table alter --type.",
  });
}

// Iceberg knows a field by its names joined with dots, so `host.name` and `name` inside `host` must differ.

interface FullName {
  readonly text: string;
  /** Of the field, or of the one whose elements or entries it names. */
  readonly path: FieldPath;
}

function* fullNames(fields: readonly Field[], prefix = '', parent: FieldPath = []): Iterable<FullName> {
  for (const { name, type } of fields)
    yield* namesOfType(type, prefix + name.toLowerCase(), [...parent, name]);
}

function* namesOfType(type: ColumnType, text: string, path: FieldPath): Iterable<FullName> {
  yield { text, path };
  if (type.kind === 'struct') yield* fullNames(type.fields, `${text}.`, path);
  if (type.kind === 'array') yield* namesOfType(type.element, `${text}.element`, path);
  if (type.kind !== 'map') return;
  yield { text: `${text}.key`, path };
  yield* namesOfType(type.value, `${text}.value`, path);
}

/** The wanted fields, with another name for each new one that clashes. One with a dot in its name gives way first. */
function withDistinctFullNames(
  wanted: readonly Field[],
  existing: readonly Field[],
  isNew: (path: FieldPath) => boolean,
): Field[] {
  // Each turn takes dots out of a name, or makes one longer than all that it clashed with.
  for (let fields = [...wanted]; ; ) {
    const path = firstClash([...existing, ...fields], isNew);
    if (!path) return fields;
    const parent = fieldsAlong(fields, path.slice(0, -1))?.at(-1);
    const inner = parent && innermostType(parent.type);
    const siblings = inner?.kind === 'struct' ? inner.fields : [...existing, ...fields];
    fields = changeFieldAt(fields, path, (field) => {
      const name = distinctName(field.name.replaceAll('.', '_'), siblings);
      return withSourceNames({ ...field, name }, sourceNames(field));
    });
  }
}

function firstClash(fields: readonly Field[], isNew: (path: FieldPath) => boolean): FieldPath | undefined {
  const owners = new Map<string, FieldPath>();
  const hasDot = (path: FieldPath): number => Number(path.at(-1)!.includes('.'));
  for (const { text, path } of fullNames(fields)) {
    const owner = owners.get(text) ?? path;
    owners.set(text, owner);
    if (JSON.stringify(owner).toLowerCase() === JSON.stringify(path).toLowerCase()) continue;
    const [loser] = [path, owner].filter(isNew).sort((a, b) => hasDot(b) - hasDot(a));
    if (loser) return loser;
  }
  return undefined;
}
