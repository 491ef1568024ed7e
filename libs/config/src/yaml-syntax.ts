import type { ErrorCode, YAMLError } from 'yaml';
import type { Mistake } from './mistake.ts';

const QUOTE_IT = 'put the value in quotes';
const BAD_INDENT = 'the indentation does not line up with the lines around it';
const TAG = `a value that starts with "!" is read as a YAML tag; ${QUOTE_IT}`;

/** Our own words, because the parser's messages can repeat the text, which may be a password. */
const EXPLANATIONS: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'a tab is used to indent; YAML needs spaces',
  BAD_INDENT: `${BAD_INDENT}, or a bracket is not closed`,
  BLOCK_AS_IMPLICIT_KEY: `a value holds ": " (${QUOTE_IT}, as in "struct<os: string>"), or the next line is indented too far`,
  BLOCK_IN_FLOW: `a value inside { } or [ ] holds ": "; ${QUOTE_IT}`,
  MULTILINE_IMPLICIT_KEY: `expected "name: value"; a colon or the space after it is missing, or ${BAD_INDENT}`,
  MISSING_CHAR: 'a colon, dash, comma, closing quote or bracket is missing',
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape; use single quotes',
  BAD_SCALAR_START: `a value starts with a character that YAML reserves; ${QUOTE_IT}`,
  TAG_RESOLVE_FAILED: TAG,
  RESOURCE_EXHAUSTION: 'it is nested too deeply',
  MULTIPLE_DOCS: 'a second document starts here; the file must hold only one',
};

export function explainSyntaxError(error: YAMLError, lineText: string): string {
  if (/^ *\t/.test(lineText)) return `invalid YAML: ${EXPLANATIONS.TAB_AS_INDENT}`;
  if (/(?<!\$)[{[].*(?<!["'])\$\{/.test(lineText)) {
    return 'invalid YAML: inside { } or [ ], a reference needs quotes, as in "${NAME}"';
  }
  const fallback = `check the indentation, and ${QUOTE_IT} if it holds punctuation`;
  return `invalid YAML: ${EXPLANATIONS[error.code] ?? fallback}`;
}

const PASTE_RESIDUES: readonly (readonly [RegExp, string])[] = [
  [/^[ -]*(?:[\w.-]+:)?\u00a0/, 'a no-break space stands where YAML needs a plain one; retype it'],
  [/^```/, 'a Markdown code fence is not YAML; remove it'],
];

/** What copying from a web page leaves behind, and the parser would misread or blame on something else. */
export function findPasteResidue(text: string): Mistake | undefined {
  for (const [index, line] of text.split('\n').entries()) {
    const found = PASTE_RESIDUES.find(([pattern]) => pattern.test(line.slice(0, 500)));
    if (found) return { line: index + 1, message: found[1] };
  }
  return undefined;
}

/** Whether the text stops inside `decimal(` or `map<`, as it does when a flow map cuts it at a comma. */
export function hasOpenBracket(text: string): boolean {
  const count = (character: string): number => text.split(character).length;
  const isNestedType = /^(array|map|struct)\s*</i.test(text);
  return (/\w\s*\(/.test(text) && count('(') > count(')')) || (isNestedType && count('<') > count('>'));
}
