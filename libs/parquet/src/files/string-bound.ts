import { decodeUtf8 } from '@weir/columns';

const STRING_BOUND_CHARACTERS = 32;
/** Enough UTF-8 to tell whether a string is longer than its bound may be. */
export const STRING_PREFIX_BYTES: number = 4 * (STRING_BOUND_CHARACTERS + 2);

/** A short string that is no greater than this one (`min`) or no less (`max`), if there is such a one. */
export function stringBound(utf8: Uint8Array, side: 'min' | 'max'): string | undefined {
  const characters = [...decodeUtf8(utf8, 0, Math.min(utf8.length, STRING_PREFIX_BYTES))];
  const kept = characters.slice(0, STRING_BOUND_CHARACTERS);
  if (side === 'min' || kept.length === characters.length) return kept.join('');
  // A cut maximum must still come after the whole string: raise the last character that can be raised.
  const last = kept.findLastIndex((character) => character !== '\u{10FFFF}');
  if (last < 0) return undefined;
  const raised = kept[last]!.codePointAt(0)! + 1;
  return kept.slice(0, last).join('') + String.fromCodePoint(raised === 0xd800 ? 0xe000 : raised);
}
