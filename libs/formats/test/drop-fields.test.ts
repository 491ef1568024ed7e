import fc from 'fast-check';
import { expect, it } from 'vitest';
import { jsonWithout } from '../src/reshape/drop-fields.ts';

const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(1, null, 'é', true),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom('a', 'A', 'b', 'c', 'b.c', 'ab'), tie('value'), { noNullPrototype: true }),
  ),
}));

function expected(json, prefix = '') {
  if (Array.isArray(json)) return json.map((each) => expected(each, prefix));
  if (typeof json !== 'object' || json === null) return json;
  const entries = Object.entries(json).map(([name, each]) => [name, each, prefix + name.toLowerCase()]);
  const kept = entries.filter(([, , path]) => !['a', 'b.c'].includes(path));
  return Object.fromEntries(kept.map(([name, each, path]) => [name, expected(each, `${path}.`)]));
}

it('leaves valid JSON with all but the dropped fields, however it is spaced', () => {
  const holds = (json, indent) => {
    const left = jsonWithout(Buffer.from(JSON.stringify(json, null, indent)), ['a', 'b.c']);
    expect(JSON.parse(Buffer.from(left).toString())).toEqual(expected(json));
  };
  fc.assert(fc.property(value, fc.nat(1), holds), { seed: 1, numRuns: 2000 });
});
