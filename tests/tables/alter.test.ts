import { countRescued, emptyLedgerChange, rescuedValues } from '@weir/ledger';
import { openStore } from '@weir/store';
import { expect, it } from 'vitest';
import { Lake } from '../../libs/maintenance/test/lake.ts';
import {
  COMMIT_PUT,
  createTopic,
  describeWith,
  eventually,
  produce,
  readTable,
  runWeir,
  s3Endpoint,
  s3Location,
  startS3Proxy,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const alter = (...args: string[]) => runWeir(['table', 'alter', ...args]);

async function report(...args: string[]) {
  const { code, stdout, stderr } = await alter(...args, '--json');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

describeWith(['kafka', 'minio', 'python'], 'weir table alter', () => {
  it('changes a table in one commit, and keeps the counts of rescued values', async () => {
    const location = tempFolder();
    const columns = { id: 'int', price: 'bigint', uid: 'int', junk: 'int', _rescued: 'string' };
    const lake = await Lake.create({ columns, store: openStore(location) });
    await lake.append(
      [1, 10n, 7, 0, null],
      [2, null, 7, null, '{"price":10.5}'],
      [3, null, null, null, '{"price":"n/a","uid":"x","junk":"y"}'],
    );
    const counts = emptyLedgerChange();
    const rescued = Object.entries({ price: 2, uid: 1, junk: 1 });
    countRescued(
      counts,
      new Map(),
      rescued.map(([column, count]) => ({ column, count, type: 'string' })),
    );
    await lake.commit({ operation: 'WRITE', ...counts });

    const flags = [
      '--type',
      'price=double',
      '--rename',
      'uid=user_id',
      '--drop',
      'junk',
      '--partition-by',
      'user_id',
    ];
    const expected = { altered: true, valuesMoved: 1, stillRescued: [{ column: 'price', count: 1 }] };
    expect(await report(location, ...flags, '--dry-run')).toMatchObject({ ...expected, version: 2 });
    expect(await lake.keys()).toHaveLength(1);
    expect(await report(location, ...flags)).toMatchObject({ ...expected, version: 3, filesAdded: 2 });
    expect(await report(location, ...flags)).toMatchObject({ altered: false, version: 3 });
    expect(await readTable(location, 'delta-rs', 'select * from t order by id')).toEqual([
      { id: 1, price: 10, user_id: 7, _rescued: null },
      { id: 2, price: 10.5, user_id: 7, _rescued: null },
      { id: 3, price: null, user_id: null, _rescued: '{"price":"n/a","uid":"x","junk":"y"}' },
    ]);
    expect(rescuedValues((await lake.snapshot()).txns)).toEqual([
      { column: 'price', count: 1, type: 'string' },
      { column: 'user_id', count: 1, type: 'string' },
    ]);
    const refused = await alter(location, '--type', 'price=int');
    expect([refused.code, refused.stderr]).toEqual([
      1,
      expect.stringMatching(/price in row \d of user_id=7/),
    ]);

    expect(await runWeir(['table', 'restore', location, '--version', '2'])).toMatchObject({ code: 0 });
    expect(await readTable(location, 'delta-rs', 'select price, uid, junk from t where id = 1')).toEqual([
      { price: 10, uid: 7, junk: 0 },
    ]);
  });

  it('says what to change in the config, and refuses what the config would undo', async () => {
    const location = tempFolder();
    const table = { location, columns: { id: 'int', day: 'date', note: 'string' }, partitionBy: ['day'] };
    await Lake.create({ ...table, store: openStore(location) });
    const config = writeConfig({ pipelines: [{ name: 'p', source: { topic: 't' }, table }] });
    const refused = await alter('-c', config, '--drop', 'note');
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining('would add it again')]);
    expect((await report('-c', config, '--type', 'id=bigint', '--partition-by', '')).changeConfig).toEqual([
      expect.stringContaining('declare id as bigint'),
      expect.stringContaining('table.partitionBy to []'),
    ]);
  });

  it('is safe to kill, and finishes beside two busy ingesters', async () => {
    const topic = await createTopic({ partitions: 2 });
    const location = s3Location();
    const pipelines = [
      { name: uniqueName(), source: { topic: topic.name }, table: { location }, flush: { maxRecords: 2 } },
    ];
    const config = writeConfig({ storage: { s3: { endpoint: s3Endpoint() } }, pipelines });
    const proxy = await startS3Proxy();
    const proxied = writeConfig({ storage: { s3: { endpoint: proxy.endpoint } }, pipelines });
    const lake = new Lake(openStore(location, { s3: { endpoint: s3Endpoint() } }));
    const ingesters = [0, 1].map(() => startWeir(['ingest', '-c', config]));
    let sent = 0;
    let isProducing = true;
    const producing = (async () => {
      while (isProducing) {
        const ids = [sent++, sent++];
        await produce(
          topic,
          ids.map((id) => ({ value: { id, code: id, shard: id % 2 } })),
        );
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    })();
    try {
      await eventually(async () => ((await lake.table.load())?.version ?? 0) > 5);
      const flags = ['--type', 'code=string', '--rename', 'code=label', '--partition-by', 'shard'];
      const held = proxy.hold(COMMIT_PUT);
      const killed = startWeir(['table', 'alter', '-c', proxied, ...flags]);
      await held.reached;
      await killed.stop('SIGKILL');
      expect((await lake.snapshot()).metadata.partitionColumns).toEqual([]);

      const { version } = await report('-c', config, ...flags);
      await eventually(async () => (await lake.snapshot()).version > version + 3);
    } finally {
      isProducing = false;
      await producing;
    }
    for (const ingester of ingesters) expect(await ingester.stop()).toMatchObject({ code: 0 });
    expect(await runWeir(['ingest', '--until-caught-up', '-c', config])).toMatchObject({ code: 0 });
    expect(
      await readTable(location, 'delta-rs', 'select id, label, shard, _rescued from t order by id'),
    ).toEqual(
      Array.from({ length: sent }, (_, id) => ({ id, label: String(id), shard: id % 2, _rescued: null })),
    );
    expect(await runWeir(['verify', '-c', config])).toMatchObject({ code: 0 });
  });
});
