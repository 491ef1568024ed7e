import { type ColumnType, type Field, formatColumnType, parseColumnDeclaration } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { LONE_VALUE } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import type { DeclaredColumn } from './row-plan.ts';
import { named } from './system-columns.ts';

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

/** An error that already says where its cause is. Compiling one expression may compile others. */
export class PlacedError extends WeirError {}

export function declaredColumns(config: PipelineConfig): DeclaredColumn[] {
  if (!config.table.columns && config.source?.format === 'raw') {
    return [
      { name: LONE_VALUE, type: { kind: 'binary' }, nullable: true, from: undefined, origin: config.origin },
    ];
  }
  return (config.table.columns ?? []).map(({ name, type, from }) => ({
    name,
    ...atOrigin(type.origin, `column ${name}`, () => parseColumnDeclaration(type.text)),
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
