/** Matching whose time does not explode on any text: one record must never stall a pipeline. */

import { type Call, type Definition, type Definitions, define } from '../call.ts';
import { constant, strict, type Term } from '../term.ts';
import { arrayOf, BOOLEAN, INTEGER, STRING } from '../types.ts';

const escapeForRegExp = (character: string): string => character.replace(/[\\^$.*+?()[\]{}|/]/, '\\$&');

/** The pieces between one `%` and the next, as regular expressions that have no repetition in them. */
function likePieces(call: Call, pattern: string, escapeCharacter: string): string[] {
  const pieces = [''];
  const characters = Array.from(pattern);
  for (let i = 0; i < characters.length; i++) {
    const character = characters[i]!;
    if (character === escapeCharacter) {
      const escaped = characters[++i];
      if (escaped !== '%' && escaped !== '_' && escaped !== escapeCharacter) {
        throw call.error(`In a LIKE pattern, ${escapeCharacter} must come before %, _ or itself`);
      }
      pieces[pieces.length - 1] += escapeForRegExp(escaped);
    } else if (character === '%') pieces.push('');
    else pieces[pieces.length - 1] += character === '_' ? '.' : escapeForRegExp(character);
  }
  return pieces;
}

function like(fold: (text: string) => string): Definition {
  return define(2, 3, (call) => {
    const escapeCharacter = call.args[2] ? call.literalText(2, 'an escape character') : '\\';
    if (escapeCharacter.length !== 1) throw call.error('ESCAPE takes one character');
    const pieces = likePieces(call, fold(call.literalText(1, 'a pattern')), fold(escapeCharacter));
    const last = pieces.length - 1;
    const matchers = pieces.map(
      (piece, i) => new RegExp(i === last ? `${piece}$` : piece, i ? 'gsu' : 'ysu'),
    );
    // The earliest match of each piece leaves the most room for the rest, so there is no going back.
    return strict(BOOLEAN, [call.as(call.args[0]!, STRING)], (original: string) => {
      const text = fold(original);
      let position = 0;
      for (const matcher of matchers) {
        matcher.lastIndex = position;
        if (!matcher.test(text)) return false;
        position = matcher.lastIndex;
      }
      return true;
    });
  });
}

/** Characters and classes; only the last may repeat. Alternatives are separated by `|`. */
const ATOM = String.raw`(?:[^\\^$.*+?()[\]{}|]|\\[^\p{L}\p{N}]|\\[dtnrsw]|\[(?:[^\\[\]&]|\\.)+\])`;
const ALTERNATIVE = `${ATOM}+[+*]?`;
const PLAIN_DELIMITER = new RegExp(`^${ALTERNATIVE}(?:\\|${ALTERNATIVE})*$`, 'u');

function delimiterOf(call: Call): RegExp {
  const source = call.literalText(1, 'a delimiter');
  const refusal = call.error(
    'split takes a regular expression of characters and classes, where only the last may repeat',
    "For a dot or a bar, write '[.]' or '[|]'.",
  );
  if (!PLAIN_DELIMITER.test(source) || /[\ud800-\udfff]|\[\^/.test(source)) throw refusal;
  let delimiter: RegExp;
  try {
    delimiter = new RegExp(source, 'g');
  } catch {
    throw refusal;
  }
  if (delimiter.test('')) throw refusal;
  return delimiter;
}

function split(call: Call): Term {
  const delimiter = delimiterOf(call);
  const limit = call.args[2] ? call.as(call.args[2], INTEGER) : constant(INTEGER, -1);
  return strict(arrayOf(STRING), [call.as(call.args[0]!, STRING), limit], (text: string, most: number) => {
    const parts: string[] = [];
    let start = 0;
    for (const match of text.matchAll(delimiter)) {
      if (parts.length + 1 === most) break;
      parts.push(text.slice(start, match.index));
      start = match.index + match[0].length;
    }
    parts.push(text.slice(start));
    return parts;
  });
}

export const PATTERNS: Definitions = {
  like: like((text) => text),
  ilike: like((text) => text.toLowerCase()),
  split: define(2, 3, split),
};
