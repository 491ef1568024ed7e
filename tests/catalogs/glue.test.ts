import { existsSync } from 'node:fs';
import { deflateSync } from 'node:zlib';
import { TableEntry } from '@weir/catalogs';
import avro from 'avsc';
import protobuf from 'protobufjs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { installMoto, startMoto } from '../../tools/stack/clouds.ts';
import {
  createTopic,
  describeWith,
  eventually,
  produce,
  readTable,
  runWeir,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { describeWithInstalled } from '../support/installed.ts';
import { callGlue, loader, startGlueGateway } from './support.ts';

await describeWithInstalled([installMoto()], "moto's Glue", (python) => {
  let moto;
  beforeAll(async () => {
    moto = await startMoto(python);
  });
  afterAll(() => moto?.stop());
  const glue = (action, input) => callGlue(moto.url, action, input);
  const newDatabase = () => uniqueName().replaceAll('-', '_');
  const entryOf = async (DatabaseName, Name = 'orders') =>
    (await glue('GetTable', { DatabaseName, Name })).Table;
  const columnsOf = (entry) => entry.StorageDescriptor.Columns.map(({ Name, Type }) => `${Name} ${Type}`);
  const catalogAt = (endpoint) => ({ type: 'glue', endpoint });

  it('gets an entry whose columns follow the table, and keeps what others added', async () => {
    const database = newDatabase();
    const columns = { ID: 'long', at: 'timestamp_ntz', tags: 'map<string, array<decimal(9,2)>>' };
    const { location, load, status } = loader({
      name: `${database}.Orders`,
      catalog: catalogAt(moto.url),
      columns,
    });
    expect(await load({ ID: 1 })).toMatchObject({ code: 0 });
    const { Name, TableType, Parameters, StorageDescriptor } = await entryOf(database);
    expect({ TableType, Parameters, StorageDescriptor }).toMatchObject({
      TableType: 'EXTERNAL_TABLE',
      Parameters: { 'spark.sql.sources.provider': 'delta', table_type: 'DELTA' },
      StorageDescriptor: {
        Location: `file://${location}`,
        SerdeInfo: { Parameters: { path: `file://${location}` } },
      },
    });

    StorageDescriptor.Columns[0].Comment = 'the key';
    const added = { Description: 'ours', Owner: 'shop', Parameters: { ...Parameters, team: 'shop' } };
    await glue('UpdateTable', {
      DatabaseName: database,
      TableInput: { Name, TableType, StorageDescriptor, ...added },
    });
    expect(await load({ ID: 2, place: { city: 'Oslo' } })).toMatchObject({ code: 0 });
    const entry = await entryOf(database);
    expect(entry).toMatchObject({ Description: 'ours', Owner: 'shop', Parameters: { team: 'shop' } });
    expect(entry.StorageDescriptor.Columns[0].Comment).toBe('the key');
    expect(columnsOf(entry)).toEqual(
      expect.arrayContaining([
        'id bigint',
        'at timestamp',
        'tags map<string,array<decimal(9,2)>>',
        'place struct<city:string>',
      ]),
    );
    expect((await status()).catalog).toEqual({
      entry: `${database}.orders in Glue`,
      state: 'registered',
      problem: null,
    });
  });

  it('is made once by many instances, and one that is behind puts no older columns back', async () => {
    const database = newDatabase();
    const gateway = await startGlueGateway(moto.url);
    const table = { name: `${database}.orders`, catalog: catalogAt(gateway.url) };
    const register = (version, ...names) => {
      const fields = names.map((name) => ({ name, type: { kind: 'long' }, nullable: true }));
      return TableEntry.of(table, { location: 's3://lake/t' }).register({
        id: 'a',
        version,
        fields,
        partitionColumns: [],
      });
    };
    expect(await Promise.all([1, 2, 3, 4, 5].map(() => register(3, 'a')))).toEqual(Array(5).fill(true));
    expect(gateway.actions).not.toContain('UpdateTable');
    await register(9, 'a', 'b');
    await register(4, 'a');
    expect(columnsOf(await entryOf(database))).toEqual(['a bigint', 'b bigint']);
  });

  async function existing(TableType, Location) {
    const database = newDatabase();
    await glue('CreateDatabase', { DatabaseInput: { Name: database } });
    const TableInput = {
      Name: 'orders',
      TableType,
      Parameters: { table_type: 'DELTA' },
      StorageDescriptor: { Location },
    };
    await glue('CreateTable', { DatabaseName: database, TableInput });
    return database;
  }

  it('keeps an entry that points elsewhere, and Weir says so', async () => {
    const location = tempFolder();
    const database = await existing('EXTERNAL_TABLE', `file://${location}_eu`);
    const before = await entryOf(database);
    const { load, status, weir } = loader({
      location,
      name: `${database}.orders`,
      catalog: catalogAt(moto.url),
    });
    expect(await load({ id: 1 })).toMatchObject({ code: 0, stderr: expect.stringContaining('_eu, not to') });
    expect(await status()).toMatchObject({ rows: 1, catalog: { problem: { code: 'catalog_name_taken' } } });
    expect(await weir('check')).toMatchObject({ code: 1, stdout: expect.stringMatching(/FAILED +catalog/) });
    expect(await entryOf(database)).toEqual(before);
  });

  it('has a managed table refused before any write', async () => {
    const location = `${tempFolder()}/t`;
    const database = await existing('MANAGED_TABLE', `file://${location}`);
    const { load } = loader({ location, name: `${database}.orders`, catalog: catalogAt(moto.url) });
    expect(await load({ id: 1 })).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('managed table'),
    });
    expect(existsSync(location)).toBe(false);
  });

  it('holds up no load by never answering', async () => {
    const gateway = await startGlueGateway(moto.url);
    // Only the question before the first write goes unanswered, so that the test need not wait out the others.
    gateway.fault = () => gateway.actions.length === 1 && 'silent';
    const { load, status } = loader({ name: `${newDatabase()}.orders`, catalog: catalogAt(gateway.url) });
    expect(await load({ id: 1 })).toMatchObject({ code: 0 });
    expect(await status()).toMatchObject({ rows: 1, catalog: { state: 'registered' } });
  });

  it('has each missing permission named by weir check, which leaves no entry', async () => {
    const database = newDatabase();
    await glue('CreateDatabase', { DatabaseInput: { Name: database } });
    const gateway = await startGlueGateway(moto.url);
    const { weir } = loader({ name: `${database}.orders`, catalog: catalogAt(gateway.url) });
    for (const denied of ['GetTable', 'CreateTable', 'UpdateTable']) {
      gateway.fault = (action) => action === denied && 'denied';
      expect(await weir('check')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining(`Allow glue:${denied}`),
      });
    }
    gateway.fault = () => undefined;
    expect(await weir('check')).toMatchObject({ code: 0 });
    expect(await entryOf(database)).toBeUndefined();
  });

  describeWith(['kafka', 'python'], 'with Kafka', () => {
    it('holds up no ingestion while it is away, and then gets an entry for each topic', async () => {
      const [database, folder, prefix] = [newDatabase(), tempFolder(), uniqueName()];
      const topics = await Promise.all(
        ['a', 'b'].map((end) => createTopic({ name: `${prefix}.${end}`, partitions: 1 })),
      );
      for (const topic of topics) await produce(topic, [{ value: { id: 1 } }]);
      const gateway = await startGlueGateway(moto.url);
      gateway.fault = () => 'down';
      const table = {
        location: `${folder}/{topic}`,
        name: `${database}.{topic}`,
        catalog: catalogAt(gateway.url),
      };
      const config = writeConfig({
        pipelines: [{ name: prefix, source: { topics: topics.map(({ name }) => name) }, table }],
      });
      expect(await runWeir(['ingest', '--until-caught-up', '-c', config])).toMatchObject({ code: 0 });
      const { stdout } = await runWeir(['status', '-c', config]);
      expect(stdout).toMatch(/rows +1\n[\s\S]*in Glue, not known\nwarning +Cannot look up .*503/);

      const weir = startWeir(['ingest', '-c', config]);
      await weir.waitForLine('Cannot look up');
      gateway.fault = () => undefined;
      for (const end of ['a', 'b']) {
        const located = { StorageDescriptor: { Location: `file://${folder}/${prefix}.${end}` } };
        await eventually(async () =>
          expect(await entryOf(database, `${prefix}_${end}`)).toMatchObject(located),
        );
      }
    });

    it('serves Avro, JSON and Protobuf schemas, for plain and compressed records', async () => {
      const RegistryName = uniqueName();
      await glue('CreateRegistry', { RegistryName });
      const avroSchema = { type: 'record', name: 'R', fields: [{ name: 'id', type: 'long' }] };
      // Sorted by full name: A, A.ByNameEntry, A.Inner, Z.
      const proto =
        'syntax = "proto3"; package p; message Z { string z = 1; } message A { message Inner { int64 id = 1; } map<string, string> by_name = 1; }';
      const inner = protobuf.parse(proto).root.lookupType('p.A.Inner');
      const formats = {
        avro: [JSON.stringify(avroSchema), (id) => avro.Type.forSchema(avroSchema).toBuffer({ id })],
        json: [
          '{"type":"object","properties":{"id":{"type":"integer"}}}',
          (id) => Buffer.from(`{"id":${id}}`),
        ],
        protobuf: [proto, (id) => Buffer.concat([Buffer.of(2), inner.encode({ id }).finish()])],
      };
      const folder = tempFolder();
      const pipelines = [];
      for (const [format, [SchemaDefinition, encode]] of Object.entries(formats)) {
        const schema = {
          SchemaName: format,
          DataFormat: format.toUpperCase(),
          Compatibility: 'NONE',
          SchemaDefinition,
        };
        const { SchemaVersionId } = await glue('CreateSchema', { RegistryId: { RegistryName }, ...schema });
        const framed = (compression, body, id = SchemaVersionId) =>
          Buffer.concat([Buffer.of(3, compression), Buffer.from(id.replaceAll('-', ''), 'hex'), body]);
        const topic = await createTopic({ partitions: 1 });
        const good = [framed(0, encode(1)), framed(5, deflateSync(encode(2)))];
        const bad = [
          framed(5, encode(3)),
          framed(5, deflateSync(Buffer.alloc(17 << 20))),
          framed(0, encode(4), 'f'.repeat(32)),
        ];
        await produce(topic, [
          ...good.map((value) => ({ key: value, value })),
          ...bad.map((value) => ({ value })),
        ]);
        const table = {
          location: `${folder}/${format}`,
          columns: { id: 'long', key: { type: 'string', from: '$key' } },
        };
        pipelines.push({ name: uniqueName(), source: { topic: topic.name, format }, table });
      }
      const gateway = await startGlueGateway(moto.url);
      const config = writeConfig({ schemaRegistry: catalogAt(gateway.url), pipelines });
      const ingest = () => runWeir(['ingest', '--until-caught-up', '-c', config]);
      gateway.fault = () => 'denied';
      expect(await ingest()).toMatchObject({
        code: 3,
        stderr: expect.stringContaining('glue:GetSchemaVersion'),
      });
      let outages = 2;
      gateway.fault = () => outages-- > 0 && 'down';
      expect(await ingest()).toMatchObject({ code: 0 });
      for (const format of Object.keys(formats)) {
        expect(
          await readTable(`${folder}/${format}`, 'delta-rs', 'select id, key from t order by id'),
        ).toEqual([1, 2].map((id) => ({ id, key: `{"id":${id}}` })));
        const letters = await readTable(
          `${folder}/${format}/_dead_letters`,
          'delta-rs',
          'select * from t order by _kafka_offset',
        );
        expect(letters.map(({ error_code }) => error_code)).toEqual([
          'invalid_encoding',
          'record_too_large',
          'unknown_schema',
        ]);
      }
    });
  });
});
