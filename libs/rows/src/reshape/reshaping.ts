/** What `source.explode`, `transform` and `drop` ask of a pipeline, as plain data. */
import { type ColumnType, type Field, innermostType, parseFieldPath, sourceNames } from '@weir/columns';
import type { PipelineConfig, SourceText } from '@weir/config';
import { type DropPaths, dropsInside } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import { atSource, isFilledByName } from '../plan/columns.ts';
import type { RowRules } from '../plan/plan.ts';
import { checkedModule, type TransformModule } from './transform.ts';

export interface Reshaping {
  /** Empty where the message itself is the array. */
  readonly explode: readonly string[] | undefined;
  readonly transform: TransformModule | undefined;
  readonly drop: Drops | undefined;
  /** What numbers a record's items, as dead letters note it. Undefined if a record is one row. */
  readonly splitBy: string | undefined;
}

/** The dropped fields, from the top of each thing that may hold them. */
export type Drops = Readonly<Record<'value' | 'row' | 'key' | 'headers', DropPaths>>;

export const BY_TRANSFORM = 'transform';

export function splitOf({ source, transform }: PipelineConfig): string | undefined {
  if (transform) return BY_TRANSFORM;
  return source?.explode && `explode ${explodePath(source.explode).join('.').toLowerCase()}`.trimEnd();
}

function explodePath(source: SourceText): readonly string[] {
  const path = atSource(source, 'source.explode', () => parseFieldPath(source.text));
  return path[0] === '$value' ? path.slice(1) : path;
}

/** Undefined for a pipeline that uses none of the three. */
export function reshapingOf(config: PipelineConfig): Reshaping | undefined {
  const splitBy = splitOf(config);
  if (!splitBy && !config.drop) return undefined;
  const explode = config.source?.explode && explodePath(config.source.explode);
  const transform = config.transform && checkedModule(config.transform);
  return { explode, transform, splitBy, drop: config.drop && dropsOf(config, config.drop, explode) };
}

function dropsOf(
  { source, write }: PipelineConfig,
  drop: readonly SourceText[],
  explode: readonly string[] | undefined,
): Drops {
  const steps = explode?.map((step) => step.toLowerCase()) ?? [];
  // A path may start at the message, at the row, or anywhere in between.
  const starts =
    source?.envelope === 'debezium' ? [['before'], ['after']] : steps.map((_, at) => steps.slice(0, at + 1));
  const paths = drop.map((each) => atSource(each, 'drop', () => parseFieldPath(each.text.toLowerCase())));
  const inValue = paths.map((path) => [[], ...starts].map((start) => [...start, ...path].join('.')));
  const emptying = drop.find((_, at) => !dropsAlong(inValue[at]!, steps));
  if (emptying) {
    const message = `${emptying.origin}: drop names ${emptying.template ?? emptying.text}, which holds the array of source.explode`;
    throw new WeirError('usage', 'dropped_column', message, { hint: 'The array itself gets no column.' });
  }
  const written = paths.map((path) => path.join('.'));
  const row = explode ? dropsAlong(inValue.flat(), steps)! : written;
  const headers = [...new Set([...written, ...row, ...paths.map((path) => path.at(-1)!)])];
  // Under a key, the Kafka key's `id` is the row's own, whatever `user.id` is.
  return {
    value: inValue.flat(),
    row,
    headers,
    key: write.mode === 'append' ? headers : [...written, ...row],
  };
}

/** What is left of the paths at the end of these steps. Undefined if one of the steps is dropped. */
function dropsAlong(paths: DropPaths, steps: readonly string[]): DropPaths | undefined {
  return steps.reduce<DropPaths | undefined>((left, step) => left && dropsInside(left, step), paths);
}

/** Whether an expression asks for dropped fields by name, and for nothing else. Any other read goes without them. */
export function readsDropped(paths: DropPaths, steps: readonly string[], type: ColumnType): boolean {
  const inside = dropsAlong(paths, steps);
  const inner = innermostType(type);
  if (!inside) return true;
  return (
    inner.kind === 'struct' && inner.fields.every((field) => readsDropped(inside, [field.name], field.type))
  );
}

/** Whether a column that the message fills by name would hold a dropped field. */
export function holdsDropped(paths: DropPaths, { name, type }: Field): boolean {
  const inside = dropsInside(paths, name);
  const inner = innermostType(type);
  return !inside || (inner.kind === 'struct' && inner.fields.some((field) => holdsDropped(inside, field)));
}

export function assertNotDropped(rules: RowRules): void {
  const paths = rules.reshaping?.drop?.row;
  if (!paths) return;
  const column = rules.declared.find((each) => !each.from && holdsDropped(paths, each));
  if (column) {
    throw new WeirError(
      'usage',
      'dropped_column',
      `${column.origin}: column ${column.name} would hold a field under drop`,
      {
        hint: 'Leave the field out of the columns, or compute the column from it with `from`.',
      },
    );
  }
  const renamed = rules.fields.find(
    (field) =>
      isFilledByName(rules, field) &&
      !dropsInside(paths, field.name) &&
      sourceNames(field).every((name) => dropsInside(paths, name)),
  );
  if (!renamed) return;
  const message = `drop names the column ${renamed.name}, which holds the messages' field ${sourceNames(renamed)[0]}`;
  throw new WeirError('usage', 'dropped_column', message, { hint: 'Name that field.' });
}
