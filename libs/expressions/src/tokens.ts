import { ExpressionError } from './syntax.ts';

export interface Token {
  readonly kind: 'word' | 'variable' | 'backquoted' | 'string' | 'number' | 'symbol' | 'end';
  /** Without quotes and escapes. */
  readonly text: string;
  readonly at: number;
}

const MAX_LENGTH = 100_000;

const BLANK = /(?:\s|--[^\n]*|\/\*[\s\S]*?\*\/)*/y;
const PATTERNS: readonly (readonly [Token['kind'], RegExp])[] = [
  ['number', /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?(?:bd|[lsydf])?(?![\p{L}\p{N}_])/iuy],
  ['word', /[\p{L}\p{N}_][\p{L}\p{M}\p{N}_]*/uy],
  ['variable', /\$\w+/y],
  ['backquoted', /`(?:[^`]|``)*`/y],
  ['string', /r'[^']*'|r"[^"]*"|'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"/isy],
  ['symbol', /<=>|<>|<=|>=|!=|==|\|\||::|[-+*/%=<>()[\],.:!]/y],
];
const RAW_STRING_START = /^r['"]/i;

/** `\%` and `\_` keep their backslash, for LIKE. */
const ESCAPES = new Map(
  Object.entries({ 0: '\0', b: '\b', n: '\n', r: '\r', t: '\t', Z: '\x1a', '%': '\\%', _: '\\_' }),
);

function unquoteString(source: string): string {
  if (RAW_STRING_START.test(source)) return source.slice(2, -1);
  const quote = source[0]!;
  return source.slice(1, -1).replace(/\\u[0-9a-fA-F]{4}|\\.|''|""/gs, (sequence) => {
    if (sequence[0] !== '\\') return sequence[0] === quote ? quote : sequence;
    if (sequence.length > 2) return String.fromCharCode(Number.parseInt(sequence.slice(2), 16));
    return ESCAPES.get(sequence[1]!) ?? sequence[1]!;
  });
}

function matchAt(pattern: RegExp, text: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0];
}

function readToken(text: string, at: number): { token: Token; end: number } {
  const isRawString = RAW_STRING_START.test(text.slice(at, at + 2));
  for (const [kind, pattern] of PATTERNS) {
    const source = isRawString && kind === 'word' ? undefined : matchAt(pattern, text, at);
    if (source === undefined) continue;
    let content = source;
    if (kind === 'string') content = unquoteString(source);
    if (kind === 'backquoted') content = source.slice(1, -1).replaceAll('``', '`');
    return { token: { kind, text: content, at }, end: at + source.length };
  }
  const character = String.fromCodePoint(text.codePointAt(at)!);
  if (isRawString || `'"\``.includes(character)) {
    throw new ExpressionError(text, at, 'This quote is never closed');
  }
  const hint = character === '&' ? 'Write AND.' : 'Put a name with such characters in `backquotes`.';
  throw new ExpressionError(text, at, `Unexpected ${character}`, character === '|' ? 'Write OR.' : hint);
}

/** The tokens of one expression, with a position that only moves forward. */
export class TokenStream {
  private readonly tokens: Token[] = [];
  private position = 0;

  constructor(readonly text: string) {
    if (text.length > MAX_LENGTH) {
      throw new ExpressionError(text, 0, `An expression may have at most ${MAX_LENGTH} characters`);
    }
    let at = matchAt(BLANK, text, 0)!.length;
    while (at < text.length) {
      const { token, end } = readToken(text, at);
      this.tokens.push(token);
      at = end + matchAt(BLANK, text, end)!.length;
    }
    this.tokens.push({ kind: 'end', text: '', at: text.length });
  }

  peek(ahead = 0): Token {
    return this.tokens[Math.min(this.position + ahead, this.tokens.length - 1)]!;
  }

  next(): Token {
    const token = this.peek();
    this.position++;
    return token;
  }

  /** A keyword in lower case, or a symbol. Empty for anything in quotes. */
  keyword(ahead = 0): string {
    const { kind, text } = this.peek(ahead);
    return kind === 'word' || kind === 'symbol' ? text.toLowerCase() : '';
  }

  /** Moves past these keywords or symbols if they all come next. */
  accept(...keywords: string[]): boolean {
    if (!keywords.every((keyword, ahead) => this.keyword(ahead) === keyword)) return false;
    this.position += keywords.length;
    return true;
  }

  expect(keyword: string): void {
    if (!this.accept(keyword)) throw this.unexpected(keyword.toUpperCase());
  }

  unexpected(expected: string): ExpressionError {
    const { kind, text, at } = this.peek();
    return this.error(at, `Expected ${expected} but found ${kind === 'end' ? 'the end' : `'${text}'`}`);
  }

  error(at: number, problem: string, hint?: string): ExpressionError {
    return new ExpressionError(this.text, at, problem, hint);
  }
}
