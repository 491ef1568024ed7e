import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import {
  createTopic,
  describeWith,
  produce,
  readTable,
  runWeir,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

/** Makes a process say, as it exits, whether it loaded the Kafka client. */
const SPY = `process.on('exit', () => {
  const session = new (require('node:inspector').Session)();
  const files = [];
  session.connect();
  session.on('Debugger.scriptParsed', ({ params }) => files.push(params.url));
  session.post('Debugger.enable');
  session.disconnect();
  const isClient = (url) => /kafkajs[/]src[/]network/.test(url + require('node:fs').readFileSync(new URL(url)));
  console.error('kafkajs: ' + files.filter((url) => url.startsWith('file:')).some(isClient));
});`;

describeWith(['kafka', 'python'], 'weir compact and weir wait', () => {
  it('seal past an idle Kafka partition, compact, and name a corrupt file, all without Kafka', async () => {
    const folder = tempFolder();
    const location = join(folder, 'table');
    const topic = await createTopic({ partitions: 2 });
    const days = ['2024-05-01', '2024-05-02', '2999-01-01'];
    const pipeline = {
      name: uniqueName(),
      source: { topic: topic.name },
      table: { location, columns: { id: 'long', day: 'date' }, partitionBy: ['day'] },
      compaction: { idleFor: '0s' },
    };
    const withKafka = writeConfig({ pipelines: [pipeline] });
    writeFileSync(join(folder, 'weir.yaml'), JSON.stringify({ pipelines: [pipeline] }));
    writeFileSync(join(folder, 'spy.cjs'), SPY);
    const options = { cwd: folder, env: { NODE_OPTIONS: '--require ./spy.cjs' } };

    const waiting = startWeir(['wait', '--partition', 'day=2024-06-30', '--timeout', '3m'], options);
    for (const first of [0, 3]) {
      await produce(
        topic,
        days.map((day, index) => ({ partition: 0, value: { id: first + index, day } })),
      );
      const ingested = await runWeir(['ingest', '--until-caught-up', '-c', withKafka], options);
      expect(ingested).toMatchObject({ code: 0, stderr: expect.stringContaining('kafkajs: true') });
    }
    expect(await waiting.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('is sealed') });
    const early = await runWeir(['wait', '--through', '2999-01-01', '--timeout', '0'], options);
    expect(early).toMatchObject({ code: 1, stderr: expect.stringContaining('in the future') });

    const filesOf = (day: string) => readdirSync(join(location, `day=${day}`)).sort();
    const damaged = join(location, `day=${days[0]}`, filesOf(days[0]!)[0]!);
    const original = readFileSync(damaged);
    writeFileSync(damaged, Buffer.alloc(original.length));
    const once = await runWeir(['compact', '--once', '--json'], options);
    expect(once).toMatchObject({ code: 1, stderr: expect.stringContaining(damaged.slice(-40)) });
    expect(JSON.parse(once.stdout).tables).toMatchObject([
      { before: { files: 6 }, after: { files: 5, partitions: { open: 1, sealed: 1, compacted: 1 } } },
    ]);
    expect(days.map((day) => filesOf(day).includes('_SUCCESS'))).toEqual([true, true, false]);

    writeFileSync(damaged, original);
    const service = startWeir(['compact'], options);
    await service.waitForLine('Compacted files');
    expect(await service.stop()).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('kafkajs: false'),
    });
    expect(await readTable(location, 'delta-rs', 'select id from t order by id')).toEqual(
      [0, 1, 2, 3, 4, 5].map((id) => ({ id })),
    );
  });
});
