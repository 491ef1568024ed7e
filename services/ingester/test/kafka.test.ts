import { completeThroughMs } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { memoryWorld, soon, span, World } from './world.ts';

const stop = (code, message = '') => ({ kind: 'stop', code, message: expect.stringContaining(message) });

describe('reading', () => {
  it('takes only committed transactions, and its lag reaches zero in the silence after an abort', async () => {
    const world = memoryWorld();
    world.kafka.maxBatchesPerFetch = 1;
    const run = world.start();
    for (const [ids, outcome] of [
      [[-1, -2, -3], 'abort'],
      [[1, 2], 'commit'],
      [[-4, -5, -6], 'abort'],
    ]) {
      world.append(ids, 0, 7n);
      world.log().endTransaction(7n, outcome);
    }
    await world.reaches(11);
    await soon(() => expect(run.progress().lag).toBe(0n));
    expect(await world.ids()).toEqual([1, 2]);
  });

  it('waits for an open transaction, which `latest` does not pass over', async () => {
    const world = memoryWorld();
    world.append([-1]);
    world.append([1], 0, 7n);
    const run = world.start({ source: { startFrom: 'latest' } }, { untilCaughtUp: true });
    await soon(() => expect(run.progress().waitingOn).toContain('transaction open since offset 1'));
    world.log().endTransaction(7n, 'commit');
    await run.ended;
    expect(await world.ids()).toEqual([1]);
  });

  it('steps over batches that compaction has emptied, not to the high watermark', async () => {
    const world = memoryWorld();
    world.kafka.maxBatchesPerFetch = 1;
    for (const first of [0, 10, 20, 30, 40]) world.append(span(first, first + 9));
    world.log().compact((offset) => offset === 3n || offset === 35n);
    await world.catchUp();
    expect([await world.ids(), await world.nextOffset()]).toEqual([[3, 35], 50]);
  });

  it('commits three records by the timer, and mirrors their offset', async () => {
    const world = memoryWorld();
    world.start({ flush: { interval: '300ms' } });
    world.append([0, 1, 2]);
    await world.reaches(3);
    await soon(() => expect(world.kafka.group('events').offsets.get('events-0')).toBe(3n));
  });

  it('waits for a topic that does not exist, and says so', async () => {
    const world = new World();
    const run = world.start();
    await soon(() => expect(run.logs.join()).toContain('Topic events does not exist yet'));
    world.kafka.createTopic('events', 1);
    world.append([0]);
    await world.reaches(1);
  });

  it('fails a one-shot run whose pattern for a table per topic matches nothing', async () => {
    const settings = {
      source: { topic: undefined, pattern: 'none.*' },
      table: { location: 's3://memory/table/{topic}' },
    };
    await expect(new World().catchUp(settings)).rejects.toMatchObject({ code: 'kafka_topic_missing' });
  });

  it('warns once of each column with rescued values', async () => {
    const world = memoryWorld();
    const run = world.start();
    await world.reaches(0);
    const warnings = () => run.logs.filter((line) => line.includes('_rescued'));
    await world.rescue([{ column: 'id', type: 'string', count: 3 }]);
    await soon(() => expect(warnings()).toHaveLength(1));
    await world.rescue(['id', ''].map((column) => ({ column, type: 'string', count: 1 })));
    await soon(() =>
      expect(warnings()).toEqual([
        '3 values of id are in _rescued: the column is bigint',
        '1 value of further columns is in _rescued: there are too many columns to count each',
      ]),
    );
  });

  it('reports an outage while it lasts, makes no dead letter of it, and resumes', async () => {
    const world = memoryWorld();
    const run = world.start();
    await world.reaches(0);
    run.cluster.fetch = async () => {
      throw new WeirError('transient', 'kafka_unreachable', 'no answer');
    };
    await soon(() => expect(run.progress().waitingOn).toBe('no answer'));
    world.append([0, 1]);
    delete run.cluster.fetch;
    await world.reaches(2);
    expect([run.progress().waitingOn, await world.deadOffsets()]).toEqual([undefined, []]);
  });

  it('keeps to flush.maxRecords, also within one batch', async () => {
    const world = memoryWorld(2);
    world.append(span(0, 24));
    world.append(span(25, 29), 1);
    await world.catchUp({ flush: { maxRecords: 10 } });
    const sizes = [];
    for await (const add of (await world.open().load()).liveFiles())
      sizes.push(JSON.parse(add.stats).numRecords);
    expect([Math.max(...sizes), await world.ids()]).toEqual([10, span(0, 29)]);
  });

  it('claims no complete-through time while a partition is behind', async () => {
    const world = memoryWorld(2);
    world.append([0]);
    world.append([1], 1, 7n);
    world.start();
    await world.reaches(1);
    const completeThrough = async () => completeThroughMs((await world.open().load()).txns);
    expect(await completeThrough()).toBeUndefined();
    world.log(1).endTransaction(7n, 'commit');
    await soon(async () => expect(await completeThrough()).toBeLessThanOrEqual(Date.now()));
    expect(await world.ids()).toEqual([0, 1]);
  });
});

describe('startFrom', () => {
  it('latest is decided once, and a later partition starts at its beginning', async () => {
    const world = memoryWorld();
    const latest = { source: { startFrom: 'latest' } };
    world.append([-1, -2]);
    await world.catchUp(latest);
    world.append([1]);
    world.kafka.growTopic('events', 2);
    world.append([2], 1);
    await world.catchUp(latest);
    expect(await world.ids()).toEqual([1, 2]);
  });

  it('a time starts at the first record at or after it', async () => {
    const world = memoryWorld();
    world.append([-1]);
    const timeMs = Date.now() + 1;
    await soon(() => expect(Date.now()).toBeGreaterThan(timeMs));
    world.append([1]);
    await world.catchUp({ source: { startFrom: new Date(timeMs).toISOString() } });
    expect(await world.ids()).toEqual([1]);
  });
});

describe('the pipeline stops', () => {
  async function worldAt(nextOffset) {
    const world = memoryWorld();
    world.append(span(0, nextOffset - 1));
    await world.catchUp();
    return world;
  }

  it.each([20, 8000])('at 7,000 when the topic is created again with %i records', async (count) => {
    const world = await worldAt(7000);
    const running = world.start();
    await soon(() => expect(running.progress().lag).toBe(0n));
    world.kafka.createTopic('events', 1);
    world.append(span(1, count));
    await expect(running.ended).rejects.toMatchObject({ kind: 'stop' });
    await expect(world.catchUp()).rejects.toMatchObject(stop('topic_replaced'));
    expect(await world.nextOffset()).toBe(7000);
  });

  it('when a broker without topic ids has less than the table', async () => {
    const world = await worldAt(70);
    world.kafka.createTopic('events', 1);
    const describeTopics = async (real, names) =>
      (await real(names)).map((topic) => ({ ...topic, id: undefined }));
    await expect(world.catchUp({}, { cluster: { describeTopics } })).rejects.toMatchObject(
      stop('kafka_log_truncated'),
    );
  });

  it('and names 300-449 when retention has moved the start to 450', async () => {
    const world = await worldAt(300);
    world.append(span(300, 499));
    world.log().deleteBefore(450n);
    await expect(world.start().ended).rejects.toMatchObject(
      stop('kafka_data_lost', 'events-0 offsets 300-449'),
    );
    expect(await world.nextOffset()).toBe(300);
  });

  it('when the first records of a new partition expired unread', async () => {
    const world = await worldAt(1);
    world.kafka.growTopic('events', 2);
    world.append([1, 2, 3], 1);
    world.log(1).deleteBefore(2n);
    await expect(world.catchUp()).rejects.toMatchObject(stop('kafka_data_lost', 'events-1 offsets 0-1'));
  });

  it('at a bad record under onBadRecord: stop, with all before it committed and nothing after', async () => {
    const world = memoryWorld();
    world.log().append(['{"id":0}', '{"id":1}', '{"id":"x"}', '{"id":3}'].map((value) => ({ value })));
    for (const _run of [1, 2]) {
      await expect(world.catchUp({ onBadRecord: 'stop' })).rejects.toMatchObject(
        stop('bad_record', 'offset 2'),
      );
      expect([await world.ids(), await world.nextOffset()]).toEqual([[0, 1], 2]);
    }
    await world.catchUp();
    expect([await world.ids(), await world.deadOffsets()]).toEqual([[0, 1, 3], [2]]);
  });

  it('when its table is deleted as it runs', async () => {
    const world = await worldAt(3);
    const run = world.start();
    await soon(() => expect(run.progress().lag).toBe(0n));
    const keys = [];
    for await (const { key } of world.store.list('')) keys.push(key);
    await world.store.delete(keys);
    await expect(run.ended).rejects.toMatchObject(stop('table_replaced'));
  });
});
