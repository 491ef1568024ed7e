import { createHmac } from 'node:crypto';
import { type Call, type Definitions, define } from '../call.ts';
import type { Syntax } from '../syntax.ts';
import { constant, Incalculable, strict, type Term } from '../term.ts';
import { STRING } from '../types.ts';
import { bytesOperand } from './strings.ts';

/** For upper case, lower case, digits and all else. Null leaves a character as it is. */
const DEFAULT_MASKS = ['X', 'x', 'n', null];
const MASKED = /(\p{Lu})|(\p{Ll})|(\p{Nd})|./gsu;

function mask(call: Call): Term {
  const [upper, lower, digit, other] = DEFAULT_MASKS.map((otherwise, index) => {
    const arg = call.args[index + 1];
    if (!arg) return otherwise;
    const term = call.as(arg, STRING);
    const character = term.isConstant ? (term.at(0) as string | null) : '';
    if (character === null || character.length === 1) return character;
    throw call.binder.error(arg, 'mask needs one character in quotes here, or NULL');
  });
  return strict(STRING, [call.as(call.args[0]!, STRING)], (text: string) =>
    text.replace(MASKED, (character, isUpper, isLower, isDigit) => {
      // Spark sees a character beyond U+FFFF as two others.
      if (character.length > 1) return other?.repeat(2) ?? character;
      return (isUpper ? upper : isLower ? lower : isDigit ? digit : other) ?? character;
    }),
  );
}

function readsNoField(syntax: Syntax): boolean {
  if (syntax.kind === 'call') return syntax.args.every(readsNoField);
  return syntax.kind === 'cast' ? readsNoField(syntax.operand) : syntax.kind === 'literal';
}

function hmacSha256(call: Call): Term {
  const given = bytesOperand(call, 0);
  // A mistake in a fixed key is the config's, and must not make a dead letter of every record.
  const fixed = readsNoField(call.args[0]!) ? { ...given, isConstant: true } : given;
  const checked = call.checkConstant(fixed, (key: Uint8Array) => {
    if (key.length === 0) throw new Incalculable('invalid_argument', 'the key is empty');
    return constant(given.type, key);
  });
  return strict(STRING, [checked ?? given, bytesOperand(call, 1)], (key: Uint8Array, bytes: Uint8Array) =>
    createHmac('sha256', key).update(bytes).digest('hex'),
  );
}

export const REDACTION: Definitions = {
  mask: define(1, 5, mask),
  hmac_sha256: define(2, 2, hmacSha256),
};
