import { expect, it } from 'vitest';
import { weir } from '../ingest/pipelines.ts';
import {
  createTopic,
  describeWith,
  produce,
  runPython,
  s3Location,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { runHistory } from './histories.ts';

describeWith(['kafka', 'minio', 'python'], 'a keyed table', () => {
  it(
    'equals a plain map after several writers, a crash, DELETE, OPTIMIZE and VACUUM',
    { timeout: 300_000 },
    () => runHistory({ seed: 1, rounds: 1 }),
  );

  it('has a change data feed that delta-rs reads, and no deletion vectors if asked', async () => {
    const topic = await createTopic();
    const location = s3Location();
    const properties = { 'delta.enableChangeDataFeed': 'true', 'delta.enableDeletionVectors': 'false' };
    const table = { location, columns: { id: 'long', day: 'int' }, partitionBy: ['day'], properties };
    const write = { mode: 'upsert', key: ['id'], deleteWhen: 'day = 0' };
    const config = writeConfig({
      pipelines: [
        { name: uniqueName(), source: { topic: topic.name }, table, write, flush: { maxRecords: 3 } },
      ],
    });
    for (const batch of [
      [
        [1, 1],
        [2, 1],
        [3, 1],
      ],
      [
        [1, 2],
        [2, 0],
        [4, 2],
      ],
    ]) {
      await produce(
        topic,
        batch.map(([id, day]) => ({ value: { id, day } })),
      );
    }
    await weir(['ingest', '--until-caught-up', '-c', config]);

    const found = await runPython(
      `import pyarrow as pa
from deltalake import DeltaTable
table = DeltaTable(input, storage_options=storage_options(input))
feed = pa.table(table.load_cdf(starting_version=0).read_all()).to_pylist()
result = {
    "reader": table.protocol().min_reader_version,
    "ids": sorted(read_table(input)["id"].to_pylist()),
    "feed": sorted(f"{r['id']} {r['_change_type']} {r['day']}" for r in feed),
}`,
      location,
    );
    expect(found).toEqual({
      reader: 1,
      ids: [1, 3, 4],
      feed: [
        '1 insert 1',
        '1 update_postimage 2',
        '1 update_preimage 1',
        '2 delete 1',
        '2 insert 1',
        '3 insert 1',
        '4 insert 2',
      ],
    });
  });
});
