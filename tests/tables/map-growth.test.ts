import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describeWith, readTable, runWeir, tempFolder, writeConfig } from '../support/index.ts';

const NARROW = 'struct<tags: array<map<string, struct<a: int>>>>';
const WIDE = 'struct<tags: array<map<string, struct<a: int, b: string>>>>';
const VALUES = 'select id, m from t order by id';

function place(settings = {}) {
  const location = tempFolder();
  const load = (type: string, id: number, value: object) => {
    const file = join(tempFolder(), 'rows.json');
    writeFileSync(file, JSON.stringify({ id, m: { tags: [{ k: value }] } }));
    const table = { location, columns: { id: 'int', m: type }, ...settings };
    return runWeir(['load', '-c', writeConfig({ pipelines: [{ name: 'p', table }] }), file]);
  };
  return { location, load };
}

describeWith(['python'], "a new field in a map's values", () => {
  it.each(['none', 'name'])('leaves the older rows readable, with column mapping %s', async (mode) => {
    const { location, load } = place({ properties: { 'delta.columnMapping.mode': mode } });
    expect(await load(NARROW, 1, { a: 1 })).toMatchObject({ code: 0 });
    expect(await load(WIDE, 2, { a: 2, b: 'x' })).toMatchObject({ code: 0 });
    expect(await readTable(location, 'delta-rs', VALUES)).toEqual([
      { id: 1, m: { tags: [[['k', { a: 1, b: null }]]] } },
      { id: 2, m: { tags: [[['k', { a: 2, b: 'x' }]]] } },
    ]);
  });

  it('stops where Weir may not rewrite the files, and names the alter that does', async () => {
    const { location, load } = place({ widenUpTo: 0 });
    await load(NARROW, 1, { a: 1 });
    const { code, stderr } = await load(WIDE, 2, { a: 2, b: 'x' });
    expect(code).not.toBe(0);
    const [, type] = /--type '(m\.tags=[^']*)'/.exec(stderr)!;
    expect(await runWeir(['table', 'alter', location, '--type', type])).toMatchObject({ code: 0 });
    expect(await load(WIDE, 2, { a: 2, b: 'x' })).toMatchObject({ code: 0 });
    expect(await readTable(location, 'delta-rs', VALUES)).toHaveLength(2);
  });
});
