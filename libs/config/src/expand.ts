import type { Environment, SourceText } from './config.ts';
import { quote } from './mistake.ts';
import { resolvePath } from './paths.ts';
import { fill, placeholderOf } from './secret-keys.ts';
import { readTextFile, type TextFile } from './text-file.ts';

export interface Surroundings {
  readonly env: Environment;
  /** Where relative paths start. */
  readonly folder: string;
  readonly readFile?: ((path: string) => TextFile) | undefined;
}

export interface Expansion {
  readonly text: string;
  /** The text with a placeholder for each of `values`. */
  readonly outline: string;
  readonly values: readonly string[];
  readonly problems: readonly string[];
}

const REFERENCE = /\$\$\{|\$\{([^}]*)(\}?)/g;
const VARIABLE = /^([A-Za-z_]\w*)(?::-(.*))?$/s;
const MALFORMED = 'expected ${NAME}, ${NAME:-default} or ${file:PATH}; write $${ for a literal ${';
const UNSET_IN_SECRET = 'it names an environment variable that is not set; write $${ for a literal ${';

/** Replaces references in one pass: what they stand for is never parsed or expanded again. */
export function expand(template: string, surroundings: Surroundings, isSecret: boolean): Expansion {
  const { env, folder, readFile = readTextFile } = surroundings;
  const problems: string[] = [];
  const fail = (problem: string): string => {
    problems.push(problem);
    return '';
  };
  const valueFor = (match: string, body: string, closing?: string): string => {
    if (!closing || body.includes('${')) return fail(MALFORMED);
    const [, name, fallback] = VARIABLE.exec(body) ?? [];
    if (name !== undefined) {
      const value = typeof env[name] === 'string' ? env[name] : undefined;
      if (fallback !== undefined) return value || fallback;
      // What looks like a reference inside a password may be a piece of the password.
      if (isSecret && match !== template) return value ?? fail(UNSET_IN_SECRET);
      return (
        value ?? fail(`the environment variable ${name} is not set; set it, or write \${${name}:-default}`)
      );
    }
    if (!body.startsWith('file:')) return fail(MALFORMED);
    const path = body.slice('file:'.length);
    const file = readFile(resolvePath(path, folder));
    return 'text' in file
      ? file.text.replace(/\n$/, '')
      : fail(`cannot read ${quote(path)}: ${file.problem}`);
  };
  const values: string[] = [];
  const outline = template.replace(REFERENCE, (match: string, body?: string, closing?: string) =>
    body === undefined ? '${' : placeholderOf(values.push(valueFor(match, body, closing)) - 1),
  );
  return { text: fill(outline, values), outline, values, problems };
}

const WORD = /[\p{L}\p{N}_]+/gu;
/** A parser may quote a part of a word. A shorter part would match too much of the message's own wording. */
const MIN_PART_LENGTH = 4;

/** A parser's message about a text, with `...` for whatever it quotes that only a reference can have put there. */
export function withoutExpansions(message: string, { text, template }: SourceText): string {
  if (template === undefined) return message;
  const wordsOf = (each: string): string[] => each.toLowerCase().match(WORD) ?? [];
  const written = new Set(wordsOf(template));
  const expanded = wordsOf(text).filter((word) => !written.has(word));
  const isExpanded = (word: string): boolean =>
    !written.has(word) &&
    expanded.some((each) => (word.length < MIN_PART_LENGTH ? each === word : each.includes(word)));
  return message.replace(/\S+/g, (piece) => (wordsOf(piece).some(isExpanded) ? '...' : piece));
}
