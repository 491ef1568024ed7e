/**
 * Gives `$` and `\b` Java's meaning on the texts where RE2's differs. The pattern and the text are both rewritten
 * in a small alphabet, with one symbol for all the characters that the pattern cannot tell apart. There, the only
 * `\n` is the line break that ends the text, and the characters of words are those of ASCII.
 */

import {
  type CharacterSet,
  category,
  formatSet,
  has,
  lastStartingBy,
  setOf,
  union,
} from './character-sets.ts';
import { Engine } from './engine.ts';
import { BOUNDARIES, END, LINE_BREAKS, type Piece, type Refuse } from './java-pattern.ts';

const WORD_SYMBOLS = Array.from('abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_', (symbol) =>
  symbol.charCodeAt(0),
);
const FIRST_OTHER_SYMBOL = 0x100;
const NEWLINE = 0x0a;
const FOREIGN_WORD_PART = /(?![\0-\x7f])[\p{L}\p{Nd}\p{Mn}]/u;

/** Characters that belong to the same sets of the pattern. */
interface Kind {
  readonly example: number;
  readonly symbol: number;
  symbolInWord?: number;
}

export interface Subject {
  readonly engine: Engine;
  readonly text: string;
  /** Where each symbol, and the end, lies in the original. Absent if `text` is the original. */
  readonly offsets?: Uint32Array;
}

export class Transliteration {
  private readonly hasEnd: boolean;
  /** Set if the pattern has `\b` or `\B`. */
  private readonly words: { readonly bases: CharacterSet; readonly marks: CharacterSet } | undefined;
  private readonly kinds = new Map<string, Kind>();
  private readonly spans: { readonly first: number; readonly kind: Kind }[];
  /** By the line break that `\n` stands for. */
  private readonly engines = new Map<number | undefined, Engine>();

  static of(pieces: readonly Piece[], refuse: Refuse): Transliteration | undefined {
    const isNeeded = [END, ...BOUNDARIES].some((piece) => pieces.includes(piece));
    return isNeeded ? new Transliteration(pieces, refuse) : undefined;
  }

  private constructor(
    private readonly pieces: readonly Piece[],
    refuse: Refuse,
  ) {
    this.hasEnd = pieces.includes(END);
    if (BOUNDARIES.some((piece) => pieces.includes(piece))) {
      this.words = { bases: union(category('L'), category('Nd')), marks: category('Mn') };
    }
    const inWords = this.words ? union(this.words.bases, this.words.marks, setOf('_')) : [];
    const used = pieces.filter((piece) => typeof piece !== 'string');
    const sets = [...new Map(used.map((set) => [String(set), set])).values()];
    const edges = [...sets, inWords].flat().flatMap(([first, last]) => [first, last + 1]);
    const freeSymbols = [...WORD_SYMBOLS];
    this.spans = [...new Set([0, ...edges])]
      .sort((a, b) => a - b)
      .map((first) => {
        const memberships = sets.map((set) => Number(has(set, first))).join('');
        const kind = this.kinds.get(memberships) ?? {
          example: first,
          symbol: FIRST_OTHER_SYMBOL + this.kinds.size,
        };
        this.kinds.set(memberships, kind);
        if (has(inWords, first) && kind.symbolInWord === undefined) {
          if (freeSymbols.length === 0) {
            throw refuse(
              `A pattern cannot have \\b beside over ${WORD_SYMBOLS.length - 1} different letters`,
            );
          }
          kind.symbolInWord = freeSymbols.pop()!;
        }
        return { first, kind };
      });
  }

  /** Undefined if RE2 reads the text as Java would. */
  subjectFor(text: string): Subject | undefined {
    const endsInBreak = this.hasEnd && text !== '' && LINE_BREAKS.includes(text.at(-1)!);
    if (!endsInBreak && !(this.words && FOREIGN_WORD_PART.test(text))) return undefined;
    const breakAt = endsInBreak ? text.length - (text.endsWith('\r\n') ? 2 : 1) : -1;
    const symbols = Buffer.allocUnsafe(2 * text.length);
    const offsets = new Uint32Array(text.length + 1);
    const { spans, words } = this;
    const firstOf = (index: number): number => spans[index]!.first;
    let count = 0;
    let followsBase = false;
    for (let at = 0; at < text.length; count++) {
      const codePoint = text.codePointAt(at)!;
      const { kind } = spans[lastStartingBy(spans.length, firstOf, codePoint)]!;
      // A combining mark is part of a word if it follows a letter or a digit.
      if (words && !has(words.marks, codePoint)) followsBase = has(words.bases, codePoint);
      const symbol = words && (followsBase || codePoint === 0x5f) ? kind.symbolInWord! : kind.symbol;
      symbols.writeUInt16LE(at === breakAt ? NEWLINE : symbol, 2 * count);
      offsets[count] = at;
      at += codePoint > 0xffff ? 2 : 1;
    }
    offsets[count] = text.length;
    const engine = this.engineFor(text.codePointAt(breakAt));
    return { engine, text: symbols.toString('utf16le', 0, 2 * count), offsets };
  }

  private engineFor(lineBreak: number | undefined): Engine {
    const rewritten = (piece: Piece): string => {
      if (typeof piece === 'string') return piece === END ? '(?m:$)' : piece;
      const kinds = [...this.kinds.values()].filter(({ example }) => has(piece, example));
      const symbols = kinds.flatMap(({ symbol, symbolInWord = symbol }) => [symbol, symbolInWord]);
      if (lineBreak !== undefined && has(piece, lineBreak)) symbols.push(NEWLINE);
      return formatSet(union(symbols.map((symbol) => [symbol, symbol])));
    };
    const engine = this.engines.get(lineBreak) ?? new Engine(this.pieces.map(rewritten).join(''));
    this.engines.set(lineBreak, engine);
    return engine;
  }
}
