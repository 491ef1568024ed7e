import { describe, expect, it } from 'vitest';
import { LOCATION, soon, span, World } from './world.ts';

const SOURCE = { topic: undefined, pattern: 'app\\..*', exclude: 'app\\.debug' };
const ONE_TABLE = { source: SOURCE };
const TABLE_EACH = { source: SOURCE, table: { location: `${LOCATION}/{topic}` } };

/** A topic of one partition for each entry, holding records with those ids. */
function worldOf(topics) {
  const world = new World();
  const send = (topic, ids) =>
    world.kafka
      .partition({ topic, partition: 0 })
      .append(ids.map((id) => ({ value: JSON.stringify({ id }) })));
  const create = (topic, ids) => {
    world.kafka.createTopic(topic, 1);
    send(topic, ids);
  };
  const holds = (topic, ids) =>
    soon(async () => expect(await world.ids(`${LOCATION}/${topic}`)).toEqual(ids));
  for (const [topic, ids] of Object.entries(topics)) create(topic, ids);
  return { world, send, create, holds };
}

const MIXED = { 'app.a': [1], 'app.b': [2], 'app.debug': [-1], 'my-app.c': [-2] };
const fromLatest = (settings) => ({ ...settings, source: { ...SOURCE, startFrom: 'latest' } });

describe('a pattern into one table', () => {
  it('matches whole names, less those excluded', async () => {
    const { world } = worldOf(MIXED);
    await world.catchUp(ONE_TABLE);
    expect(await world.ids()).toEqual([1, 2]);
  });

  it('reads a new topic whole, even from `latest`, and goes on when another is deleted', async () => {
    const { world, create, send } = worldOf({ 'app.a': [-1] });
    const run = world.start(fromLatest(ONE_TABLE));
    await soon(() => expect(run.progress().state).toBe('running'));
    create('app.b', [1]);
    await soon(async () => expect(await world.ids()).toEqual([1]));
    world.kafka.deleteTopic('app.a');
    send('app.b', [2]);
    await soon(async () => expect([await world.ids(), run.progress().state]).toEqual([[1, 2], 'running']));
  });
});

describe('a table for each topic', () => {
  it('catches up with those that match, over one connection', async () => {
    const { world, holds } = worldOf(MIXED);
    let connections = 0;
    const connectKafka = () => {
      connections++;
      return world.kafka;
    };
    await world.catchUp(TABLE_EACH, { env: { connectKafka } });
    await Promise.all([
      holds('app.a', [1]),
      holds('app.b', [2]),
      holds('app.debug', []),
      holds('my-app.c', []),
    ]);
    expect(connections).toBe(1);
  });

  it('starts one for a new topic, from its first record', async () => {
    const { world, create, holds } = worldOf({ 'app.a': [-1] });
    const run = world.start(fromLatest(TABLE_EACH));
    await soon(() => expect(run.progress().state).toBe('running'));
    create('app.b', [1]);
    await holds('app.b', [1]);
    await holds('app.a', []);
  });

  it('reads a topic whole that was made while no ingester ran', async () => {
    const { world, create, holds } = worldOf({ 'app.a': [-1] });
    await world.catchUp(fromLatest(TABLE_EACH));
    create('app.b', [1]);
    await world.catchUp(fromLatest(TABLE_EACH));
    expect(await world.ids(`${LOCATION}/app.b`)).toEqual([1]);
    await holds('app.a', []);
  });

  it('reads whole a topic that appeared while no instance ran, even from `latest`', async () => {
    const { world, create, holds } = worldOf({ 'app.a': [-1] });
    await world.catchUp(fromLatest(TABLE_EACH));
    create('app.b', [1]);
    await world.catchUp(fromLatest(TABLE_EACH));
    await Promise.all([holds('app.a', []), holds('app.b', [1])]);
  });

  it('feeds the others while one has stopped and another is stuck', async () => {
    const { world, send, holds } = worldOf({ 'app.bad': ['x'], 'app.stuck': [1], 'app.good': [1] });
    const put = (real, key, bytes) =>
      Buffer.from(bytes).includes('app.stuck') ? new Promise(() => {}) : real(key, bytes);
    const run = world.start({ ...TABLE_EACH, onBadRecord: 'stop' }, { store: { put } });
    await soon(() => expect(run.logs.join()).toContain('Bad record at app.bad-0'));
    send('app.good', [2]);
    await holds('app.good', [1, 2]);
    await holds('app.stuck', []);
  });

  it('shares topics between two instances, and hands them back', async () => {
    const topics = span(0, 5).map((index) => `app.${index}`);
    const { world, send, holds } = worldOf(Object.fromEntries(topics.map((topic) => [topic, [0]])));
    const runs = [world.start(TABLE_EACH), world.start(TABLE_EACH)];
    const rowsBy = () =>
      runs.map(({ ingester }) => ingester.progress.reduce((sum, { rows }) => sum + rows, 0));
    let last = 0;
    const feedAll = () => {
      last++;
      for (const topic of topics) send(topic, [last]);
      return Promise.all(topics.map((topic) => holds(topic, span(0, last))));
    };
    do await feedAll();
    while (rowsBy().includes(0) && last < 50);
    expect(rowsBy()).not.toContain(0);
    await runs[0].stop();
    await feedAll();
  });

  it('lets a deleted topic go, and stops its table if the name comes back', async () => {
    const { world, send, create, holds } = worldOf({ 'app.a': [1], 'app.b': [1] });
    const run = world.start(TABLE_EACH);
    await holds('app.a', [1]);
    world.kafka.deleteTopic('app.a');
    await soon(() => expect(run.ingester.progress).toHaveLength(1));
    create('app.a', [8, 9]);
    await soon(() => expect(run.logs.join()).toContain('created again'));
    send('app.b', [2]);
    await holds('app.b', [1, 2]);
    await holds('app.a', [1]);
    await run.stop();
  });
});
