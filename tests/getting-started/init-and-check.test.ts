import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { catchUp, configOf, pipelineOf, weir } from '../ingest/pipelines.ts';
import { describeWith, kafkaBrokers, readTable, tempFolder, writeConfig } from '../support/index.ts';

const checksOf = ({ stdout }) =>
  Object.fromEntries(JSON.parse(stdout).pipelines[0].checks.map((each) => [each.subject, each]));

describeWith(['kafka', 'python'], 'a new user', () => {
  it('goes from weir init through weir check to a partitioned table', async () => {
    const { topic } = await pipelineOf([
      { id: 1, 'seen-at': '2026-03-01T10:00:00Z', day: 'Sunday', price: 2, device: { os: 'ios' } },
      { id: 2, 'seen-at': '2026-03-02T10:00:00Z', price: 2.5, tags: ['a'] },
    ]);
    const cwd = tempFolder();
    const { stdout } = await weir(
      ['init', '--brokers', kafkaBrokers(), '--topic', topic.name, '--table', './lake/${t}'],
      0,
      { cwd },
    );
    expect(parse(stdout).pipelines[0].table).toMatchObject({
      columns: { id: 'bigint', price: 'double', event_day: { type: 'date', from: '`seen-at`' } },
      partitionBy: ['event_day'],
    });
    writeFileSync(join(cwd, 'weir.yaml'), stdout);

    expect((await weir(['check'], 0, { cwd })).stdout).toMatch(/2 row\(s\), 0 bad.*Sunday/s);
    const location = join(cwd, 'lake/${t}');
    expect(
      existsSync(location)
        ? readdirSync(location, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
        : [],
    ).toEqual([]);

    await weir(['ingest', '--until-caught-up'], 0, { cwd });
    expect(
      await readTable(
        location,
        'delta-rs',
        'select id, price, cast(event_day as varchar) d from t order by id',
      ),
    ).toEqual([
      { id: 1, price: 2, d: '2026-03-01' },
      { id: 2, price: 2.5, d: '2026-03-02' },
    ]);
  });

  it('hears from weir check what would stop the pipeline', async () => {
    const pipeline = await pipelineOf([{ id: 1 }], { table: { columns: { id: 'long' } } });
    await catchUp([pipeline]);
    await pipeline.send([{ id: 'x' }, { id: 'y' }]);
    await pipeline.topic.deleteRecords(0, 2);
    const checks = checksOf(await weir(['check', '--json', '-c', configOf(pipeline)], 3));
    expect(checks.table).toMatchObject({ ok: true });
    expect(checks.offsets).toMatchObject({ ok: false, message: expect.stringContaining('offset 1') });
    expect(checks.records).toMatchObject({ ok: false, message: expect.stringMatching(/offset 2: .*id/) });
  });

  it('hears of a missing topic, and still of the store', async () => {
    const config = writeConfig({
      pipelines: [{ name: 'a', source: { topic: 'no-such-topic' }, table: { location: './t' } }],
    });
    const checks = checksOf(await weir(['check', '--json', '-c', config], 1));
    expect([checks.store.ok, checks.kafka.message]).toEqual([true, 'Topic no-such-topic does not exist']);
  });
});
