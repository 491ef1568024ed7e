/** Takes fields out of JSON and out of schemas. */
import {
  decodeUtf8,
  type Field,
  innermostType,
  type RowFault,
  sourceNames,
  withInnermostType,
} from '@weir/columns';
import { needMemory } from '@weir/runtime';
import type { Wire } from '../binary/wire.ts';
import { foldCase } from '../field-matching.ts';
import { CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET, QUOTE } from '../json/characters.ts';
import { adjustedName } from '../json/infer-types.ts';
import { JsonSource } from '../json/source.ts';
import { loadDocument, membersAt } from '../json/walk.ts';
import type { MessageSchema } from '../schemas/message-schema.ts';

/** Dotted and in lower case. Each passes through arrays, and also matches a name that has the dots in it. */
export type DropPaths = readonly string[];

/** Most messages have the same few names. */
const answers = new WeakMap<DropPaths, Map<string, DropPaths | undefined>>();
const MAX_ANSWERS = 1024;
const MAX_REMEMBERED_NAME = 128;

/** What is left of the paths inside a field of this name. Undefined if the field itself is dropped. */
export function dropsInside(paths: DropPaths, name: string): DropPaths | undefined {
  const known = answers.get(paths) ?? answers.set(paths, new Map()).get(paths)!;
  if (known.size >= MAX_ANSWERS) known.clear();
  if (name.length > MAX_REMEMBERED_NAME) return pathsInside(paths, name);
  if (!known.has(name)) known.set(name, pathsInside(paths, name));
  return known.get(name);
}

function pathsInside(paths: DropPaths, name: string): DropPaths | undefined {
  const inside: string[] = [];
  // The name that its column would have counts too.
  const [own, adjusted] = [name, adjustedName(name)];
  for (const step of (own === adjusted ? [own] : [own, adjusted]).map(foldCase)) {
    for (const path of paths) {
      if (step === path || (step[path.length] === '.' && step.startsWith(path))) return undefined;
      if (path[step.length] === '.' && path.startsWith(step)) inside.push(path.slice(step.length + 1));
    }
  }
  return inside;
}

/** The paths, and where a schema's JSON has their fields otherwise: renamed, or inside the branch of a union. */
export function dropsInSchema({ binary }: MessageSchema, paths: DropPaths): DropPaths {
  return [...new Set([...paths, ...(binary ? dropsInWire(binary.root, paths) : [])])];
}

function dropsInWire(wire: Wire, paths: DropPaths): string[] {
  if (paths.length === 0 || wire.kind === 'leaf' || wire.kind === 'null') return [];
  if (wire.kind === 'union') return wire.branches.flatMap((branch) => dropsInWire(branch, paths));
  if (wire.kind === 'array') return dropsInWire(wire.items, paths);
  const below = (name: string, inner: Wire, inside: DropPaths): string[] =>
    dropsInWire(inner, inside).map((path) => `${foldCase(name)}.${path}`);
  if (wire.kind === 'map')
    return paths
      .map((path) => path.split('.')[0]!)
      .flatMap((key) => below(key, wire.values, dropsInside(paths, key) ?? []));
  return wire.members.flatMap(({ name, written, aliases, wire: inner }) => {
    const inside = [name, written, ...aliases].map((each) => dropsInside(paths, each));
    if (inside.includes(undefined)) return foldCase(name);
    return below(name, inner, [...new Set([...(inside.flat() as string[]), ...(wire.isTag ? paths : [])])]);
  });
}

export function fieldsWithout(fields: readonly Field[], paths: DropPaths): Field[] {
  return fields.flatMap((field) => {
    const inside = dropsInside(paths, sourceNames(field)[0]!);
    if (!inside) return [];
    const inner = innermostType(field.type);
    if (inside.length === 0 || inner.kind !== 'struct') return field;
    const kept = fieldsWithout(inner.fields, inside);
    return kept.length > 0
      ? { ...field, type: withInnermostType(field.type, { ...inner, fields: kept }) }
      : [];
  });
}

const shared = new JsonSource();

/** The same bytes if they hold none of the fields. */
export function jsonWithout(
  json: Uint8Array,
  paths: DropPaths,
  source: JsonSource = shared,
): Uint8Array | RowFault {
  const start = loadDocument(source, json);
  if (typeof start !== 'number') return start;
  let output: Buffer | undefined;
  let [readTo, length] = [0, 0];
  const edit: Edit = (from, to, replacement) => {
    if (!output) needMemory(json.length);
    // Only the `null` in place of a string of three bytes is longer than what it replaces.
    output ??= Buffer.allocUnsafe(Math.ceil(1.5 * json.length));
    output.set(json.subarray(readTo, from), length);
    length += from - readTo;
    if (replacement) output.set(replacement, length);
    length += replacement?.length ?? 0;
    readTo = to;
  };
  dropFrom(source, start, paths, edit);
  if (!output) return json;
  edit(json.length, json.length);
  return output.subarray(0, length);
}

/** For what need not be JSON, such as a key. Null if it is broken JSON that may hold one of the fields. */
export function textWithout(
  bytes: Uint8Array,
  paths: DropPaths,
  source: JsonSource = shared,
): Uint8Array | null {
  if (!/^\s*[[{]/.test(decodeUtf8(bytes, 0, Math.min(bytes.length, 64)))) return bytes;
  const json = jsonWithout(bytes, paths, source);
  if (json instanceof Uint8Array) return json;
  const text = foldCase(decodeUtf8(bytes, 0, bytes.length));
  return paths.some((path) => text.includes(path.slice(path.lastIndexOf('.') + 1))) ? null : bytes;
}

/** Puts other bytes in place of some. Edits come in order. */
type Edit = (start: number, end: number, replacement?: Uint8Array) => void;

function dropFrom(source: JsonSource, start: number, paths: DropPaths, edit: Edit): void {
  const { bytes } = source;
  if (paths.length === 0) return;
  if (bytes[start] === QUOTE) {
    const text = rewrittenText(source.stringAt(start), paths);
    if (text) edit(start, source.skipString(start), text);
  } else if (bytes[start] === OPEN_BRACKET) {
    for (let at = source.skipSpace(start + 1); bytes[at] !== CLOSE_BRACKET; ) {
      dropFrom(source, at, paths, edit);
      at = source.skipSeparator(source.skipValue(at, 0), CLOSE_BRACKET);
    }
  } else if (bytes[start] === OPEN_BRACE) {
    const members = membersAt(source, start);
    let hasKept = false;
    for (const [index, { name, keyStart, valueStart, valueEnd }] of members.entries()) {
      const inside = dropsInside(paths, name);
      // A member takes the comma before it along, or else the one after it.
      if (inside) dropFrom(source, valueStart, inside, edit);
      else if (hasKept) edit(members[index - 1]!.valueEnd, valueEnd);
      else edit(keyStart, members[index + 1]?.keyStart ?? valueEnd);
      hasKept ||= inside !== undefined;
    }
  }
}

/** Many producers put JSON inside a string. Undefined if it stays as it is. */
function rewrittenText(text: string, paths: DropPaths): Uint8Array | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  const bytes = Buffer.from(text.trimStart());
  const left = textWithout(bytes, paths, new JsonSource());
  return left === bytes ? undefined : Buffer.from(JSON.stringify(left && decodeUtf8(left, 0, left.length)));
}
