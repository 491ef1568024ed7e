import {
  type Alias,
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import { expand, type Surroundings } from './expand.ts';
import { type Mistake, mistakeAt, quote } from './mistake.ts';
import { concealKeys } from './secret-keys.ts';
import { type Path, Setting } from './setting.ts';

/** Counted with aliases followed, so that a small file cannot unfold into a huge one. */
const MAX_VALUES = 100_000;
const MAX_CHARACTERS = 16 * 1024 * 1024;
const MAX_DEPTH = 32;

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
const PASTE_RESIDUES: readonly (readonly [RegExp, string])[] = [
  [/^[ -]*(?:[\w.-]+:)?\u00a0/, 'a no-break space stands where YAML needs a plain one; retype it'],
  [/^```/, 'a Markdown code fence is not YAML; remove it'],
];

export interface ReadSettings {
  /** Undefined if the text is not YAML. */
  readonly root: Setting | undefined;
  readonly mistakes: readonly Mistake[];
  /** Settings whose value is unknown for a reason already among the mistakes. */
  readonly unreadable: ReadonlySet<Setting>;
}

/** Turns YAML into settings that know their lines, with merge keys applied and references expanded. */
export function readSettings(text: string, surroundings: Surroundings): ReadSettings {
  const lines = new LineCounter();
  const reader = new Reader(lines, surroundings);
  const { mistakes, unreadable } = reader;
  const residue = findPasteResidue(text);
  if (residue) return { root: undefined, mistakes: [residue], unreadable };
  try {
    const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, uniqueKeys: false });
    const tags = document.warnings.filter((warning) => warning.code === 'TAG_RESOLVE_FAILED');
    // What follows the first syntax error is mostly its echo.
    const [error] = [...document.errors, ...tags];
    if (!error) return { root: reader.readDocument(document), mistakes, unreadable };
    const { line } = lines.linePos(error.pos[0]);
    mistakes.push({
      line,
      message: explainSyntaxError(error, text.split('\n')[line - 1]?.slice(0, 500) ?? ''),
    });
  } catch (error) {
    // The parser's own stack overflow is a RangeError too.
    if (!(error instanceof RangeError)) throw error;
    const message = `with its aliases followed, the file is over the limit of ${MAX_VALUES} values, ${MAX_DEPTH} levels or 16 MiB`;
    mistakes.push({ line: 1, message });
  }
  return { root: undefined, mistakes, unreadable };
}

class Reader {
  readonly mistakes: Mistake[] = [];
  readonly unreadable: Set<Setting> = new Set();
  private readonly targets = new Map<Alias, Node | undefined>();
  private valueCount = 0;
  private characterCount = 0;

  constructor(
    private readonly lines: LineCounter,
    private readonly surroundings: Surroundings,
  ) {}

  readDocument(document: Document): Setting {
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_key: unknown, node: Node): void => {
        if (isAlias(node)) this.targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
    return this.read(document.contents, [], this.lineOf(document.contents), 0);
  }

  private read(node: unknown, path: Path, line: number, depth: number): Setting {
    if (++this.valueCount > MAX_VALUES || depth > MAX_DEPTH) throw new RangeError('too many values');
    if (isAlias(node)) {
      const target = this.targets.get(node);
      if (target) return this.read(target, path, line, depth + 1);
      return this.refuse(path, line, 'no anchor above has this name; quote a value that starts with "*"');
    }
    if (isMap(node)) return new Setting(path, line, this.readMap(node, path, depth + 1));
    if (isSeq(node)) {
      const items = node.items.map((item, at) =>
        this.read(item, [...path, at], this.lineOf(item), depth + 1),
      );
      return new Setting(path, line, items);
    }
    if (!isScalar(node) || node.value === null) return new Setting(path, line, undefined);
    const template = textOf(node);
    const { text, outline, values, problems } = expand(template, this.surroundings, isSecret(path));
    this.characterCount += text.length;
    if (this.characterCount > MAX_CHARACTERS) throw new RangeError('too much text');
    if (problems.length > 0) return this.refuse(path, line, ...problems);
    if (path[0] !== 'pipelines' || path.includes('catalog'))
      return new Setting(path, line, text, text !== template);
    // Not only where an expression belongs, since one in the wrong place is quoted too.
    const concealed = concealKeys(outline, values);
    if (concealed.secrets && path.at(-2) === 'properties') {
      return this.refuse(path, line, "a table's properties are stored in it, so they cannot hold a key");
    }
    const written = values.length > 0 ? concealKeys(template).text : undefined;
    return new Setting(path, line, concealed.text, text !== template, concealed.secrets, written);
  }

  private readMap(map: YAMLMap, path: Path, depth: number): Map<string, Setting> {
    const entries = new Map<string, Setting>();
    const ownKeys = new Set<string>();
    for (let index = 0; index < map.items.length; index++) {
      const { key, value } = map.items[index]!;
      const line = this.lineOf(key);
      if (!isScalar(key)) {
        this.refuse(path, line, 'expected a name before the colon');
        continue;
      }
      const name = textOf(key);
      // Top-level `x-` keys only hold anchors.
      if (path.length === 0 && name.startsWith('x-')) continue;
      if (name === '<<' && key.type === 'PLAIN') {
        this.merge(entries, isSeq(value) ? value.items : [value], path, line, depth);
        continue;
      }
      const childPath = [...path, name];
      if (ownKeys.has(name)) this.refuse(childPath, line, `already set on line ${entries.get(name)?.line}`);
      ownKeys.add(name);
      const pieces = path.includes('columns') ? piecesOfSplitValue(map, index) : [];
      if (pieces.length > 1) {
        const problem = `a comma inside { } ends the value; quote it: ${quote(concealKeys(pieces.join(',')).text)}`;
        entries.set(name, this.refuse(childPath, line, problem));
        index += pieces.length - 1;
      } else {
        entries.set(name, this.read(value, childPath, line, depth));
      }
    }
    return entries;
  }

  /** A map's own keys win wherever they stand; among merged maps, the earlier wins. */
  private merge(
    into: Map<string, Setting>,
    sources: unknown[],
    path: Path,
    line: number,
    depth: number,
  ): void {
    for (const source of sources) {
      const merged = this.read(source, path, line, depth);
      if (!(merged.content instanceof Map) && !this.unreadable.has(merged)) {
        this.refuse(path, line, 'expected a map or a list of maps after <<');
      }
      for (const [name, setting] of merged.entries) if (!into.has(name)) into.set(name, setting);
    }
  }

  private refuse(path: Path, line: number, ...problems: string[]): Setting {
    const setting = new Setting(path, line, '');
    this.unreadable.add(setting);
    for (const problem of problems) this.mistakes.push(mistakeAt(setting, problem));
    return setting;
  }

  private lineOf(node: unknown): number {
    return isNode(node) && node.range ? this.lines.linePos(node.range[0]).line : 1;
  }
}

function isSecret(path: Path): boolean {
  return path.at(-1) === 'password' || path.at(-1) === 'token';
}

function textOf(scalar: Scalar): string {
  return typeof scalar.value === 'string' ? scalar.value : (scalar.source ?? '');
}

/** YAML reads `{amount: decimal(12,2)}` as the value `decimal(12` and then a key `2)`. */
function piecesOfSplitValue(map: YAMLMap, index: number): string[] {
  const { value } = map.items[index]!;
  if (!map.flow || !isScalar(value) || value.type !== 'PLAIN') return [];
  const pieces = [textOf(value)];
  while (pieces.length < MAX_DEPTH && hasOpenBracket(pieces.join())) {
    const next = map.items[index + pieces.length];
    if (!isScalar(next?.key)) break;
    pieces.push(isScalar(next.value) ? `${textOf(next.key)}: ${textOf(next.value)}` : textOf(next.key));
  }
  return pieces;
}

function explainSyntaxError(error: YAMLError, lineText: string): string {
  if (/^ *\t/.test(lineText)) return `invalid YAML: ${EXPLANATIONS.TAB_AS_INDENT}`;
  if (/(?<!\$)[{[].*(?<!["'])\$\{/.test(lineText)) {
    return 'invalid YAML: inside { } or [ ], a reference needs quotes, as in "${NAME}"';
  }
  const fallback = `check the indentation, and ${QUOTE_IT} if it holds punctuation`;
  return `invalid YAML: ${EXPLANATIONS[error.code] ?? fallback}`;
}

/** What copying from a web page leaves behind, and the parser would misread or blame on something else. */
function findPasteResidue(text: string): Mistake | undefined {
  for (const [index, line] of text.split('\n').entries()) {
    const found = PASTE_RESIDUES.find(([pattern]) => pattern.test(line.slice(0, 500)));
    if (found) return { line: index + 1, message: found[1] };
  }
  return undefined;
}

/** Whether the text stops inside `decimal(` or `map<`, as it does when a flow map cuts it at a comma. */
function hasOpenBracket(text: string): boolean {
  const count = (character: string): number => text.split(character).length;
  const isNestedType = /^(array|map|struct)\s*</i.test(text);
  return (/\w\s*\(/.test(text) && count('(') > count(')')) || (isNestedType && count('<') > count('>'));
}
