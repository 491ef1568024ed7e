/**
 * JSON as Spark reads it, which no library for JavaScript does: strings may have single quotes, a name may
 * repeat, and whatever follows the first value is ignored. Numbers stay text, so no digit is lost.
 */

import { printsBackAsDouble } from '@weir/columns';
import { formatFloating } from '../numbers.ts';

export type Json =
  | { readonly kind: 'null' | 'boolean' | 'integer' | 'fraction' | 'string'; readonly text: string }
  | { readonly kind: 'array'; readonly items: readonly Json[] }
  | { readonly kind: 'object'; readonly members: readonly (readonly [name: string, value: Json])[] };

export interface Leniency {
  /** Such as a raw line break inside a string. */
  readonly controlCharacters: boolean;
  /** `NaN` and `Infinity` with no quotes. */
  readonly nonFiniteNumbers: boolean;
}

/** The limits of Spark's parser. */
const MAX_DEPTH = 1000;
const MAX_DIGITS = 1000;

const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?(?![^ \t\r\n,\]}])/y;
const WORD = /(?:null|true|false)(?![\p{L}\p{N}_])/uy;
const NON_FINITE = /NaN|[+-]?Infinity|[+-]INF/y;
const ESCAPED = new Map(
  Object.entries({ b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', '"': '"', "'": "'", '\\': '\\', '/': '/' }),
);
const MALFORMED = Symbol('malformed');

/** Undefined if the text does not start with a JSON value. */
export function parseJson(text: string, leniency: Leniency): Json | undefined {
  try {
    return new Parser(text, leniency).value(0);
  } catch (error) {
    if (error === MALFORMED) return undefined;
    throw error;
  }
}

class Parser {
  private at = 0;

  constructor(
    private readonly text: string,
    private readonly leniency: Leniency,
  ) {}

  value(depth: number): Json {
    const first = this.peek();
    if (first === '"' || first === "'") return { kind: 'string', text: this.string() };
    if (first === '[') return { kind: 'array', items: this.list(']', depth, () => this.value(depth + 1)) };
    if (first === '{')
      return { kind: 'object', members: this.list('}', depth, () => this.member(depth + 1)) };
    const number = this.accept(NUMBER);
    if (number) {
      const [text, fraction, exponent] = number;
      if (text.length > MAX_DIGITS || (depth === 0 && /[,\]}]/.test(this.text[this.at] ?? '')))
        throw MALFORMED;
      return { kind: fraction || exponent ? 'fraction' : 'integer', text: text === '-0' ? '0' : text };
    }
    const word = this.accept(WORD)?.[0];
    if (word) return { kind: word === 'null' ? 'null' : 'boolean', text: word };
    const nonFinite = this.leniency.nonFiniteNumbers && this.accept(NON_FINITE)?.[0];
    if (!nonFinite) throw MALFORMED;
    return { kind: 'fraction', text: nonFinite.replace('INF', 'Infinity') };
  }

  /** The next character that is not blank. */
  private peek(): string | undefined {
    let next = this.text[this.at];
    while (next === ' ' || next === '\n' || next === '\t' || next === '\r') next = this.text[++this.at];
    return next;
  }

  private take(symbol: string): boolean {
    const isNext = this.peek() === symbol;
    if (isNext) this.at++;
    return isNext;
  }

  private accept(expected: RegExp): RegExpExecArray | null {
    expected.lastIndex = this.at;
    const match = expected.exec(this.text);
    if (match) this.at = expected.lastIndex;
    return match;
  }

  private list<T>(close: string, depth: number, item: () => T): T[] {
    if (depth >= MAX_DEPTH) throw MALFORMED;
    this.at++;
    const items: T[] = [];
    if (this.take(close)) return items;
    do items.push(item());
    while (this.take(','));
    if (!this.take(close)) throw MALFORMED;
    return items;
  }

  private member(depth: number): [string, Json] {
    const quote = this.peek();
    if (quote !== '"' && quote !== "'") throw MALFORMED;
    const name = this.string();
    if (!this.take(':')) throw MALFORMED;
    return [name, this.value(depth)];
  }

  private string(): string {
    const { text } = this;
    const quote = text.charCodeAt(this.at);
    let result = '';
    let start = ++this.at;
    while (this.at < text.length) {
      const code = text.charCodeAt(this.at++);
      if (code === quote) return result + text.slice(start, this.at - 1);
      if (code < 0x20 && !this.leniency.controlCharacters) break;
      if (code !== 0x5c) continue;
      result += text.slice(start, this.at - 1) + this.escaped();
      start = this.at;
    }
    throw MALFORMED;
  }

  private escaped(): string {
    const hex = this.accept(/u[\da-fA-F]{4}/y);
    if (hex) return String.fromCharCode(Number.parseInt(hex[0].slice(1), 16));
    const character = ESCAPED.get(this.text[this.at++] ?? '');
    if (character === undefined) throw MALFORMED;
    return character;
  }
}

/** Spark writes the hexadecimal digits of an escape in upper case. */
export function quoteJson(text: string): string {
  const quoted = JSON.stringify(text);
  if (!quoted.includes('\\u')) return quoted;
  return quoted.replace(/\\u(.{4})|\\./g, (sequence, hex?: string) =>
    hex ? `\\u${hex.toUpperCase()}` : sequence,
  );
}

export function formatJsonFloating(value: number, isFloat: boolean): string {
  return Number.isFinite(value) ? formatFloating(value, isFloat) : `"${value}"`;
}

/** With no blanks. Spark passes a fraction through a double, which is followed only where that changes no digit. */
export function formatJson(json: Json): string {
  switch (json.kind) {
    case 'array':
      return `[${json.items.map(formatJson).join(',')}]`;
    case 'object':
      return `{${json.members.map(([name, value]) => `${quoteJson(name)}:${formatJson(value)}`).join(',')}}`;
    case 'string':
      return quoteJson(json.text);
    case 'fraction':
      return printsBackAsDouble(json.text) ? formatJsonFloating(Number(json.text), false) : json.text;
    default:
      return json.text;
  }
}

/** Where Spark copies JSON, it mostly writes a character beyond U+FFFF as two escapes. */
export function formatJsonEscaped(json: Json): string {
  return formatJson(json).replace(
    /[\ud800-\udfff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** An escape can spell half of a surrogate pair, which UTF-8 cannot hold. Java writes `?` for it. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Cs}/gu, '?');
}
