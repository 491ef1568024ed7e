/** What Weir records about a column in its field's metadata. Tables store these names, so they never change. */
import type { Field } from './column-type.ts';

const INFERRED = 'weir.inferred';
const SOURCES = 'weir.fields';
const ANY_TEXT = 'weir.anyText';
const RECORD = 'weir.record';

/** The values are all text, which every engine reads. */
function withEntry(field: Field, key: string, text: string): Field {
  return { ...field, metadata: { ...field.metadata, [key]: text } };
}

/** Weir chose its type, from data or from a schema. That holds for all that is inside it too. */
export function isMarkedInferred({ metadata }: Field): boolean {
  return metadata?.[INFERRED] === 'true';
}

export function markInferred(field: Field): Field {
  return withEntry(field, INFERRED, 'true');
}

/** The column was altered to text, so it stores any JSON value as text, as a declared string column does. */
export function takesAnyText({ metadata }: Field): boolean {
  return metadata?.[ANY_TEXT] === 'true';
}

export function markAnyText(field: Field): Field {
  return withEntry(field, ANY_TEXT, 'true');
}

/** Every name that the column's message field has had, oldest first. For most columns that is the column's name. */
export function sourceNames({ name, metadata }: Field): readonly string[] {
  const text = metadata?.[SOURCES];
  return typeof text === 'string' ? (JSON.parse(text) as string[]) : [name];
}

export function withSourceNames(field: Field, names: readonly string[]): Field {
  const distinct = [...new Set(names)];
  const isPlain = distinct.length === 1 && distinct[0] === field.name && !field.metadata?.[SOURCES];
  return isPlain ? field : withEntry(field, SOURCES, JSON.stringify(distinct));
}

/** For a struct that holds an Avro record: the record's name, by which it is found if its field becomes a union. */
export function recordNameOf({ metadata }: Field): string | undefined {
  return metadata?.[RECORD] as string | undefined;
}

export function withRecordName(field: Field, name: string): Field {
  return withEntry(field, RECORD, name);
}
