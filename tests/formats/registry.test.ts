import { RegistryClient } from '@weir/formats';
import { expect, it } from 'vitest';
import { installApicurio, startApicurio } from '../../tools/stack/apicurio.ts';
import { StandInRegistry } from '../../tools/stack/registry.ts';
import {
  cleanUpLater,
  createTopic,
  describeWith,
  eventually,
  kafkaBrokers,
  runPython,
  runWeir,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { describeWithInstalled } from '../support/installed.ts';

const formats = ['avro', 'protobuf', 'json'];

async function produce(url, { hasGuids }) {
  const folder = tempFolder();
  const topics = {};
  for (const format of formats) topics[format] = (await createTopic({ partitions: 1 })).name;
  await runPython(`import runpy; runpy.run_path(input.pop('script'))['produce'](**input); result = None`, {
    script: `${import.meta.dirname}/serializers.py`,
    brokers: String(kafkaBrokers()),
    url,
    topics,
    folder,
    has_guids: hasGuids,
  });
  const config = writeConfig({
    schemaRegistry: { url },
    pipelines: formats.map((format) => ({
      name: uniqueName(),
      source: { topic: topics[format], format },
      table: {
        location: `${folder}/${format}`,
        unknownFields: 'add',
        columns: { key: { type: 'string', from: '$key' } },
      },
      ...(format === 'avro' && { filter: 'id > 0' }),
    })),
  });
  return { folder, config };
}

async function expectTables(folder, config) {
  const [avro, protobuf, json] = await runPython<object[][]>(
    `result = [[{k: v for k, v in row.items() if v is not None and not k.startswith('_kafka')}
                  for row in read_table(t, 'delta-rs', 'select * from t order by _kafka_offset').to_pylist()] for t in input]`,
    formats.map((format) => `${folder}/${format}`),
  );
  const at = '2026-03-01T12:00:00.123456Z';
  const exact = (rows) => rows.map((row) => ({ ...row, id: BigInt(row.id) }));
  expect(exact(avro)).toEqual([
    { key: 'k', id: 2n ** 53n, device: { os: 'é😀', width: null } },
    {
      key: 'k',
      id: 2n ** 53n + 1n,
      device: { os: 'b', width: -7 },
      place: { city: 'Oslo' },
      at,
      day: '1969-12-31',
      amount: '-12.50',
      state: 'PAID',
      hash: Buffer.of(0, 255),
      either: { string: null, long: 5 },
      tags: ['x', ''],
      counts: [['k', 0.1]],
      chain: { n: 1, next: '{"n":2,"next":null}' },
    },
  ]);
  expect(exact(protobuf)).toEqual([
    { key: 'k', id: 2n ** 53n },
    {
      key: 'k',
      id: 2n ** 53n + 1n,
      place: { city: 'Oslo' },
      labels: [[-1, 'a']],
      deltas: [-(2n ** 63n), 3],
      at,
      took: '-1.000000005',
      count: 0,
      extra: '{"k":[1.5,null,{"b":"x"}]}',
      big: '18446744073709551615',
      state: 'PAID',
      note: '',
      cash: true,
    },
    { key: 'k', id: 0n, labels: [], deltas: [], big: '0', state: 'NEW' },
    { key: 'k', id: -1n, cents: 2 ** 32 - 1 },
  ]);
  expect(exact(json)).toEqual([
    { key: 'k', id: 2n ** 53n, price: 10 },
    { key: 'k', id: 2n ** 53n + 1n, price: 10.5, at, unlisted: true },
  ]);
  expect(await runWeir(['verify', '-c', config])).toMatchObject({ code: 0 });
}

describeWith(['kafka', 'python'], "messages from confluent-kafka's serializers", async () => {
  it('read back equal in delta-rs, in each format and version, after a registry outage', async () => {
    const registry = await StandInRegistry.start();
    cleanUpLater(async () => registry.stop());
    const { folder, config } = await produce(registry.url, { hasGuids: true });
    registry.reads.length = 0;
    registry.outage = [503, '<html>Service Unavailable</html>'];
    const weir = startWeir(['ingest', '--until-caught-up', '-c', config]);
    await eventually(() => registry.reads.length > 2 * formats.length);
    registry.outage = undefined;
    expect(await weir.exited, weir.stderr).toMatchObject({ code: 0 });
    await expectTables(folder, config);
  });

  await describeWithInstalled([installApicurio()], 'with Apicurio', (install) => {
    it('read back equal, and an id that it does not have is no outage', async () => {
      const registry = await startApicurio(install, tempFolder());
      cleanUpLater(registry.stop);
      const { folder, config } = await produce(registry.url, { hasGuids: false });
      const weir = await runWeir(['ingest', '--until-caught-up', '-c', config]);
      expect(weir, weir.stderr).toMatchObject({ code: 0 });
      await expectTables(folder, config);
      expect(await new RegistryClient({ url: registry.url }).schema(9999, 't-value')).toBeUndefined();
    });
  });
});
