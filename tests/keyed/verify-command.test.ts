import { expect, it } from 'vitest';
import { weir } from '../ingest/pipelines.ts';
import {
  createTopic,
  describeWith,
  produce,
  runPython,
  s3Endpoint,
  s3Location,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

describeWith(['kafka', 'minio', 'python'], 'weir verify', () => {
  it('passes over a delete on an upsert table, and fails once delta-rs has added a key again', async () => {
    const topic = await createTopic({ partitions: 1 });
    await produce(
      topic,
      [1, 2, 3, 1].map((id) => ({ value: { id } })),
    );
    const location = s3Location();
    const table = {
      location,
      columns: { id: 'long' },
      properties: { 'delta.enableDeletionVectors': 'false' },
    };
    const config = writeConfig({
      storage: { s3: { endpoint: s3Endpoint() } },
      pipelines: [
        { name: uniqueName(), source: { topic: topic.name }, table, write: { mode: 'upsert', key: ['id'] } },
      ],
    });
    await weir(['ingest', '--until-caught-up', '-c', config]);
    await weir(['table', 'delete', '--where', 'id = 2', '-c', config]);
    await runPython(
      `import deltalake, pyarrow as pa
options = storage_options(input)
deltalake.DeltaTable(input, storage_options=options).delete("id = 3")
again = read_table(input, sql="select id, _rescued, _kafka_topic, _kafka_partition, _kafka_offset - 3 as _kafka_offset, _kafka_timestamp from t")
deltalake.write_deltalake(input, again, mode="append", storage_options=options)`,
      location,
    );
    const { stdout } = await weir(['verify', '--trust-other-engines', '-c', config], 1);
    expect(stdout).toContain('FAULT: 1 key repeated: "1"');
    expect(stdout).toContain(
      `not checked: 2 removed by a DELETE or an overwrite: ${topic.name}-0 offsets 1-2`,
    );
    expect(stdout).not.toContain('missing');
  });
});
