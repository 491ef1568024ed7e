import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { FAMILIES, ownEntries } from '../src/families.ts';

const families = Object.values(FAMILIES);

const PARTS = {
  pipeline: 'load',
  topic: 'adopted',
  partition: '12',
  place: '1',
  first: '9007199254740993',
  size: '7',
  kind: 'kafka-delta-ingest',
  writer: 'orders:app:1',
  column: 'a%2Fb',
  type: '',
  hash: 'a'.repeat(32),
  table: 'b'.repeat(32),
  mark: 'ff',
};

describe('the families of ledger keys', () => {
  it('are those in the docs, with the same rules', () => {
    const page = readFileSync(new URL('../../../docs/stored-format.md', import.meta.url), 'utf8');
    const documented = page
      .split('\n')
      .filter((line) => line.startsWith('| `weir:'))
      .flatMap((line) => {
        const [keys, , ...rules] = line.slice(2, -2).split(' | ');
        return keys.split(', ').map((key) => [key.slice(1, -1), ...rules]);
      });
    const declared = families.map(({ spelling, rules }) => [
      spelling.replace('{pipeline}', 'P').replace('{topic}', 'T').replace('{partition}', 'N'),
      rules.restore,
      rules.adoption,
      rules.reset,
    ]);
    expect(documented.sort()).toEqual(declared.sort());
  });

  it.each(families)('give $spelling to one family alone, which can spell it again', (family) => {
    const key = family.key(PARTS);
    expect(families.filter((each) => each.parse(key))).toEqual([family]);
    expect(family.key(family.parse(key))).toBe(key);
  });

  it("pass over other engines' entries, and stop at a later release's", () => {
    expect(ownEntries(new Map([['my-app-0', 1n]]))).toEqual([]);
    expect(() => ownEntries(new Map([['weir:p:t:0:novel', 1n]]))).toThrow('weir:p:t:0:novel');
  });
});
