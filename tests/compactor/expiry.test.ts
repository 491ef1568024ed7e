import { expect, it } from 'vitest';
import { weir } from '../ingest/pipelines.ts';
import {
  createTopic,
  describeWith,
  produce,
  readTable,
  runPython,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString();

describeWith(['kafka', 'python'], 'table.expire', () => {
  it.each([
    ['append', {}, [3, 4, 5]],
    ['upsert', { mode: 'upsert', key: ['id'] }, [4, 5]],
  ])(
    'under %s, verify knows expired rows from a lost one when nothing else remembers them',
    async (_, write, ids) => {
      const topic = await createTopic({ partitions: 1 });
      const ages = [
        [1, 40],
        [2, 31],
        [3, 1],
        [4, 29],
        [3, 50],
        [5, undefined],
      ];
      await produce(
        topic,
        ages.map(([id, days]) => ({ value: { id, meta: { at: days && daysAgo(days) } } })),
      );
      const location = tempFolder();
      const properties = { 'delta.enableDeletionVectors': 'false' };
      const table = { location, columns: { id: 'long', meta: 'struct<at: timestamp>' }, properties };
      const pipeline = { name: uniqueName(), source: { topic: topic.name }, table, write };
      const forgetful = ['-c', writeConfig({ pipelines: [pipeline] })];
      const expire = { after: '30d', by: 'meta.at' };
      const config = ['-c', writeConfig({ pipelines: [{ ...pipeline, table: { ...table, expire } }] })];

      await weir(['ingest', '--until-caught-up', ...config]);
      expect((await weir(['compact', '--once', ...config])).stdout).toContain(
        'Dropped 3 expired rows from 1 file',
      );
      expect(await readTable(location, 'delta-rs', 'select id from t order by id')).toEqual(
        ids.map((id) => ({ id })),
      );
      await weir(['table', 'vacuum', '--retain', '0s', '--force', ...config]);
      expect((await weir(['verify', ...forgetful])).stdout).toContain(
        `3 dropped by table.expire: ${topic.name}-0 offsets 0-1, 4`,
      );

      await runPython('import deltalake\ndeltalake.DeltaTable(input).delete("id = 4")', location);
      const [{ faults }] = JSON.parse((await weir(['verify', '--json', ...forgetful], 1)).stdout).pipelines;
      expect(faults).toMatchObject([{ kind: 'missing', count: expect.toBeOneOf([1, '1']) }]);
    },
  );
});
