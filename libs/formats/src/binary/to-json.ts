/** Walks that need no column: a value as the JSON that means the same, or only checked. */
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
} from '../json/characters.ts';
import type { Output } from './output.ts';
import { type BinarySource, checkDepth } from './source.ts';
import { type Leaf, skipsAbsent, type Wire } from './wire.ts';

/** `depth` counts the records, arrays and maps around the value. */
export function writeJson(wire: Wire, source: BinarySource, output: Output, depth: number): void {
  if (wire.kind === 'leaf') wire.writeJson(source, output);
  else if (wire.kind === 'null') output.ascii('null');
  else if (wire.kind === 'union') writeJson(source.choice(wire.branches), source, output, depth);
  else {
    checkDepth(depth + 1);
    output.byte(wire.kind === 'array' ? OPEN_BRACKET : OPEN_BRACE);
    const start = output.length;
    if (wire.kind === 'record') {
      for (const member of wire.members) {
        if (skipsAbsent(member, source)) continue;
        if (output.length > start) output.byte(COMMA);
        output.copy(member.jsonKey);
        writeJson(member.wire, source, output, depth + 1);
      }
    } else {
      for (let left = source.block(); left > 0; left = left - 1 || source.block()) {
        if (output.length > start) output.byte(COMMA);
        if (wire.kind === 'map') writeKey(wire.key, source, output);
        writeJson(wire.kind === 'map' ? wire.values : wire.items, source, output, depth + 1);
      }
    }
    output.byte(wire.kind === 'array' ? CLOSE_BRACKET : CLOSE_BRACE);
  }
}

function writeKey(key: Leaf, source: BinarySource, output: Output): void {
  const isBare = key.type.kind !== 'string';
  if (isBare) output.byte(QUOTE);
  key.writeJson(source, output);
  if (isBare) output.byte(QUOTE);
  output.byte(COLON);
}

export function skipValue(wire: Wire, source: BinarySource, depth: number): void {
  if (wire.kind === 'leaf') wire.skip(source);
  else if (wire.kind === 'union') skipValue(source.choice(wire.branches), source, depth);
  else if (wire.kind === 'record') {
    checkDepth(depth + 1);
    for (const member of wire.members) skipValue(member.wire, source, depth + 1);
  } else if (wire.kind !== 'null') {
    checkDepth(depth + 1);
    for (let left = source.block(); left > 0; left = left - 1 || source.block()) {
      if (wire.kind === 'map') wire.key.skip(source);
      skipValue(wire.kind === 'map' ? wire.values : wire.items, source, depth + 1);
    }
  }
}
