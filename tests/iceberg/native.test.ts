import { expect, it } from 'vitest';
import {
  createTopic,
  describeWith,
  kafkaBrokers,
  produce,
  runWeir,
  tempFolder,
  writeConfig,
} from '../support/index.ts';
import { testAppends } from './every-command.ts';
import { inFolder } from './homes.ts';
import { runPyIceberg } from './judge.ts';

describeWith(['kafka', 'python'], 'a native Iceberg table', () => {
  it('needs only four flags, and has the metrics that PyIceberg looks for', async () => {
    const topic = await createTopic({ partitions: 2 });
    const location = tempFolder();
    const flags = [
      '--brokers',
      kafkaBrokers(),
      '--topic',
      topic.name,
      '--table',
      location,
      '--format',
      'iceberg',
    ];
    const first = { id: 1, tags: ['a'], user: { name: 'Ada' } };
    for (const values of [
      [JSON.stringify(first), 'not json'],
      ['{"id":9007199254740993,"user":{"age":3}}'],
    ]) {
      await produce(
        topic,
        values.map((value) => ({ value })),
      );
      expect(await runWeir(['ingest', '--until-caught-up', ...flags])).toMatchObject({ code: 0 });
    }

    const script = `
entries = open_table(input).inspect.entries().to_pylist()
result = {
    "rows": query(input, "select id, tags, user from t order by id"),
    "filesRead": [files_read(input), files_read(input, "id > 1")],
    "idSizes": [each["readable_metrics"]["id"]["column_size"] > 0 for each in entries],
    "deadLetters": len(query({"location": input["location"] + "/_dead_letters"})),
}`;
    expect(await runPyIceberg(script, { location })).toEqual({
      rows: [
        { ...first, user: { name: 'Ada', age: null } },
        { id: 9007199254740993n, tags: null, user: { name: null, age: 3 } },
      ],
      filesRead: [2, 1],
      idSizes: [true, true],
      deadLetters: 1,
    });
    expect(await runWeir(['verify', ...flags])).toMatchObject({ code: 0 });
    expect((await runWeir(['table', 'show', location])).stdout).toContain('Iceberg format version 2');

    const asDelta = await runWeir(['ingest', '--until-caught-up', ...flags.slice(0, -2)]);
    expect([asDelta.code, asDelta.stderr]).toEqual([
      3,
      expect.stringContaining('Set table.format to iceberg'),
    ]);
    const config = writeConfig({ pipelines: [{ name: 'copy', table: { location: tempFolder() } }] });
    const load = await runWeir(['load', '-c', config, `${location}/*.parquet`]);
    expect([load.code, load.stderr]).toEqual([1, expect.stringContaining('it is an Iceberg table')]);
  });

  testAppends(inFolder);
});
