import { type ColumnType, parseColumnType } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { type Call, type Definitions, define } from '../call.ts';
import { parsePath, type Step, textAtPath } from '../json/paths.ts';
import { jsonReader } from '../json/readers.ts';
import { formatJson, parseJson } from '../json/syntax.ts';
import { jsonWriter } from '../json/writers.ts';
import { pathOf } from '../syntax.ts';
import { Incalculable, strict, type Term } from '../term.ts';
import { arrayOf, isNested, mapOf, STRING } from '../types.ts';

const FOR_PATHS = { controlCharacters: true, nonFiniteNumbers: false };
const FOR_SCHEMAS = { controlCharacters: false, nonFiniteNumbers: true };

/** A field of the message is its JSON text while it has no column, and must stay so once it has one. */
function jsonText(call: Call, inside: readonly string[], type: ColumnType): Term {
  const term = call.binder.droppedText(call.args[0]!, inside, type) ?? call.term(0, STRING);
  return isNested(term.type) ? written(call, term) : call.coerce(term, STRING);
}

function written(call: Call, term: Term): Term {
  const write = jsonWriter(term.type, call.zone, (problem) => call.error(problem));
  return strict(STRING, [term], write);
}

function getJsonObject(call: Call): Term {
  let last: { path: string; steps: Step[] | undefined } | undefined;
  const stated = call.args[1]!;
  const steps = stated.kind === 'literal' ? parsePath(String(stated.value)) : undefined;
  const names = steps?.filter((step) => typeof step === 'string') ?? [];
  return strict(
    STRING,
    [jsonText(call, names, STRING), call.as(call.args[1]!, STRING)],
    (text: string, path: string) => {
      if (last?.path !== path) last = { path, steps: parsePath(path) };
      const json = last.steps && parseJson(text, FOR_PATHS);
      return json ? textAtPath(json, last.steps!) : null;
    },
  );
}

/** Any part may be null, whatever the schema says. */
function nullable(call: Call, type: ColumnType): ColumnType {
  if (type.kind === 'array') return arrayOf(nullable(call, type.element));
  if (type.kind === 'map') {
    if (type.key.kind !== 'string') throw call.error("from_json needs a map's keys to be strings");
    return mapOf(STRING, nullable(call, type.value));
  }
  if (type.kind !== 'struct') return type;
  const fields = type.fields.map((field) => ({ ...field, type: nullable(call, field.type), nullable: true }));
  return { kind: 'struct', fields };
}

/** A type, or the fields of a struct: `id bigint, name string`. */
function schemaOf(call: Call): ColumnType {
  const text = call.literalText(1, 'a schema');
  const isType = /^\s*(?:struct|array|map)\s*</i.test(text);
  try {
    return nullable(call, parseColumnType(isType ? text : `struct<${text}>`));
  } catch (error) {
    throw error instanceof WeirError && error.code === 'invalid_type'
      ? call.error(error.message, error.hint)
      : error;
  }
}

function fromJson(call: Call): Term {
  const type = schemaOf(call);
  const read = jsonReader(type, call.zone);
  const unreadable = type.kind === 'struct' ? type.fields.map(() => null) : null;
  const takesLoneObject = type.kind === 'array' && type.element.kind === 'struct';
  return strict(type, [jsonText(call, [], type)], (text: string) => {
    if (!/[^ \t\r\n]/.test(text)) return null;
    const json = parseJson(text, FOR_SCHEMAS);
    if (!json) return unreadable;
    return (
      read(takesLoneObject && json.kind === 'object' ? { kind: 'array', items: [json] } : json) ?? unreadable
    );
  });
}

function toJson(call: Call): Term {
  const term = call.term(0, STRING);
  if (isNested(term.type)) return written(call, term);
  const [arg] = call.args;
  if (!pathOf(arg!) || !call.binder.isOpen(arg!)) throw call.wrongType(term, 'a struct, an array or a map');
  // A field of the message has no type to go by, and arrives as its JSON text.
  return strict(STRING, [term], (text: string) => {
    const json = parseJson(text, FOR_SCHEMAS);
    if (json?.kind === 'object' || json?.kind === 'array') return formatJson(json);
    throw new Incalculable('invalid_argument', 'to_json needs an object or an array');
  });
}

export const JSON_FUNCTIONS: Definitions = {
  get_json_object: define(2, 2, getJsonObject),
  from_json: define(2, 2, fromJson),
  to_json: define(1, 1, toJson),
};
