import type { Environment } from './config.ts';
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
