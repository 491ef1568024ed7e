import { systemClock } from '@weir/runtime';
import { openStore } from '@weir/store';
import { expect, it } from 'vitest';
import { commitNow, define, openTable } from '../../libs/delta/test/tables.ts';
import { startValkey } from '../../tools/stack/index.ts';
import { configOf, pipelineOf, weir } from '../ingest/pipelines.ts';
import { describeWith, startWeir, tempFolder, writeConfig } from '../support/index.ts';
import { describeWithWeakStores, urlOf } from './servers.ts';

const open = (location) => openTable(openStore(location), { clock: systemClock });
const propertiesOf = async (location) => (await open(location).load()).metadata.configuration;

async function tableWith(properties, location = tempFolder()) {
  await commitNow(open(location), { operation: 'CREATE TABLE', ...define(properties) });
  return location;
}

it('weir table set commits valid changes together, and nothing of a bad one', async () => {
  const retention = 'delta.setTransactionRetentionDuration';
  const location = await tableWith({ [retention]: 'interval 1 day' });
  await weir(['table', 'set', location, 'team=a=b', '__proto__=x', '--unset', retention]);
  const { stderr } = await weir(['table', 'set', location, 'team=c', 'delta.isolationLevel=Loose'], 2);
  expect(stderr).toContain('WriteSerializable');
  expect(Object.entries(await propertiesOf(location))).toEqual([
    ['team', 'a=b'],
    ['__proto__', 'x'],
  ]);
});

describeWith(['kafka'], 'a running ingester', () => {
  it('pauses under a lock, says why, and resumes', async () => {
    const pipeline = await pipelineOf([{ id: 1 }], { flush: { interval: '100ms' } });
    const { topic, send, config, location } = pipeline;
    const ingester = startWeir(['ingest', '-c', configOf(pipeline)]);
    const reached = (offset) =>
      ingester.waitUntil(
        'its commit',
        async () => (await topic.groupOffsets(`weir-${config.name}`))[0] === offset,
      );
    await reached(1);

    const lock = [
      'table',
      'lock',
      location,
      '--owner',
      'ana',
      '--reason',
      'backfill',
      '--for',
      '1h',
      '--json',
    ];
    const { version } = JSON.parse((await weir(lock)).stdout);
    await send([{ id: 2 }]);
    await ingester.waitForLine(/locked by ana until .*: backfill/);
    await weir(['table', 'unlock', location, '--owner', 'bo'], 3);
    await weir(['table', 'set', location, 'team=a'], 0, { env: { WEIR_LOCK_OWNER: 'ana' } });
    expect((await open(location).load()).version).toBe(version + 1);

    await weir(['table', 'unlock', location]);
    await reached(2);
    expect(await ingester.stop()).toMatchObject({ code: 0 });
  });
});

await describeWithWeakStores('weir.logStore', () => {
  it('is switched for a table and its dead letters, and then keeps the old writers out', async () => {
    const location = await tableWith({});
    const deadLetters = await tableWith({}, `${location}/_dead_letters`);
    const logStore = { type: 'redis', url: await urlOf(startValkey(tempFolder())) };
    const pipelines = [{ name: 'a', source: { topic: 'a' }, table: { location } }];
    const config = writeConfig({ kafka: { brokers: '127.0.0.1:9092' }, storage: { logStore }, pipelines });
    await weir(['table', 'set', 'weir.logStore=redis', '-c', config]);
    for (const each of [location, deadLetters])
      expect(await propertiesOf(each)).toEqual({ 'weir.logStore': 'redis' });
    expect((await weir(['table', 'set', location, 'team=a'], 3)).stderr).toContain('log store redis');
  });
});
