import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { beforeCommit, csvOf, Depot, failure, span } from './depot.ts';

const records = (count) => span(count).map((id) => ({ id, name: 'x' }));
const lines = (count) => records(count).map((record) => JSON.stringify(record));
const rowsUpTo = (count) =>
  span(count)
    .map((id) => `${id}|x`)
    .sort();

const GROWING = [
  ['a.csv', (count) => csvOf(span(count))],
  ['no-last-line-end.csv', (count) => csvOf(span(count)).replaceAll('\n', '\r\n').trimEnd()],
  ['utf-16.csv', (count) => Buffer.from(`\ufeffTitle\n\n${csvOf(span(count))}`, 'utf16le')],
  ['a.csv.gz', (count) => gzipSync(csvOf(span(count)))],
  ['a.jsonl', (count) => lines(count).join('\r\n')],
  ['one-line.json', (count) => JSON.stringify(records(count))],
  ['indented.json', (count) => `${JSON.stringify(records(count), null, 2)}\n`],
] as const;

/** Leaves the table as format version 1 would have, had it loaded the content. */
async function loadedWithoutSize(depot, content, count) {
  await depot.loadText(csvOf(span(count)), { mode: 'dedupe', key: ['id'] }, 'earlier.csv');
  const sha256 = (data) => createHash('sha256').update(data).digest('hex');
  const hash = sha256(JSON.stringify([sha256(content), null, 'append', null, null, []])).slice(0, 32);
  const table = depot.open();
  await table.commitActions(await table.load(), {
    operation: 'WRITE',
    txns: new Map([[`weir:load/main/${hash}`, 7n]]),
  });
}

function signal() {
  let give;
  const given = new Promise((resolve) => (give = resolve));
  return { give, given };
}

describe('a file that has grown', () => {
  it.each(GROWING)('adds only its new rows: %s', async (name, contentOf) => {
    const depot = new Depot();
    await depot.loadText(contentOf(2), {}, name);
    expect(await depot.loadText(contentOf(12_000), {}, name)).toMatchObject({
      grownFiles: [`s3://memory/drop/${name}`],
      commit: { rows: 11_998 },
    });
    await depot.loadText(contentOf(12_001), {}, `rotated-${name}`);
    expect(await depot.rows()).toEqual(rowsUpTo(12_001));
  });

  it.each(GROWING.filter(([name]) => !name.endsWith('.gz')))(
    'is known though no size was recorded: %s',
    async (name, contentOf) => {
      const depot = new Depot();
      await loadedWithoutSize(depot, contentOf(2), 2);
      expect(await depot.loadText(contentOf(2), {}, name)).toMatchObject({ outcome: 'already-loaded' });
      await depot.loadText(contentOf(3), {}, name);
      expect(await depot.rows()).toEqual(rowsUpTo(3));
    },
  );

  it('stops if its last row was loaded half written', async () => {
    const depot = new Depot();
    await depot.loadText('id,name\n1,Bo');
    await expect(depot.loadText('id,name\n1,Bob\n2,x\n')).rejects.toMatchObject(
      failure('last row has grown', '--force'),
    );
    expect(await depot.loadText('id,name\n1,Bob\n', {}, 'other.csv')).toMatchObject({ commit: { rows: 1 } });
  });

  it('is not a file that begins like its neighbour', async () => {
    const depot = new Depot();
    await depot.loadText(csvOf([1]), {}, 'a.csv');
    await depot.put('b.csv', csvOf([1, 2]));
    await depot.load('s3://memory/drop');
    expect(await depot.rows()).toEqual(['1|x', '1|x', '2|x']);
  });

  it('gives each row once when a load of its shorter self commits first', async () => {
    const depot = new Depot();
    await depot.loadText(csvOf([1]));
    // The rival read the file a moment earlier, and commits after this load has read it.
    const rival = Object.assign(new Depot(), { bucket: depot.bucket });
    const [rivalHasRead, hasRead] = [signal(), signal()];
    const hook = beforeCommit(() => {
      rivalHasRead.give();
      return hasRead.given;
    });
    const shorter = rival.loadText(csvOf([1, 2]), { hook });
    await rivalHasRead.given;
    await depot.loadText(csvOf([1, 2, 3]), {
      hook: beforeCommit(() => {
        hasRead.give();
        return shorter;
      }),
    });
    expect(await depot.rows()).toEqual(rowsUpTo(3));
  });
});

describe('folders such as region=eu', () => {
  it('give their values to equal files, however those are named', async () => {
    const depot = new Depot({});
    const first = await depot.put('region=eu/month=10/day=2026-03-01/a.csv', 'id\n1\n');
    await depot.put('region=u%2Fs/month=09/day=__HIVE_DEFAULT_PARTITION__/a.csv', 'id\n1\n');
    await depot.put('region=x/month=9/b.jsonl', '{"id":2,"Region":"own"}\n{ }');
    await depot.load('s3://memory/drop');
    expect(await depot.schema()).toEqual(['id bigint', 'region string', 'month string', 'day date']);
    expect(await depot.rows()).toEqual([
      '1|eu|10|2026-03-01',
      '1|u/s|09|null',
      '2|own|9|null',
      'null|x|9|null',
    ]);
    expect(await depot.load(first)).toMatchObject({ outcome: 'already-loaded' });
  });

  it('load the equal file that format version 1 skipped, and not the one that it took', async () => {
    const depot = new Depot({ columns: { id: 'long', name: 'string', region: 'string' } });
    await loadedWithoutSize(depot, csvOf([1]), 1);
    for (const region of ['eu', 'us']) await depot.put(`in/region=${region}/a.csv`, csvOf([1]));
    await depot.load('s3://memory/drop/in');
    expect(await depot.load('s3://memory/drop/in')).toMatchObject({ outcome: 'already-loaded' });
    expect(await depot.rows()).toEqual(['1|x|null', '1|x|us']);
  });
});

it('loads a Delta table without the rows that its deletion vectors hide', async () => {
  const location = 's3://memory/drop/source';
  const properties = { 'delta.enableDeletionVectors': 'true', 'delta.columnMapping.mode': 'name' };
  const source = new Depot(
    { location, properties, columns: { id: 'long', name: 'string' } },
    { write: { key: 'id' } },
  );
  await source.loadText(csvOf(span(100)), { mode: 'upsert' }, '_rows.csv');
  await source.loadText(csvOf([1], 'new'), { mode: 'upsert' }, '_rows.csv');
  const files = [];
  for await (const add of (await source.open(location).load()).liveFiles()) files.push(add);
  expect(files.some(({ deletionVector }) => deletionVector)).toBe(true);
  const depot = Object.assign(new Depot({}), { bucket: source.bucket });
  await depot.load('s3://memory/drop');
  expect(await depot.rows()).toEqual(await source.rows(undefined, location));
});
