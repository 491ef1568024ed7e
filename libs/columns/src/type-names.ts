import { WeirError } from '@weir/runtime';
import { closest } from 'fastest-levenshtein';
import type { ColumnType, Field, PrimitiveKind } from './schema.ts';

export interface ColumnDeclaration {
  readonly type: ColumnType;
  readonly nullable: boolean;
}

export const MAX_DECIMAL_PRECISION = 38;
const MAX_TYPE_DEPTH = 64;

/** The first name of each kind is the one we print. */
const PRIMITIVE_NAMES: Record<PrimitiveKind, readonly string[]> = {
  boolean: ['boolean', 'bool'],
  byte: ['tinyint', 'byte'],
  short: ['smallint', 'short'],
  integer: ['int', 'integer'],
  long: ['bigint', 'long'],
  float: ['float', 'real'],
  double: ['double'],
  string: ['string'],
  binary: ['binary'],
  date: ['date'],
  timestamp: ['timestamp', 'timestamp_ltz'],
  timestamp_ntz: ['timestamp_ntz'],
};

const PRIMITIVE_KINDS = new Map(
  Object.entries(PRIMITIVE_NAMES).flatMap(([kind, names]) =>
    names.map((name) => [name, kind as PrimitiveKind] as const),
  ),
);
const TYPE_NAMES = [...PRIMITIVE_KINDS.keys(), 'decimal', 'numeric', 'struct', 'array', 'map'];
const TOKEN = /`(?:[^`]|``)+`|[\p{L}\p{N}_]+|\S/gu;
const WORD = /^[\p{L}\p{N}_]+$/u;

class TypeParser {
  private readonly tokens: readonly string[];
  private next = 0;

  constructor(private readonly text: string) {
    this.tokens = text.match(TOKEN) ?? [];
  }

  declaration(depth: number): ColumnDeclaration {
    const type = this.type(depth);
    const notNull = this.accept('not');
    if (notNull) this.expect('null');
    return { type, nullable: !notNull };
  }

  type(depth: number): ColumnType {
    if (depth > MAX_TYPE_DEPTH) throw this.error(`it nests more than ${MAX_TYPE_DEPTH} levels deep`);
    const name = this.take(WORD, 'a type name').toLowerCase();
    const kind = PRIMITIVE_KINDS.get(name);
    if (kind) return { kind };
    switch (name) {
      case 'decimal':
      case 'dec':
      case 'numeric':
        return this.decimal();
      case 'struct':
        return this.struct(depth);
      case 'array':
        return this.array(depth);
      case 'map':
        return this.map(depth);
      case 'varchar':
      case 'char':
      case 'text':
        throw this.error(`"${name}" is not supported`, 'Use "string", which holds text of any length.');
      default:
        throw this.error(`there is no type "${name}"`, `Did you mean "${closest(name, TYPE_NAMES)}"?`);
    }
  }

  expectEnd(): void {
    if (this.next < this.tokens.length) throw this.unexpected('nothing more');
  }

  private decimal(): ColumnType {
    if (!this.accept('(')) return { kind: 'decimal', precision: 10, scale: 0 };
    const precision = Number(this.take(/^\d+$/, 'a precision'));
    const scale = this.accept(',') ? Number(this.take(/^\d+$/, 'a scale')) : 0;
    this.expect(')', 'Inside { } in YAML a comma ends the value, so quote it: "decimal(12,2)".');
    if (precision < 1 || precision > MAX_DECIMAL_PRECISION || scale > precision) {
      throw this.error(`precision must be 1 to ${MAX_DECIMAL_PRECISION}, and scale at most the precision`);
    }
    return { kind: 'decimal', precision, scale };
  }

  private struct(depth: number): ColumnType {
    const fields: Field[] = [];
    this.expect('<');
    do {
      const name = this.fieldName();
      if (fields.some((field) => field.name.toLowerCase() === name.toLowerCase())) {
        throw this.error(`the field "${name}" appears twice (letter case does not count)`);
      }
      this.accept(':');
      fields.push({ name, ...this.declaration(depth + 1) });
    } while (this.accept(','));
    this.expect('>', 'Put a field name that holds punctuation in backquotes.');
    return { kind: 'struct', fields };
  }

  private array(depth: number): ColumnType {
    this.expect('<');
    const element = this.declaration(depth + 1);
    this.expect('>');
    return { kind: 'array', element: element.type, containsNull: element.nullable };
  }

  private map(depth: number): ColumnType {
    this.expect('<');
    const key = this.type(depth + 1);
    this.expect(',');
    const value = this.declaration(depth + 1);
    this.expect('>');
    return { kind: 'map', key, value: value.type, valueContainsNull: value.nullable };
  }

  private fieldName(): string {
    const token = this.take(/^(`.+`|[\p{L}\p{N}_]+)$/su, 'a field name');
    return token.startsWith('`') ? token.slice(1, -1).replaceAll('``', '`') : token;
  }

  private take(pattern: RegExp, expected: string): string {
    const token = this.tokens[this.next];
    if (token === undefined || !pattern.test(token)) throw this.unexpected(expected);
    this.next++;
    return token;
  }

  private accept(token: string): boolean {
    const found = this.tokens[this.next]?.toLowerCase() === token;
    if (found) this.next++;
    return found;
  }

  private expect(token: string, hint?: string): void {
    if (!this.accept(token)) throw this.unexpected(`"${token}"`, hint);
  }

  private unexpected(expected: string, hint?: string): WeirError {
    const token = this.tokens[this.next];
    return this.error(`expected ${expected} but found ${token ? `"${token}"` : 'the end'}`, hint);
  }

  private error(reason: string, hint?: string): WeirError {
    return new WeirError('usage', 'invalid_type', `"${this.text}" is not a column type: ${reason}`, { hint });
  }
}

/** Reads a Spark SQL type with an optional `not null`. */
export function parseColumnDeclaration(text: string): ColumnDeclaration {
  const parser = new TypeParser(text);
  const declaration = parser.declaration(0);
  parser.expectEnd();
  return declaration;
}

export function parseColumnType(text: string): ColumnType {
  const parser = new TypeParser(text);
  const type = parser.type(0);
  parser.expectEnd();
  return type;
}

/** The Spark SQL spelling, which `parseColumnType` reads back. */
export function formatColumnType(type: ColumnType): string {
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'struct':
      return `struct<${type.fields.map(formatField).join(', ')}>`;
    case 'array':
      return `array<${formatDeclaration(type.element, type.containsNull)}>`;
    case 'map':
      return `map<${formatColumnType(type.key)}, ${formatDeclaration(type.value, type.valueContainsNull)}>`;
    default:
      return PRIMITIVE_NAMES[type.kind][0]!;
  }
}

function formatField({ name, type, nullable }: Field): string {
  const quoted = WORD.test(name) ? name : `\`${name.replaceAll('`', '``')}\``;
  return `${quoted}: ${formatDeclaration(type, nullable)}`;
}

function formatDeclaration(type: ColumnType, nullable: boolean): string {
  return nullable ? formatColumnType(type) : `${formatColumnType(type)} not null`;
}
