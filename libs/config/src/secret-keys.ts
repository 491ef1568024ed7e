/**
 * Takes the key of `hmac_sha256` out of an expression's text, which errors, dead letters and ledger hashes repeat.
 * This works on tokens and not on a tree, because an expression with a mistake is the one that gets quoted.
 */
import { scryptSync } from 'node:crypto';

/** The SQL literal that each variable such as `$secret1_0a1b2c` stands for. */
export type Secrets = Readonly<Record<string, string>>;

export interface ConcealedText {
  readonly text: string;
  readonly secrets?: Secrets;
}

/** Misspellings too. */
const KEYED_CALL = /(?:hmac\w*|sha_?256)\s*\(/i;
const CALL_WITHOUT_BRACKET = /(?<!['"`])hmac_sha256(?:\s*\0|\s*['"](?![\s,)\]]|$))/i;
const KEYED_FUNCTION = /hmac|sha_?256/i;
const TOKEN =
  /--[^\n]*|\/\*.*?\*\/|`[^`]*`|r'[^']*'?|r"[^"]*"?|x?'(?:[^'\\]|\\.|'')*'?|x?"(?:[^"\\]|\\.|"")*"?|[$\w]+|\0\d+\0|\s+|./gis;
const QUOTED = /^([rx]?)(['"])(.*?)(\2?)$/is;
const PLACEHOLDER = /\0(\d+)\0/g;
/** After these, the parser itself needs the text. */
const BEFORE_SYNTAX = /^(?:\[|interval|date|timestamp|timestamp_ntz)$/i;

/** What stands for a reference's value in the text given to `concealKeys`. */
export function placeholderOf(index: number): string {
  return `\0${index}\0`;
}

/**
 * Conceals the literals in a key. In an expression that has a key it also conceals every quoted reference, since the
 * arguments may be in the wrong order. What is concealed stays text, whatever quotes it holds.
 */
export function concealKeys(template: string, values: readonly string[] = []): ConcealedText {
  const secrets: Record<string, string> = {};
  const hide = (literal: string): string => {
    const name = `$secret${Object.keys(secrets).length + 1}_${fingerprint(literal)}`;
    secrets[name] = literal;
    return name;
  };
  const expanded = fill(concealIn(template, values, hide), values);
  // A reference may have held the whole call.
  const text = concealIn(expanded, [], hide);
  return Object.keys(secrets).length > 0 ? { text, secrets } : { text };
}

/** Tells `weir verify` that a key has changed. It is short and slow to compute, so it is no help in guessing one. */
function fingerprint(literal: string): string {
  return scryptSync(literal, 'weir', 3, { N: 4096 }).toString('hex');
}

export function fill(
  text: string,
  values: readonly string[],
  spell: (value: string) => string = String,
): string {
  return text.replace(PLACEHOLDER, (match, index: string) => spell(values[Number(index)] ?? match));
}

function literalOf(token: string, values: readonly string[]): string {
  const escaped = (text: string): string => text.replace(/['"\\]/g, '\\$&');
  const [, prefix = '', quote = "'", content = token, closing = quote] = QUOTED.exec(token) ?? [];
  if (prefix.toLowerCase() === 'r') return `${quote}${escaped(fill(content, values))}${closing}`;
  return `${prefix}${quote}${fill(content, values, escaped)}${closing}`;
}

function concealIn(text: string, values: readonly string[], hide: (literal: string) => string): string {
  if (!KEYED_CALL.test(text) && !CALL_WITHOUT_BRACKET.test(text)) return text;
  const tokens: string[] = text.match(TOKEN) ?? [];
  // With a quote or the call's bracket missing, there is no telling where the key is.
  const isGarbled = tokens.some((token) => QUOTED.exec(token)?.[4] === '') || CALL_WITHOUT_BRACKET.test(text);
  /** For each open bracket, whether a key's argument is being read in it. */
  const brackets: boolean[] = [];
  let previous = '';
  const concealed = tokens.map((token) => {
    if (/^(?:\s|--|\/\*)/.test(token)) return /^\s/.test(token) ? token : ' ';
    const before = previous;
    previous = token;
    if (token === '(') brackets.push(/^\w+$/.test(before) && KEYED_FUNCTION.test(before));
    if (token === ')') brackets.pop();
    if (token === ',' && brackets.length > 0) brackets[brackets.length - 1] = false;
    const isQuoted = QUOTED.test(token);
    const hasReference = token.includes('\0');
    const isSecret =
      isGarbled || brackets.includes(true) ? isQuoted || hasReference : isQuoted && hasReference;
    if (!isSecret || BEFORE_SYNTAX.test(before)) return token;
    return hide(literalOf(token, values));
  });
  return concealed.join('');
}
