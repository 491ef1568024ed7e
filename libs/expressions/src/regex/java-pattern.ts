/** Reads a pattern in Java's syntax. What it does not know to mean the same in RE2, it refuses by name. */

import { type CharacterSet, category, complement, inEitherCase, setOf, union } from './character-sets.ts';

/** Java's `$`, which also matches before a line break that ends the text. */
export const END = '$';
export const BOUNDARIES: readonly string[] = ['\\b', '\\B'];
export const LINE_BREAKS = '\n\r\u0085\u2028\u2029';

/** One character of the text, or RE2's syntax for anything else. */
export type Piece = CharacterSet | string;

export interface JavaPattern {
  readonly pieces: readonly Piece[];
  readonly groupCount: number;
  readonly groupNames: ReadonlyMap<string, number>;
  /** Groups inside a repeated group, in which Java may leave text from an attempt that it took back. */
  readonly unreliableGroups: ReadonlySet<number>;
}

export type Refuse = (problem: string, hint?: string) => Error;

const MAX_DEPTH = 100;
const MAX_REPEATS = 1000;

const CONTROLS: Readonly<Record<string, number>> = { t: 9, n: 10, f: 12, r: 13, a: 7, e: 27 };
const CLASSES: Readonly<Record<string, string>> = {
  d: '0-9',
  w: 'a-zA-Z0-9_',
  s: ' \t-\r',
  h: ' \t\u00a0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000',
  v: '\n-\r\u0085\u2028\u2029',
};
const POSIX_CLASSES = new Map(
  Object.entries({
    Lower: 'a-z',
    Upper: 'A-Z',
    ASCII: '\0-\x7f',
    Alpha: 'a-zA-Z',
    Digit: '0-9',
    Alnum: 'a-zA-Z0-9',
    Punct: '!-/:-@[-`{-~',
    Graph: '!-~',
    Print: ' -~',
    Blank: ' \t',
    Cntrl: '\0-\x1f\x7f',
    XDigit: '0-9a-fA-F',
    Space: ' \t-\r',
  }),
);
const CATEGORY = /^(?:Is)?(L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cf])$/;
const ANCHORS: Readonly<Record<string, string>> = {
  '^': '\\A',
  '\\A': '\\A',
  $: END,
  '\\Z': END,
  '\\z': '\\z',
  '\\b': '\\b',
  '\\B': '\\B',
};

export function readJavaPattern(source: string, refuse: Refuse): JavaPattern {
  return new Reader(withoutQuoting(source), refuse).read();
}

/** Spells out what stands between `\Q` and `\E`. */
function withoutQuoting(source: string): string {
  return source.replace(/\\Q(.*?)(?:\\E|$)|\\./gs, (sequence, quoted?: string) =>
    quoted === undefined
      ? sequence
      : Array.from(quoted, (character) => `\\x{${character.codePointAt(0)!.toString(16)}}`).join(''),
  );
}

/** Recursive descent. The methods for the parts of a pattern return whether the part can match empty text. */
class Reader {
  private readonly pieces: Piece[] = [];
  private readonly groupNames = new Map<string, number>();
  private readonly unreliableGroups = new Set<number>();
  private groupCount = 0;
  private flags = { i: false, s: false };
  private at = 0;

  constructor(
    private readonly source: string,
    private readonly refuse: Refuse,
  ) {}

  read(): JavaPattern {
    this.alternatives(0);
    if (this.at < this.source.length) throw this.malformed('a ) closes no group');
    const { pieces, groupCount, groupNames, unreliableGroups } = this;
    return { pieces, groupCount, groupNames, unreliableGroups };
  }

  private malformed(problem: string): Error {
    return this.refuse(`The pattern is not valid: ${problem}`);
  }

  private unsupported(what: string, hint?: string): Error {
    return this.refuse(`A pattern cannot have ${what}`, hint);
  }

  /** Takes a sticky expression. */
  private accept(expected: RegExp): RegExpExecArray | null {
    expected.lastIndex = this.at;
    const match = expected.exec(this.source);
    if (match) this.at = expected.lastIndex;
    return match;
  }

  private alternatives(depth: number): boolean {
    if (depth > MAX_DEPTH) throw this.unsupported(`groups more than ${MAX_DEPTH} levels deep`);
    let mayBeEmpty = this.sequence(depth);
    while (this.accept(/\|/y)) {
      this.pieces.push('|');
      mayBeEmpty = this.sequence(depth) || mayBeEmpty;
    }
    return mayBeEmpty;
  }

  private sequence(depth: number): boolean {
    let mayBeEmpty = true;
    while (!this.accept(/(?=[|)]|$)/y)) {
      const flags = this.accept(/\(\?([a-zA-Z-]*)\)/y);
      if (flags) this.setFlags(flags[1]!);
      else mayBeEmpty = this.repetition(depth) && mayBeEmpty;
    }
    return mayBeEmpty;
  }

  private repetition(depth: number): boolean {
    const isCapturing = this.accept(/(?=\((?!\?)|\(\?<)/y) !== null;
    const firstInnerGroup = this.groupCount + (isCapturing ? 2 : 1);
    const mayBeEmpty = this.atom(depth);
    const quantifier = this.accept(/(?:[*+?]|\{(\d+)(?:,(\d*))?\})([?+]?)/y);
    if (!quantifier) return mayBeEmpty;
    const [text, least, most, manner] = quantifier;
    if (manner === '+') throw this.unsupported(`a possessive quantifier, ${text}`);
    if (Number(most || least) > MAX_REPEATS) throw this.unsupported(`a count above ${MAX_REPEATS}, ${text}`);
    if (most && Number(most) < Number(least)) throw this.malformed(`${text} counts backwards`);
    if (text[0] !== '?') {
      // Java ends such a loop at its first empty round, and RE2 does not.
      if (mayBeEmpty) throw this.unsupported('a repetition of what may be empty, as in (a*)+');
      for (let group = firstInnerGroup; group <= this.groupCount; group++) this.unreliableGroups.add(group);
    }
    // RE2 takes a count with a leading zero for text.
    this.pieces.push(text.replace(/\d+/g, (count) => String(Number(count))));
    return mayBeEmpty || (least === undefined ? text[0] !== '+' : Number(least) === 0);
  }

  private atom(depth: number): boolean {
    if (this.accept(/\(/y)) return this.group(depth);
    if (this.accept(/\\b\{g/y)) throw this.unsupported('\\b{g}');
    const anchor = this.accept(/[$^]|\\[AZzbB]/y);
    if (anchor) {
      this.pieces.push('(?:', ANCHORS[anchor[0]]!, ')');
      return true;
    }
    const stray = this.accept(/[*+?{]/y);
    if (stray) throw this.malformed(`a ${stray} repeats nothing; for the character, write [${stray}]`);
    if (this.accept(/\./y)) this.pieces.push(complement(this.flags.s ? [] : setOf(LINE_BREAKS)));
    else if (this.accept(/\[/y)) this.pieces.push(this.characterClass());
    else this.pieces.push(this.namedClass() ?? this.range(this.character()));
    return false;
  }

  private group(depth: number): boolean {
    if (this.accept(/\?[=!]/y)) throw this.unsupported('a lookahead, (?= or (?!');
    if (this.accept(/\?<[=!]/y)) throw this.unsupported('a lookbehind, (?<= or (?<!');
    if (this.accept(/\?>/y)) throw this.unsupported('an atomic group, (?>');
    const outerFlags = { ...this.flags };
    const flags = this.accept(/\?([a-zA-Z-]*):/y);
    if (flags) this.setFlags(flags[1]!);
    else this.countGroup();
    this.pieces.push(flags ? '(?:' : '(');
    const mayBeEmpty = this.alternatives(depth + 1);
    if (!this.accept(/\)/y)) throw this.malformed('a ( is never closed');
    this.pieces.push(')');
    this.flags = outerFlags;
    return mayBeEmpty;
  }

  private countGroup(): void {
    this.groupCount++;
    if (!this.accept(/\?/y)) return;
    const name = this.accept(/<([a-zA-Z][a-zA-Z0-9]*)>/y)?.[1];
    if (!name) throw this.malformed('a named group is (?<name>...), with letters and digits in its name');
    if (this.groupNames.has(name)) throw this.malformed(`two groups are named ${name}`);
    this.groupNames.set(name, this.groupCount);
  }

  private setFlags(letters: string): void {
    let isOn = true;
    for (const letter of letters) {
      if (letter === '-' && isOn) isOn = false;
      else if (letter === 'i' || letter === 's') this.flags[letter] = isOn;
      else throw this.unsupported(`the flag (?${letter})`, 'There are (?i) and (?s).');
    }
  }

  private characterClass(): CharacterSet {
    const isNegated = this.accept(/\^/y) !== null;
    const members: CharacterSet[] = [];
    do {
      if (this.at === this.source.length) throw this.malformed('a [ is never closed');
      if (this.accept(/&&/y)) throw this.unsupported('an intersection of classes, &&');
      if (this.accept(/\[/y)) throw this.unsupported('a class inside a class', 'For a bracket, write \\[.');
      members.push(this.namedClass() ?? this.classRange());
    } while (!this.accept(/\]/y));
    const set = union(...members);
    return isNegated ? complement(set) : set;
  }

  private classRange(): CharacterSet {
    const first = this.character();
    const last = this.accept(/-(?=[^[\]])/y) ? this.character() : first;
    if (last < first) throw this.malformed('a range runs backwards');
    return this.range(first, last);
  }

  private range(first: number, last: number = first): CharacterSet {
    return this.flags.i ? inEitherCase([[first, last]]) : [[first, last]];
  }

  private namedClass(): CharacterSet | undefined {
    const match = this.accept(/\\([dwshv])|\\(p)(?:\{([^}]*)\}|(\w))/iy);
    if (!match) return undefined;
    const [text, shorthand, p, longName, name = longName!] = match;
    const set = shorthand ? setOf(CLASSES[shorthand.toLowerCase()]!) : this.property(name, text);
    return /[A-Z]/.test(shorthand ?? p!) ? complement(set) : set;
  }

  private property(name: string, text: string): CharacterSet {
    if (this.flags.i && /^(Lower|Upper|(Is)?L[ult])$/.test(name))
      throw this.unsupported(`${text} under (?i)`);
    const listing = POSIX_CLASSES.get(name);
    if (listing) return setOf(listing);
    const general = CATEGORY.exec(name);
    if (general) return category(general[1]!);
    throw this.unsupported(text, 'There are general categories such as \\p{L}, and those like \\p{Alpha}.');
  }

  private character(): number {
    const codePoint = this.accept(/\\/y) ? this.escaped() : this.accept(/./suy)![0].codePointAt(0)!;
    if (codePoint > 0x10ffff) throw this.malformed('a code point is above 10FFFF');
    if (codePoint >= 0xd800 && codePoint <= 0xdfff) throw this.unsupported('half of a surrogate pair');
    return codePoint;
  }

  private escaped(): number {
    const pair = this.accept(/u([dD][89abAB][\da-fA-F]{2})\\u([dD][c-fC-F][\da-fA-F]{2})/y);
    if (pair) return String.fromCharCode(...pair.slice(1).map((hex) => Number(`0x${hex}`))).codePointAt(0)!;
    const hex = this.accept(/x[\da-fA-F]{2}|x\{[\da-fA-F]+\}|u[\da-fA-F]{4}/y);
    if (hex) return Number.parseInt(hex[0].replace(/[xu{}]/g, ''), 16);
    const octal = this.accept(/0(?:[0-3][0-7]{2}|[0-7]{1,2})/y);
    if (octal) return Number.parseInt(octal[0], 8);
    const control = this.accept(/c[@-[\]-_a-z]/y);
    if (control) return control[0].charCodeAt(1) ^ 0x40;
    const [letter] = this.accept(/./suy) ?? [];
    if (letter === undefined) throw this.malformed('it ends in a backslash');
    if (/[1-9k]/.test(letter)) throw this.unsupported(`a backreference, \\${letter}`);
    if (!/[a-zA-Z0]/.test(letter)) return letter.codePointAt(0)!;
    if (letter in CONTROLS) return CONTROLS[letter]!;
    throw this.unsupported(`\\${letter} here`);
  }
}
