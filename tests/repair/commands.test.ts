import { expect, it } from 'vitest';
import { catchUp, configOf, pipelineOf, weir } from '../ingest/pipelines.ts';
import { describeWith, readTable, runPython, s3Location } from '../support/index.ts';

const RESTORE = `
  from deltalake import DeltaTable
  DeltaTable(input, storage_options=storage_options(input)).restore(1)`;

const WRITE_WITH_TXN = `
  import pyarrow as pa
  from deltalake import CommitProperties, Transaction, write_deltalake
  properties = CommitProperties(app_transactions=[Transaction("my-app-0", 1)])
  write_deltalake(input, pa.table({"id": [0, 1]}), commit_properties=properties)`;

const READ_TXN = `
  from deltalake import DeltaTable
  result = DeltaTable(input).transaction_version("my-app-0")`;

const column = async (location, name) =>
  (await readTable(location, 'delta-rs', `select ${name} as n from t order by n`)).map(({ n }) => n);

const json = async (...args) => JSON.parse((await weir([...args, '--json'])).stdout);

describeWith(['kafka', 'minio', 'python'], 'the repair commands', () => {
  it("replays dead letters and cures delta-rs's RESTORE, as delta-rs then sees both tables", async () => {
    const location = s3Location();
    const pipeline = await pipelineOf([{ id: 1 }, { id: -2 }, { id: 'three' }], {
      table: { location, columns: { id: 'long' } },
      checks: { positive: 'id > 0' },
    });
    const deadLetters = `${location}/_dead_letters`;
    await catchUp([pipeline]);
    pipeline.config.checks = {};
    const config = ['-c', configOf(pipeline)];

    expect((await weir(['dead-letters', 'list', ...config])).stdout).toMatch(
      /2 dead letters[\s\S]*{"id":-2}/,
    );
    const replayed = await weir(['dead-letters', 'replay', ...config]);
    expect(replayed.stdout).toMatch(/recovered 1 row\nStill dead letters: 1 /);
    expect([await column(location, 'id'), await column(deadLetters, '_kafka_offset')]).toEqual([
      [-2, 1],
      [2],
    ]);

    await runPython(RESTORE, location);
    const { stderr } = await catchUp([pipeline], 3);
    expect(stderr).toContain(`weir table restore ${location} --version N`);
    expect((await weir(['table', 'restore', location, '--version', '1', ...config])).stdout).toMatch(
      /dead letters rewound/,
    );
    expect([await column(location, 'id'), await column(deadLetters, '_kafka_offset')]).toEqual([[1], [1, 2]]);
    await pipeline.send([{ id: 4 }]);
    await catchUp([pipeline]);
    expect(await json('verify', ...config)).toMatchObject({ pipelines: [{ rows: 2, deadLetters: 2 }] });
  });

  it('takes over a table of another writer, and skips what Kafka has lost with the suggested command', async () => {
    const pipeline = await pipelineOf([{ id: 0 }, { id: 1 }, { id: 2 }, { id: 3 }]);
    const config = ['-c', configOf(pipeline)];
    await runPython(WRITE_WITH_TXN, pipeline.location);
    await weir(['offsets', 'adopt', '--from', 'kafka-delta-ingest:my-app', '--execute', ...config]);
    await pipeline.topic.deleteRecords(0, 3);

    const [, suggested] = /weir (offsets reset .*?=3)/.exec((await catchUp([pipeline], 3)).stderr);
    expect((await weir([...suggested.split(' '), ...config])).stdout).toMatch(/skips 1[\s\S]*add --execute/);
    await weir([...suggested.split(' '), '--execute', ...config]);
    await catchUp([pipeline]);
    expect(await column(pipeline.location, 'id')).toEqual([0, 1, 3]);
    expect(await runPython(READ_TXN, pipeline.location)).toBe(3);
    expect((await json('offsets', 'show', ...config)).pipelines[0].partitions).toMatchObject([
      { startOffset: 2, nextOffset: 4, skipped: [{ firstOffset: 2, lastOffset: 2 }] },
    ]);
  });
});
