import fc from 'fast-check';
import { parseColumnDeclaration } from '../src/type-names.ts';

export const field = (name, declaration) => ({ name, ...parseColumnDeclaration(declaration) });

const character = fc.constantFrom('a', 'z', '"', '\0', 'é', '\uD7FF', '\uFEFF', 'ｚ', '🌲', '\u{10FFFF}');
const micros = fc.bigInt({ min: -62135596800000000n, max: 253402300799999999n });

export function valuesOf(type, nullable = true) {
  return nullable ? fc.option(presentValuesOf(type), { freq: 4 }) : presentValuesOf(type);
}

function presentValuesOf(type) {
  switch (type.kind) {
    case 'boolean':
      return fc.boolean();
    case 'byte':
      return fc.integer({ min: -128, max: 127 });
    case 'short':
      return fc.integer({ min: -32768, max: 32767 });
    case 'integer':
      return fc.integer();
    case 'long':
      return fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
    case 'decimal':
      return fc.bigInt({ min: 1n - 10n ** BigInt(type.precision), max: 10n ** BigInt(type.precision) - 1n });
    case 'float':
      return fc.float();
    case 'double':
      return fc.double();
    case 'date':
      return fc.integer({ min: -719162, max: 2932896 });
    case 'timestamp':
    case 'timestamp_ntz':
      return micros;
    case 'string':
      return fc
        .tuple(character, fc.nat(40), fc.string({ unit: character }))
        .map(([first, times, rest]) => first.repeat(times) + rest);
    case 'binary':
      return fc.uint8Array();
    case 'struct':
      return fc.tuple(...type.fields.map((child) => valuesOf(child.type, child.nullable)));
    case 'array':
      return fc.array(valuesOf(type.element, type.containsNull), { maxLength: 3 });
    default:
      return fc.uniqueArray(
        fc.tuple(valuesOf(type.key, false), valuesOf(type.value, type.valueContainsNull)),
        {
          maxLength: 3,
          selector: ([key]) => key,
        },
      );
  }
}

export const PRIMITIVES = [
  ...'boolean tinyint smallint int bigint float double string binary date timestamp timestamp_ntz'.split(' '),
  'decimal(5,2)',
  'decimal(18,0)',
  'decimal(38,10)',
];

export const NESTED = [
  'struct<a: int not null, b: struct<c: string, d: boolean>>',
  'array<struct<x: bigint, y: array<string not null>>>',
  'map<string, array<decimal(20,3)>>',
];
