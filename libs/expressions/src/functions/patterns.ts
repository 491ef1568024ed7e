/** Matching whose time does not explode on any text: one record must never stall a pipeline. */

import { type Call, type Definition, type Definitions, define } from '../call.ts';
import { strict } from '../term.ts';
import { BOOLEAN, STRING } from '../types.ts';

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

export const PATTERNS: Definitions = {
  like: like((text) => text),
  ilike: like((text) => text.toLowerCase()),
};
