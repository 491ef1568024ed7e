/** What every KafkaCluster must do. The in-memory one and the real client both run this. */
import { systemClock } from '@weir/runtime';
import { expect, it, onTestFinished, vi } from 'vitest';
import { partitionsOf } from '../src/cluster.ts';
import { readSpan } from '../src/read-span.ts';
import { readHeaders, readRecords } from '../src/records/read-records.ts';
import { recordsIn } from './batches.ts';

const LIMITS = { minBytes: 1, maxWaitMs: 50 };
const soon = (check) => vi.waitFor(check, { timeout: 45_000, interval: 20 });

/**
 * `open()` gives `cluster`, `hasTopicIds` and `createTopic(partitions)`. A topic has `name`, `append`,
 * `transactor`, `deleteBefore`, `grow`, `replace` and `groupOffsets`.
 */
export function clusterContract(open) {
  async function setUp(partitions = 1) {
    const { cluster, createTopic, hasTopicIds } = await open();
    onTestFinished(() => cluster.close());
    const topic = await createTopic(partitions);
    const describe = async () => (await cluster.describeTopics([topic.name]))[0];
    const { id } = await describe();
    const at = (offset, partition = 0) => ({ topic: topic.name, partition, topicId: id, offset });
    const offset = async (query) => (await cluster.listOffsets([at(0n)], query))[0];
    const read = async (from, end) => {
      const records = [];
      for await (const slice of readSpan(cluster, from, end, soon)) records.push(...recordsIn(slice));
      return records;
    };
    const join = async (table = 'one') => {
      const seen = { partitions: undefined };
      const member = cluster.joinGroup({
        groupId: topic.name,
        sessionTimeoutMs: 6000,
        onAssignment: (assigned) => {
          seen.partitions = assigned.map(({ partition }) => partition);
        },
        onHealthy: () => {},
        onError: (error) => expect.soft(error).toMatchObject({ kind: 'transient' }),
      });
      onTestFinished(() => member.leave());
      member.subscribe([{ ...(await describe()), table }]);
      return { member, seen };
    };
    return { cluster, topic, hasTopicIds, describe, at, offset, read, join };
  }
  const values = (...texts) => texts.map((value) => ({ value }));

  it('leaves out a topic that does not exist, and does not create it', async () => {
    const { cluster, topic, hasTopicIds } = await setUp(3);
    const absent = `${topic.name}-absent`;
    const id = hasTopicIds ? expect.any(String) : undefined;
    expect(await cluster.describeTopics([absent, topic.name])).toEqual([
      { name: topic.name, id, partitionCount: 3 },
    ]);
    const position = { topic: absent, partition: 0, topicId: undefined, offset: 0n };
    await expect(cluster.listOffsets([position], 'earliest')).rejects.toMatchObject({ kind: 'transient' });
    expect(await cluster.fetch([position], LIMITS)).toMatchObject([{ error: { kind: 'transient' } }]);
    await topic.append(0, values('a round trip later'));
    expect(await cluster.describeTopics([absent])).toEqual([]);
  });

  it('reads keys, headers, tombstones and empty values, from the middle of a batch', async () => {
    const { cluster, topic, at, read } = await setUp();
    const marked = { key: 'k', value: 'b', headers: { trace: 't1' } };
    await topic.append(0, [{ value: 'a' }, marked, { key: 'k', value: null }, { value: '' }]);
    expect(await read(at(1n), 4n)).toEqual([
      { offset: 1, key: 'k', value: 'b' },
      { offset: 2, key: 'k', value: null },
      { offset: 3, key: null, value: '' },
    ]);
    const headers = [];
    for await (const slice of readSpan(cluster, at(1n), 2n, soon))
      readRecords(slice, (record) => headers.push(...readHeaders(record)));
    expect(headers.map(({ key, value }) => [key, Buffer.from(value).toString()])).toEqual([['trace', 't1']]);
  });

  it('hides aborted and open transactions, wherever the read starts', async () => {
    const { topic, at, offset, read } = await setUp();
    const [a, b] = await Promise.all([topic.transactor(), topic.transactor()]);
    const end = async (producer, outcome) => {
      const before = await offset('high-watermark');
      await producer.end(outcome);
      await soon(async () => expect(await offset('high-watermark')).toBe(before + 1n));
    };
    const likeAnAbortMarker = new Uint8Array(4);
    await a.send([{ key: likeAnAbortMarker, value: 'x' }]); // 0
    await b.send(values('x')); // 1
    await topic.append(0, values('plain')); // 2
    await a.send(values('x')); // 3
    await end(a, 'abort'); // 4
    await a.send(values('kept')); // 5
    await b.send(values('x')); // 6
    await end(b, 'abort'); // 7
    await end(a, 'commit'); // 8
    await a.send(values('x')); // 9
    await end(a, 'abort'); // 10
    await b.send(values('open')); // 11

    await soon(async () => expect(await offset('last-stable')).toBe(11n));
    expect(await offset('high-watermark')).toBe(12n);
    const committed = [
      { offset: 2, key: null, value: 'plain' },
      { offset: 5, key: null, value: 'kept' },
    ];
    for (let start = 0; start < 11; start++)
      expect(await read(at(BigInt(start)), 11n)).toEqual(committed.filter((each) => each.offset >= start));
    await end(b, 'commit');
    expect(await read(at(11n), 13n)).toMatchObject([{ value: 'open' }]);
  });

  it('finds offsets by time, and the end for a time after the last record', async () => {
    const { topic, offset } = await setUp();
    await topic.append(0, values('a', 'b'));
    const timeMs = Date.now() + 1;
    await systemClock.sleep(5);
    await topic.append(0, values('c'));
    expect(await offset({ timeMs: -5 })).toBe(0n);
    expect(await offset({ timeMs })).toBe(2n);
    expect(await offset({ timeMs: timeMs + 3_600_000 })).toBe(3n);
  });

  it('says when an offset is out of range, and never moves it', async () => {
    const { cluster, topic, at, offset, read } = await setUp();
    await topic.append(0, values('a', 'b', 'c', 'd'));
    await topic.deleteBefore(0, 2);
    expect(await offset('earliest')).toBe(2n);
    const kindAt = async (position) => (await cluster.fetch([at(position)], LIMITS))[0].kind;
    expect([await kindAt(1n), await kindAt(2n), await kindAt(4n), await kindAt(5n)]).toEqual([
      'out-of-range',
      'records',
      'records',
      'out-of-range',
    ]);
    expect(await read(at(0n), 4n)).toMatchObject([{ offset: 2 }, { offset: 3 }]);
  });

  it('tells a topic from one that took its name, where it has topic ids', async () => {
    const { cluster, topic, hasTopicIds, describe, at } = await setUp();
    await topic.replace();
    await topic.append(0, values('new'));
    const [fetched] = await cluster.fetch([at(0n)], LIMITS);
    expect(fetched.kind).toBe(hasTopicIds ? 'error' : 'records');
    expect((await describe()).id !== at(0n).topicId).toBe(hasTopicIds);
  });

  it('shares partitions, new ones too, and serves raw batches across each rebalance', async () => {
    const { topic, describe, at, read, join } = await setUp(2);
    await topic.append(1, values('before'));
    const first = await join();
    await soon(() => expect(first.seen.partitions).toEqual([0, 1]));
    expect(await read(at(0n, 1), 1n)).toMatchObject([{ value: 'before' }]);

    const second = await join();
    const shares = () => [first.seen.partitions, second.seen.partitions].sort();
    await soon(() => expect(shares()).toEqual([[0], [1]]));
    await topic.append(1, values('after'));
    expect(await read(at(1n, 1), 2n)).toMatchObject([{ value: 'after' }]);

    await topic.grow(3);
    second.member.subscribe([{ ...(await describe()), table: 'one' }]);
    await soon(() => expect(shares()).toEqual([[0, 2], [1]]));

    await first.member.leave();
    await soon(() => expect(second.seen.partitions).toEqual([0, 1, 2]));
  });

  it('gives each table all partitions, shared among its own members', async () => {
    const { join } = await setUp(2);
    const [a, b, other] = await Promise.all([join('one'), join('one'), join('other')]);
    await soon(() => {
      expect([a.seen.partitions, b.seen.partitions].sort()).toEqual([[0], [1]]);
      expect(other.seen.partitions).toEqual([0, 1]);
    });
  });

  it("lists topics, and not Kafka's own", async () => {
    const { cluster, topic, join } = await setUp();
    const { seen } = await join();
    await soon(() => expect(seen.partitions).toEqual([0]));
    const names = await cluster.listTopicNames();
    expect(names).toContain(topic.name);
    expect(names).not.toContain('__consumer_offsets');
  });

  it('mirrors offsets to the group, the last of them as it leaves', async () => {
    const { topic, describe, join } = await setUp(2);
    const { member, seen } = await join();
    await soon(() => expect(seen.partitions).toHaveLength(2));
    const partitions = partitionsOf(await describe());
    member.mirror(partitions.map((at) => ({ ...at, nextOffset: BigInt(at.partition) })));
    await soon(async () => expect(await topic.groupOffsets(topic.name)).toEqual([0, 1]));
    member.mirror([{ ...partitions[0], nextOffset: 9n }]);
    await member.leave();
    await soon(async () => expect(await topic.groupOffsets(topic.name)).toEqual([9, 1]));
  });
}
