import { setTimeout as delay } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { runJudge } from '../iceberg/judge.ts';
import {
  createTopic,
  describeWith,
  produce,
  runWeir,
  s3Location,
  startWeir,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const WRITERS = 10;
const KILLS = Number(process.env.SOAK_KILLS ?? 20);
const KEYS = 200;

describeWith(['kafka', 'minio', 'python'], 'ten upsert writers, each on a partition of its own', () => {
  it('leave the newest Iceberg snapshot equal to the Delta table, under kills', async () => {
    const location = s3Location();
    const table = { location, columns: { id: 'long', part: 'int', round: 'int' }, partitionBy: ['part'] };
    const writers = [];
    for (let part = 0; part < WRITERS; part++) {
      const topic = await createTopic();
      const pipeline = {
        name: uniqueName(),
        source: { topic: topic.name, startFrom: 'earliest' },
        table,
        write: { mode: 'upsert', key: ['part', 'id'] },
        flush: { interval: '300ms' },
        iceberg: true,
      };
      const config = writeConfig({ kafka: { sessionTimeout: '3s' }, pipelines: [pipeline] });
      writers.push({ part, topic, config, process: startWeir(['ingest', '-c', config]) });
    }
    // The first round writes every key. Later ones replace a few, so that files gain deletion vectors.
    const write = (round) =>
      Promise.all(
        writers.map(({ part, topic }) => {
          const ids = [...Array(KEYS).keys()].filter((id) => round === 0 || (id + round * 7) % 97 === 0);
          return produce(
            topic,
            ids.map((id) => ({ value: { id, part, round } })),
          );
        }),
      );
    await write(0);
    await Promise.all(writers.map(({ process }) => process.waitForLine('Assigned partitions', 180_000)));

    for (let round = 1; round <= KILLS; round++) {
      await write(round);
      await delay(1000 + ((round * 613) % 1500));
      const victim = writers[(round * 3) % WRITERS];
      expect(victim.process.running, victim.process.stderr).toBe(true);
      await victim.process.stop('SIGKILL');
      victim.process = startWeir(['ingest', '-c', victim.config]);
    }
    await Promise.all(writers.map(({ process }) => process.stop('SIGKILL')));
    await write(KILLS + 1);
    const exits = await Promise.all(
      writers.map(({ config }) => runWeir(['ingest', '--until-caught-up', '-c', config])),
    );
    for (const exit of exits) expect(exit, exit.stderr).toMatchObject({ code: 0 });

    const script = `
from deltalake import DeltaTable
result = {
    'newest': judge_snapshots(input['location'], input['filters'], newest_only=True)[0],
    'version': DeltaTable(input['location'], storage_options=storage_options(input['location'])).version(),
    'deleteFiles': int(open_iceberg(input['location']).current_snapshot().summary['total-delete-files']),
}`;
    const { newest, version, deleteFiles } = await runJudge(script, { location, filters: ['part = 3'] });
    expect(newest).toMatchObject({ version, rows: WRITERS * KEYS, filtered: [KEYS] });
    expect(deleteFiles).toBeGreaterThanOrEqual(WRITERS);
  });
});
