/** Whether two parts of a message are the same, wherever each was kept: in a cell, or as JSON in `_rescued`. */
import {
  type ColumnType,
  type Field,
  formatValue,
  isNumeric,
  parseValue,
  sourceNames,
  takesAnyText,
  type Value,
} from '@weir/columns';
import { compareNumber, isLosslessNumber, isNumber, parse } from 'lossless-json';

interface Scalar {
  readonly kind: 'scalar';
  readonly text: string;
  /** Undefined for JSON. */
  readonly type?: ColumnType;
  readonly isNumeric: boolean;
  /** Its column may have been converted to text, which spells a value in its own way. */
  readonly isRespelled: boolean;
}

export type Members = ReadonlyMap<string, Part>;

/** Undefined is null or absent. */
export type Part =
  | undefined
  | Scalar
  | { readonly kind: 'array'; readonly items: readonly Part[]; readonly isText?: boolean }
  | { readonly kind: 'object'; readonly members: Members; readonly isText?: boolean };

const TIMESTAMP: ColumnType = { kind: 'timestamp' };
const TIME_TEXT = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/i;

/** Undefined if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return parse(text, null, { onDuplicateKey: ({ newValue }) => newValue });
  } catch {
    return undefined;
  }
}

export function isJsonObject(json: unknown): json is Record<string, unknown> {
  return typeof json === 'object' && json !== null && !Array.isArray(json) && !isLosslessNumber(json);
}

function partOfJson(json: unknown, isRespelled = false): Part {
  if (json === null || json === undefined) return undefined;
  if (Array.isArray(json)) return { kind: 'array', items: json.map((item) => partOfJson(item, isRespelled)) };
  if (!isJsonObject(json))
    return { kind: 'scalar', text: String(json), isNumeric: isLosslessNumber(json), isRespelled };
  const members = Object.entries(json).map(([name, item]) => [name, partOfJson(item, isRespelled)] as const);
  return { kind: 'object', members: new Map(members) };
}

/** A struct's cells and its rescued fields together, each under the first name of its field. */
export function membersOf(
  fields: readonly Field[],
  cells: readonly Value[],
  rescued: Record<string, unknown>,
): Map<string, Part> {
  const left = new Map(Object.entries(rescued));
  const members = new Map<string, Part>();
  for (const [index, field] of fields.entries()) {
    const cell = cells[index] ?? null;
    const name = rescuedName(field, left);
    const json = name === undefined ? undefined : left.get(name);
    const isPart =
      cell === null || (typeof json === 'object' && !isLosslessNumber(json) && holdsParts(field, cell));
    if (name !== undefined && isPart) left.delete(name);
    members.set(
      sourceNames(field)[0]!,
      partOf(field.type, cell, isPart ? json : undefined, takesAnyText(field)),
    );
  }
  for (const [name, json] of left) members.set(members.has(name) ? `${name}\0` : name, partOfJson(json));
  return members;
}

function holdsParts(field: Field, cell: Value): boolean {
  return Array.isArray(cell) || (takesAnyText(field) && /^[[{]/.test(String(cell)));
}

function rescuedName(field: Field, rescued: ReadonlyMap<string, unknown>): string | undefined {
  if (rescued.size === 0) return undefined;
  const names = field.decoding?.names ?? sourceNames(field);
  const exact = names.find((name) => rescued.has(name));
  if (exact !== undefined || field.decoding?.isSpelledExactly) return exact;
  return [...rescued.keys()].find((key) => names.some((name) => name.toLowerCase() === key.toLowerCase()));
}

function partOf(type: ColumnType, cell: Value, json: unknown, isAnyText: boolean): Part {
  if (cell === null && json === undefined) return undefined;
  const cells = (cell ?? []) as readonly Value[];
  if (type.kind === 'struct' && (json == null || isJsonObject(json)))
    return { kind: 'object', members: membersOf(type.fields, cells, json ?? {}) };
  if (type.kind === 'array' && (json == null || Array.isArray(json))) {
    const length = Math.max(cells.length, json?.length ?? 0);
    const itemAt = (_: unknown, at: number): Part =>
      partOf(type.element, cells[at] ?? null, json?.[at] ?? undefined, isAnyText);
    return { kind: 'array', items: Array.from({ length }, itemAt) };
  }
  if (type.kind === 'map' && (json == null || isJsonObject(json))) {
    const entries = new Map(
      (cells as [Value, Value][]).map(([key, item]) => [formatValue(type.key, key), item]),
    );
    const rescued = new Map(Object.entries(json ?? {}));
    const memberOf = (key: string): [string, Part] => [
      key,
      partOf(type.value, entries.get(key) ?? null, rescued.get(key), isAnyText),
    ];
    return { kind: 'object', members: new Map([...entries.keys(), ...rescued.keys()].map(memberOf)) };
  }
  if (cell === null) return partOfJson(json);
  const text = formatValue(type, cell);
  const nested = isAnyText && /^[[{]/.test(text) ? partOfJson(parseJson(text), true) : undefined;
  const scalar: Scalar = { kind: 'scalar', text, type, isNumeric: isNumeric(type), isRespelled: isAnyText };
  const whole = merged(nested ?? scalar, partOfJson(json));
  return nested && whole && whole.kind !== 'scalar' ? { ...whole, isText: true } : whole;
}

/** A struct that became text may have left some of its fields in `_rescued`. */
function merged(a: Part, b: Part): Part {
  if (!a || !b) return a ?? b;
  if (a.kind === 'object' && b.kind === 'object') {
    const names = [...a.members.keys(), ...b.members.keys()];
    const members = new Map(names.map((name) => [name, merged(a.members.get(name), b.members.get(name))]));
    return { kind: 'object', members };
  }
  if (a.kind !== 'array' || b.kind !== 'array') return { kind: 'array', items: [a, b] };
  const length = Math.max(a.items.length, b.items.length);
  return { kind: 'array', items: Array.from({ length }, (_, at) => merged(a.items[at], b.items[at])) };
}

function isEmpty(part: Part): boolean {
  return scalarsOf(part).length === 0;
}

/** `dropped` has the paths from here of the fields whose stored values were dropped with their columns. */
export function differingMembers(
  stored: Members,
  expected: Members,
  dropped: readonly (readonly string[])[],
): string[] {
  const isSameAs = (name: string, storedName: string): boolean => {
    const below = dropped.flatMap(([first, ...rest]) =>
      first?.toLowerCase() === name.toLowerCase() ? [rest] : [],
    );
    const part = stored.get(storedName);
    return (!part && below.some((rest) => rest.length === 0)) || isSame(part, expected.get(name), below);
  };
  const names = [...new Set([...stored.keys(), ...expected.keys()])];
  const differing = new Set(names.filter((name) => !isSameAs(name, name)));
  // Until a spelling got a column of its own, its values went to the column of its earlier twin.
  for (const name of differing) {
    if (!isEmpty(stored.get(name))) continue;
    const twin = names
      .slice(0, names.indexOf(name))
      .find(
        (each) =>
          each.toLowerCase() === name.toLowerCase() && isEmpty(expected.get(each)) && isSameAs(name, each),
      );
    if (twin !== undefined && differing.delete(twin)) differing.delete(name);
  }
  return [...differing];
}

function isSame(stored: Part, expected: Part, dropped: readonly (readonly string[])[]): boolean {
  if (isSameTree(stored, expected, dropped)) return true;
  // A struct that became text names its members as its columns were named, and the table no longer knows how.
  if (!stored || stored.kind === 'scalar' || !stored.isText) return false;
  const unmatched = scalarsOf(expected);
  const takeMatch = (scalar: Scalar): boolean => {
    const at = unmatched.findIndex((each) => isSameScalar(scalar, each));
    return at >= 0 && unmatched.splice(at, 1).length > 0;
  };
  return scalarsOf(stored).every(takeMatch) && unmatched.length === 0;
}

function scalarsOf(part: Part): Scalar[] {
  if (!part) return [];
  if (part.kind === 'scalar') return [part];
  return (part.kind === 'array' ? part.items : [...part.members.values()]).flatMap(scalarsOf);
}

function isSameTree(stored: Part, expected: Part, dropped: readonly (readonly string[])[]): boolean {
  if (stored?.kind === 'scalar' && expected?.kind === 'scalar') return isSameScalar(stored, expected);
  if (stored?.kind === 'array' && expected?.kind === 'array') {
    const { items } = expected;
    return (
      stored.items.length === items.length &&
      stored.items.every((item, at) => isSame(item, items[at], dropped))
    );
  }
  if (expected?.kind === 'object' && (!stored || stored.kind === 'object'))
    return differingMembers(stored?.members ?? new Map(), expected.members, dropped).length === 0;
  return isEmpty(stored) && isEmpty(expected);
}

/** Before its column became text, a string may have been stored as bytes, and a float as a double. */
function wasConverted(stored: Scalar, { text }: Scalar): boolean {
  if (!stored.isRespelled) return false;
  if (stored.text === Buffer.from(text).toString('base64')) return true;
  return isNumber(text) && text.includes('.') && stored.text === String(Math.fround(Number(text)));
}

/** `a` is the stored one. */
function isSameScalar(a: Scalar, b: Scalar): boolean {
  if (a.text === b.text || wasConverted(a, b)) return true;
  const isRespelled = a.isRespelled || b.isRespelled;
  const spellsNumber = (each: Scalar): boolean => (each.isNumeric || isRespelled) && isNumber(each.text);
  if (spellsNumber(a) && spellsNumber(b) && compareNumber(a.text, b.text) === 0) return true;
  if (isRespelled && TIME_TEXT.test(a.text) && TIME_TEXT.test(b.text)) return readAlike(TIMESTAMP, a, b);
  const [cell, json] = a.type ? [a, b] : [b, a];
  if (!cell.type || json.type) return false;
  // A number and its own canonical text.
  if (cell.type.kind === 'string') return json.isNumeric && spellsCanonically(cell.text, json.text);
  if (cell.isNumeric && !json.isNumeric) return spellsCanonically(json.text, cell.text);
  return (cell.type.kind === 'float' || cell.type.kind.startsWith('timestamp')) && readAlike(cell.type, a, b);
}

function spellsCanonically(text: string, number: string): boolean {
  return /^-?(0|[1-9]\d*)(\.\d*[1-9])?$/.test(text) && isNumber(number) && compareNumber(text, number) === 0;
}

function readAlike(type: ColumnType, a: Scalar, b: Scalar): boolean {
  const value = parseValue(type, a.text);
  return value !== undefined && value === parseValue(type, b.text);
}
