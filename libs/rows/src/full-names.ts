/** Iceberg knows a field by its names joined with dots, so `host.name` and `name` inside `host` must differ. */
import {
  type ColumnType,
  changeFieldAt,
  type Field,
  type FieldPath,
  fieldsAlong,
  innermostType,
  sourceNames,
  withSourceNames,
} from '@weir/columns';
import { distinctName } from '@weir/formats';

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
export function withDistinctFullNames(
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
