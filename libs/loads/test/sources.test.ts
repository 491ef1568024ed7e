import { createHmac, randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { chunksOf, examine } from '../src/readers/content.ts';
import { fingerprintOf, trustedKeys } from '../src/sources/host-keys.ts';
import { csvOf, Depot, failure, span } from './depot.ts';

function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'weir (copy 2)-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), String(content));
  }
  return folder;
}

describe('JSON', () => {
  const objects = span(5000).map((id) => ({ id, name: 'a"]},\\é' }));
  const lines = objects.map((object) => JSON.stringify(object)).join('\n');

  it.each(
    Object.entries({
      'lines.jsonl': lines,
      'windows.NDJSON': `\ufeff${lines.replaceAll('\n', '\r\n\r\n')}`,
      'wide.json': Buffer.from(`\ufeff${lines}`, 'utf16le'),
      'array.json': JSON.stringify(objects),
      'indented.json.gz': gzipSync(JSON.stringify(objects, null, 2)),
      'from-jq': objects.map((object) => JSON.stringify(object, null, 2)).join('\n'),
    }),
  )('is read from %s', async (name, content) => {
    const depot = new Depot();
    await depot.loadText(content, {}, name);
    expect(await depot.rows()).toEqual(objects.map(({ id, name }) => `${id}|${name}`).sort());
  });

  it.each([
    ['{"id":1}\n\n{"id":\n{"id":3}', 'a.json, line 3: '],
    ['[\n{"id":1,\n"name":"a"},\n{"id":"x"}\n]', 'line 4: Field "id"'],
    ['[{"id":1},\n{"id":2}', 'line 2: the file ends before the array does'],
    ['[{"id":1},\n{"id":', 'line 2: the file ends before this value does'],
    ['[1]', 'line 1: The message is a number'],
  ])('names the place of the fault in %j', async (text, message) => {
    await expect(new Depot().loadText(text, {}, 'a.json')).rejects.toMatchObject(failure(message));
  });
});

it('reads the Parquet of another table, gzipped or not, with its types', async () => {
  const columns = {
    id: 'long',
    price: 'decimal(20,4)',
    at: 'timestamp',
    parts: 'array<struct<n: int, m: map<string, date>>>',
  };
  const first = new Depot({ columns, unknownFields: 'reject' });
  const row =
    '{"id":9007199254740993,"price":0.0001,"at":"1961-01-02T03:04:05.000006Z","parts":[{"n":1,"m":{"k":"2026-03-01"}},null]}';
  await first.loadText(`${row}\n{"id":2}`, {}, 'a.jsonl');
  const table = first.open();
  for await (const { path } of (await table.load()).liveFiles()) {
    const bytes = await table.store.get(path);
    for (const content of [bytes, gzipSync(bytes)]) {
      const second = new Depot({});
      await second.loadText(content, {}, 'no-extension');
      expect(await second.schema()).toEqual(await first.schema());
      expect(await second.rows()).toEqual(await first.rows());
    }
    const strict = new Depot({ columns: { price: 'decimal(4,2) not null' } });
    await expect(strict.loadText(bytes, {}, 'a.parquet')).rejects.toMatchObject(
      failure('a.parquet, row 1: Field "price"'),
    );
    await expect(strict.loadText(bytes.subarray(0, -9), {}, 'a.parquet')).rejects.toMatchObject(
      failure('cut short'),
    );
  }
  expect.assertions(6);
});

describe('sources', () => {
  const files = {
    'a.csv': 1,
    'b[1].csv': 2,
    'in/c.csv': 3,
    'in/deep/d.csv': 4,
    'in/_SUCCESS': 5,
    '.e.csv': 6,
  };
  const contents = Object.fromEntries(Object.entries(files).map(([name, id]) => [name, csvOf([id])]));

  it.each([
    ['*.csv', '12'],
    ['b[1].csv', '2'],
    ['*/?.csv', '3'],
    ['**/{a,d}.csv', '14'],
    ['in', '34'],
  ])('finds %s alike on disk and in a bucket', async (pattern, ids) => {
    for (const base of [folderWith(contents), 's3://memory/drop']) {
      const depot = new Depot();
      for (const [name, content] of Object.entries(contents)) await depot.put(name, content);
      await depot.load(`${base}/${pattern}`);
      expect((await depot.rows(['id'])).join('')).toBe(ids);
    }
  });

  it('reads standard input, and knows its content again', async () => {
    const depot = new Depot();
    await depot.load('-', { input: csvOf([1]) });
    expect(await depot.loadText(gzipSync(csvOf([1])))).toMatchObject({ outcome: 'already-loaded' });
    expect(await depot.rows()).toEqual(['1|x']);
  });

  it('takes no match for a mistake, unless told otherwise', async () => {
    const depot = new Depot();
    await expect(depot.load('s3://memory/a.csv')).rejects.toMatchObject(failure('a.csv does not exist'));
    await expect(depot.load('s3://memory/*.csv')).rejects.toMatchObject(failure('No file matches'));
    expect(await depot.load('s3://memory/*.csv', { allowNoFiles: true })).toMatchObject({
      outcome: 'no-files',
    });
  });

  it('refuses a file that changes once its content has been hashed', async () => {
    const depot = new Depot();
    let reads = 0;
    const hook = (_, key) => key === 'drop/rows.csv' && ++reads === 3 && depot.put('rows.csv', csvOf([2]));
    await expect(depot.loadText(csvOf([1]), { hook })).rejects.toMatchObject(failure('changed while'));
  });

  it('notices a change that leaves the size and the time as they were', async () => {
    const bytes = Buffer.from(csvOf(span(20_000)));
    const file = {
      name: 'a.csv',
      sizeBytes: bytes.length,
      read: async (start, end) => bytes.subarray(start, end),
    };
    const content = await examine(file as never);
    const readAgain = () => Readable.from(chunksOf(content)).toArray();
    expect(Buffer.concat(await readAgain()).equals(bytes)).toBe(true);
    bytes.write('9', 'id,name\n'.length);
    await expect(readAgain()).rejects.toMatchObject(failure('a.csv changed while'));
  });
});

it('trusts only the keys that known_hosts has for that host and port', async () => {
  const keys = span(6).map(() => Buffer.concat([Buffer.alloc(3), randomBytes(48)]));
  const salt = randomBytes(20);
  const hashed = `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update('[a.test]:2222').digest('base64')}`;
  const hosts = [
    'other,[A.test]:2222',
    hashed,
    '[*.test]:2222',
    'a.test',
    '[*]:2222,![a.test]:2222',
    '[a.test]:2222',
  ];
  const lines = hosts.map((host, index) => `${host} ssh-ed25519 ${keys[index].toString('base64')} comment`);
  const text = [...lines, `@revoked ${lines[5]}`, `# ${lines[3]}`].join('\r\n');
  const knownHosts = join(folderWith({ known_hosts: text }), 'known_hosts');
  const { fingerprints } = await trustedKeys({ knownHosts }, 'a.test', 2222);
  expect([...fingerprints]).toEqual(keys.slice(0, 3).map(fingerprintOf));
});
