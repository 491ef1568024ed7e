/** Searches all that Weir writes and prints for a dropped value, in every format. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import avsc from 'avsc';
import { parquetReadObjects } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import protobuf from 'protobufjs';
import { expect, it, onTestFinished } from 'vitest';
import { freePort } from '../../tools/stack/ports.ts';
import { StandInRegistry } from '../../tools/stack/registry.ts';
import {
  createTopic,
  describeWith,
  eventually,
  produce,
  runPython,
  runWeir,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const SECRET = 'zq7-dropped-value';
const KEPT = 'zq7-kept-value';
const DROP = ['email', 'card.number'];

const rowOf = (id) => ({ id, email: SECRET, note: KEPT, card: { number: SECRET, brand: 'visa' } });
const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) =>
    type.type && !type.fields && !type.items ? { name, ...type } : { name, type },
  ),
});
const CARD = record('Card', { number: 'string', brand: 'string' });
const ROW = record('Row', { id: 'long', email: 'string', note: 'string', card: CARD });
const PROTO =
  'syntax = "proto3"; message Row { int64 id = 1; string email = 2; string note = 3; Card card = 4; message Card { string number = 1; string brand = 2; } }';
const struct = (fields) => ({
  type: 'struct',
  fields: Object.entries(fields).map(([field, type]) => ({ field, ...(type.type ? type : { type }) })),
});
const CONNECT_ROW = struct({
  id: 'int64',
  email: 'string',
  note: 'string',
  card: struct({ number: 'string', brand: 'string' }),
});

function formats(registry) {
  const framed = (schema, body, schemaType = undefined) => {
    const { id } = registry.register(uniqueName(), {
      schema: typeof schema === 'string' ? schema : JSON.stringify(schema),
      schemaType,
    });
    return Buffer.concat([Buffer.of(0, 0, 0, id >> 8, id), body]);
  };
  const avro = (schema, value) =>
    framed(schema, avsc.Type.forSchema(schema, { wrapUnions: 'auto' }).toBuffer(value));
  const json = (value) => Buffer.from(JSON.stringify(value));
  const message = protobuf.parse(PROTO).root.lookupType('Row');
  const event = (row) => ({ op: 'u', before: row, after: row, source: { table: 't', lsn: row.id + 9 } });
  const renamed = record('Row', {
    id: 'long',
    mail: { type: 'string', aliases: ['email'] },
    note: 'string',
    card: [CARD, record('Bank', { iban: 'string' })],
  });
  const avroKey = avro(record('Key', { email: 'string' }), { email: SECRET });
  return {
    json: { value: json },
    iceberg: { value: json, table: { format: 'iceberg' } },
    declared: {
      value: json,
      table: {
        columns: {
          id: 'long',
          all: { type: 'binary', from: '$value' },
          k: { type: 'string', from: '$key' },
          h: { type: 'map<string,string>', from: '$headers' },
          n: { type: 'int', from: 'case when id = 3 then cast(email as int) end' },
        },
      },
    },
    'json-schema': {
      value: (row) =>
        framed({ properties: { email: { type: 'string' }, id: { type: 'integer' } } }, json(row), 'JSON'),
    },
    connect: { value: (row) => json({ schema: CONNECT_ROW, payload: row }), source: { envelope: 'connect' } },
    debezium: { value: (row) => json(event(row)), source: { envelope: 'debezium' } },
    replica: {
      value: (row) => json(event(row)),
      source: { envelope: 'debezium' },
      write: { mode: 'upsert' },
      key: (id) => json({ id }),
      checks: undefined,
      isStrict: true,
    },
    avro: { value: (row) => avro(ROW, row), source: { format: 'avro' }, key: () => avroKey },
    'avro-union': {
      value: (row) => avro(renamed, { ...row, mail: SECRET, card: { Card: row.card } }),
      source: { format: 'avro' },
      key: () => avroKey,
    },
    'avro-exploded': {
      value: (row) =>
        avro(record('Batch', { email: 'string', rows: { type: 'array', items: ROW } }), {
          email: SECRET,
          rows: [row, rowOf(9)],
        }),
      source: { format: 'avro', explode: 'rows' },
    },
    protobuf: {
      value: (row) => framed(PROTO, Buffer.concat([Buffer.of(0), message.encode(row).finish()]), 'PROTOBUF'),
      source: { format: 'protobuf' },
    },
    raw: { value: json, source: { format: 'raw' }, transform: 'shape.mjs' },
    'avro-transformed': { value: (row) => avro(ROW, row), source: { format: 'avro' }, transform: 'same.mjs' },
  };
}

function leavesOf(value) {
  if (value instanceof Uint8Array) return [Buffer.from(value).toString('latin1')];
  return typeof value === 'object' && value
    ? Object.entries(value).flat().flatMap(leavesOf)
    : [String(value)];
}

/** Each file as it is, and all values of those that are compressed. */
async function contentsOf(folder) {
  const texts = [];
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const path = join(entry.parentPath, entry.name);
    const bytes = readFileSync(path);
    texts.push(path, bytes.toString('latin1'));
    if (bytes.toString('latin1', 0, 4) === 'PAR1')
      texts.push(
        ...leavesOf(
          await parquetReadObjects({ file: new Uint8Array(bytes).buffer, compressors, utf8: false }),
        ),
      );
    if (path.endsWith('.avro'))
      for await (const each of avsc.createFileDecoder(path, { parseHook: anyLong }))
        texts.push(...leavesOf(each));
  }
  return texts.join('\n');
}

const LONG = avsc.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer() {},
  fromJSON: BigInt,
  toJSON: Number,
  isValid: () => true,
  compare: () => 0,
});
const anyLong = (schema) => avsc.Type.forSchema(schema, { registry: { long: LONG }, wrapUnions: true });

/** As text, and as base64 at each of its three alignments. */
const SPELLINGS = [
  SECRET,
  ...[0, 1, 2].map((skip) => Buffer.from(SECRET.slice(skip, skip + 12)).toString('base64')),
];
const found = (text) => SPELLINGS.filter((spelling) => text.includes(spelling));

describeWith(['kafka', 'python'], 'a dropped value', () => {
  it('is in no file, log line, report or status page, whatever the message format', async () => {
    const registry = await StandInRegistry.start();
    onTestFinished(() => registry.stop());
    const [folder, lake] = [tempFolder(), tempFolder()];
    writeFileSync(
      join(folder, 'shape.mjs'),
      'export default ({ value }) => { const row = JSON.parse(value); if (row.id === 3) throw new Error(row.email); return [row, row]; };',
    );
    writeFileSync(join(folder, 'same.mjs'), 'export default ({ value }) => value;');
    const run = uniqueName();
    const cases = Object.entries(formats(registry));
    const pipelines = await Promise.all(
      cases.map(
        async ([
          name,
          { value, key = (id) => JSON.stringify({ id, email: SECRET }), isStrict, ...settings },
        ]) => {
          const topic = await createTopic({ partitions: 1 });
          const headers = {
            email: SECRET,
            'card.number': SECRET,
            context: JSON.stringify({ email: SECRET }),
          };
          const records = [1, -2, 3].map((id) => ({ key: key(id), value: value(rowOf(id)), headers }));
          const whole = records[0];
          const damaged = [
            { ...whole, value: whole.value.subarray(0, -2), key: Buffer.from(whole.key).subarray(0, -1) },
            { value: gzipSync(SECRET, { level: 0 }), key: gzipSync(SECRET, { level: 0 }) },
          ];
          await produce(topic, isStrict ? records : [...records, ...damaged]);
          const table = { location: join(lake, name), compression: 'zstd', ...settings.table };
          return {
            name: `${name}-${run}`,
            drop: DROP,
            checks: { positive: 'id > 0' },
            flush: { interval: '100ms' },
            ...settings,
            source: { topic: topic.name, ...settings.source },
            table,
          };
        },
      ),
    );
    const configOf = (more) =>
      writeConfig(
        { schemaRegistry: { url: registry.url }, pipelines: pipelines.map((each) => ({ ...each, ...more })) },
        folder,
      );
    const printed = [];
    const weir = async (config, ...args) => {
      const { code, stdout, stderr } = await runWeir([...args, '-c', config]);
      expect(code, stdout + stderr).toBe(0);
      printed.push(stdout, stderr);
      return stdout;
    };
    const config = configOf({});
    const listen = `127.0.0.1:${await freePort()}`;
    const service = startWeir(['ingest', '-c', config], {
      env: { WEIR_LISTEN: listen, WEIR_LOG_LEVEL: 'debug' },
    });
    const hasFiles = (path) =>
      readdirSync(path, { recursive: true }).some((name) => /_dead_letters.*parquet$/.test(name));
    await eventually(() =>
      cases.every(
        ([name, { isStrict }]) =>
          isStrict || (readdirSync(lake).includes(name) && hasFiles(join(lake, name))),
      ),
    );
    for (const path of ['/', '/metrics']) printed.push(await (await fetch(`http://${listen}${path}`)).text());
    await service.stop();
    printed.push(service.stdout, service.stderr);
    await weir(config, 'ingest', '--until-caught-up');
    await weir(config, 'check');
    await weir(config, 'dead-letters', 'list', '--json');

    const replayed = JSON.parse(
      await weir(configOf({ checks: undefined }), 'dead-letters', 'replay', '--json'),
    );
    expect(
      replayed.pipelines.filter(({ recovered }) => recovered === 0).map(({ pipeline }) => pipeline),
    ).toEqual([`replica-${run}`]);
    await weir(config, 'rebuild', '--from', '2020-01-01', '--to', 'now');
    await weir(config, 'verify');

    expect(found(printed.join('\n'))).toEqual([]);
    for (const [name] of cases) {
      const contents = await contentsOf(join(lake, name));
      expect([name, contents.includes(KEPT), found(contents)]).toEqual([name, true, []]);
    }
  });

  it("is not quoted by a load's error about an ambiguous date", async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, 'a.csv'), 'id,born\n1,03/04/1971\n');
    const columns = { id: 'long', year: { type: 'int', from: 'year(born)' } };
    const pipeline = { name: 'files', drop: ['born'], table: { location: tempFolder(), columns } };
    const config = writeConfig({ pipelines: [pipeline] }, folder);
    const { stderr } = await runWeir(['load', 'a.csv', '-c', config], { cwd: folder });
    expect(stderr).toContain('line 2, column born: the cell is ambiguous');
    expect(stderr).not.toContain('1971');
  });

  it('is in no file of a load', async () => {
    const [folder, lake] = [tempFolder(), tempFolder()];
    const files = {
      'a.csv': `id,E-Mail,note\n1,${SECRET},${KEPT}\n-2,${SECRET},x\n3,${SECRET},x,extra\n`,
      'b.jsonl': `${[4, -5].map((id) => JSON.stringify(rowOf(id))).join('\n')}\n{"email":"${SECRET}"\n`,
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    await runPython(
      `import pyarrow as pa, pyarrow.parquet as pq\npq.write_table(pa.Table.from_pylist(${JSON.stringify([rowOf(6), rowOf(-7)])}), ${JSON.stringify(join(folder, 'c.parquet'))})`,
    );
    const pipeline = {
      name: 'files',
      drop: DROP,
      checks: { positive: 'id > 0' },
      onBadRecord: 'dead-letter',
      table: { location: lake },
    };
    const config = writeConfig({ pipelines: [pipeline] }, folder);
    const { code, stdout, stderr } = await runWeir(['load', 'a.csv', 'c.parquet', 'b.jsonl', '-c', config], {
      cwd: folder,
    });
    expect(code, stderr).toBe(0);
    const contents = await contentsOf(lake);
    expect([contents.includes(KEPT), contents.includes('number'), found(contents + stdout + stderr)]).toEqual(
      [true, false, []],
    );
  });
});
