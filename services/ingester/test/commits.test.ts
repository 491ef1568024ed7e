import { epochEntry, hashAsEntryValue, topicEntry } from '@weir/ledger';
import { commitKey } from '@weir/store';
import { describe, expect, it } from 'vitest';
import { COMMIT_KEY, gate, memoryWorld, soon, span, storeFault } from './world.ts';

const NEVER_BY_TIME = { flush: { interval: '1h' } };
const PARTITION = { topic: 'events', partition: 0 };

async function worldAt(nextOffset) {
  const world = memoryWorld();
  if (nextOffset > 0) world.append(span(0, nextOffset - 1));
  await world.catchUp();
  return world;
}

/** A group that the test steers, and a record of the offsets fetched from. */
function steered() {
  const steering = { assign: undefined, fetchedFrom: [], cluster: undefined };
  steering.cluster = {
    joinGroup: (_, options) => {
      steering.assign = options.onAssignment;
      let hasJoined = false;
      const subscribe = () => {
        if (!hasJoined) options.onAssignment([PARTITION]);
        hasJoined = true;
      };
      return { subscribe, mirror: () => {}, leave: async () => {} };
    },
    fetch: (real, positions, limits) => {
      steering.fetchedFrom.push(Number(positions[0].offset));
      return real(positions, limits);
    },
  };
  return steering;
}

/** Store methods that pause the first commit that adds a file. */
function pausingCommit(point) {
  return {
    create: async (real, key, bytes) => {
      if (COMMIT_KEY.test(key) && Buffer.from(bytes).includes('"add"')) await point.pass();
      return real(key, bytes);
    },
  };
}

describe('a commit', () => {
  it.each([
    ['is saved and its reply lost', true],
    ['is refused and its version stays absent', false],
  ])('that %s is sent again for the same version, and lands once', async (_, isSaved) => {
    const world = await worldAt(10);
    const { version } = await world.open().load();
    world.append(span(10, 19));
    const attempts = [];
    const create = async (real, key, bytes) => {
      if (attempts.push(key) > 1) return real(key, bytes);
      if (isSaved) await real(key, bytes);
      throw storeFault();
    };
    await world.catchUp({}, { store: { create, delete: () => expect.unreachable() } });
    expect(attempts.slice(0, 2)).toEqual([commitKey(version + 1), commitKey(version + 1)]);
    expect(await world.ids()).toEqual(span(0, 19));
  });

  it('from an instance that froze holding 100-149 is refused after another commits 100-179', async () => {
    const world = await worldAt(100);
    world.append(span(100, 149));
    const frozen = gate();
    const a = world.start({}, { cluster: steered().cluster, store: pausingCommit(frozen) });
    await frozen.reached;
    world.append(span(150, 179));
    await world.catchUp();
    frozen.open();
    world.append(span(180, 189));
    await world.reaches(190);
    await a.stop();
    expect(await world.ids()).toEqual(span(0, 189));
    expect(a.progress().rows).toBe(10);
  });

  it('40 versions behind goes straight to the newest', async () => {
    const world = await worldAt(1);
    world.append([1]);
    const behind = gate();
    const attempts = [];
    const create = async (real, key, bytes) => {
      attempts.push(key);
      await behind.pass();
      return real(key, bytes);
    };
    const ended = world.catchUp({}, { store: { create } });
    await behind.reached;
    const other = world.open();
    const { version } = await other.load();
    for (const count of span(1, 40))
      await other.commitActions(await other.load(), {
        operation: 'WRITE',
        txns: new Map([['other', BigInt(count)]]),
      });
    behind.open();
    await ended;
    expect(attempts.slice(0, 2)).toEqual([commitKey(version + 1), commitKey(version + 41)]);
    expect(await world.ids()).toEqual([0, 1]);
  });

  it('whose files were uploaded before a VACUUM began names new ones', async () => {
    const world = await worldAt(0);
    world.append(span(0, 4));
    const uploaded = gate();
    const ended = world.catchUp({}, { store: pausingCommit(uploaded) });
    await uploaded.reached;
    const vacuum = world.open();
    await vacuum.commitActions(await vacuum.load(), {
      operation: 'VACUUM START',
      txns: new Map([['weir:generation', 1n]]),
    });
    for await (const { key } of world.store.list('part-')) await world.store.delete([key]);
    uploaded.open();
    await ended;
    expect(await world.ids()).toEqual(span(0, 4));
  });

  it('of offset 0 alone is not mistaken for none', async () => {
    const world = await worldAt(1);
    world.append([1]);
    await world.catchUp();
    expect(await world.ids()).toEqual([0, 1]);
  });
});

describe('buffered records', () => {
  it('200-249 are placed once when a rejoin brings them again', async () => {
    const world = await worldAt(200);
    world.append(span(200, 229));
    world.append(span(230, 249));
    const group = steered();
    const a = world.start(NEVER_BY_TIME, { cluster: group.cluster });
    await soon(() => expect(group.fetchedFrom).toContain(250));
    group.assign([]);
    group.assign([PARTITION]);
    world.append(span(250, 259));
    await soon(() => expect(group.fetchedFrom).toContain(260));
    await a.stop();
    expect(await world.ids()).toEqual(span(0, 259));
  });

  it('are gated on the table when the broker answers from an earlier offset', async () => {
    const world = await worldAt(900);
    world.append(span(900, 909));
    const fetch = async (real, [position], limits) => {
      const [fromZero] = await real([{ ...position, offset: 0n }], limits);
      return [{ ...fromZero, position }];
    };
    await world.catchUp({}, { cluster: { fetch } });
    expect(await world.ids()).toEqual(span(0, 909));
  });

  it('0-79 are read again when they were dropped while 80-99 were on their way', async () => {
    const world = await worldAt(0);
    world.append(span(0, 79));
    const group = steered();
    const late = gate();
    const a = world.start(NEVER_BY_TIME, { cluster: group.cluster });
    const recordedFetch = a.cluster.fetch;
    a.cluster.fetch = async (real, positions, limits) => {
      if (positions[0].offset === 80n) await late.pass();
      return recordedFetch(real, positions, limits);
    };
    await late.reached;
    group.assign([]);
    group.assign([PARTITION]);
    world.append(span(80, 99));
    late.open();
    await soon(() => expect(group.fetchedFrom).toContain(100));
    await a.stop();
    expect(group.fetchedFrom.slice(0, 4)).toEqual([0, 80, 0, 100]);
    expect(await world.ids()).toEqual(span(0, 99));
  });

  it('of a replaced topic are dropped by a reset, even one that leaves the offset as it was', async () => {
    const world = await worldAt(0);
    world.append(span(1000, 1049));
    const group = steered();
    const a = world.start(NEVER_BY_TIME, { cluster: group.cluster });
    await soon(() => expect(group.fetchedFrom).toContain(50));
    const asleep = gate();
    a.store.list = async function* (real, ...args) {
      await asleep.pass();
      yield* real(...args);
    };
    await asleep.reached;

    world.kafka.createTopic('events', 1);
    world.append(span(0, 59));
    const [{ id }] = await world.kafka.describeTopics(['events']);
    const txns = new Map([
      [epochEntry('main'), 1n],
      [topicEntry('main', 'events', 'id'), hashAsEntryValue(id)],
    ]);
    const operator = world.open();
    await operator.commitActions(await operator.load(), { operation: 'RESET OFFSETS', txns });
    asleep.open();
    await soon(() => expect(group.fetchedFrom).toContain(60));
    await a.stop();
    expect(await world.ids()).toEqual(span(0, 59));
  });
});

describe('dead letters', () => {
  const appendBad = (world) => world.log().append([{ value: '{' }]);

  it('that an instance committed and never published are published by the next, once', async () => {
    const world = await worldAt(2);
    appendBad(world);
    const frozen = gate();
    const a = world.start({}, { cluster: steered().cluster, deadLetterStore: pausingCommit(frozen) });
    await frozen.reached;
    expect([await world.nextOffset(), await world.deadOffsets()]).toEqual([3, []]);
    appendBad(world);
    await world.catchUp();
    frozen.open();
    await a.stop();
    expect([await world.ids(), await world.deadOffsets()]).toEqual([
      [0, 1],
      [2, 3],
    ]);
  });

  it('of a batch that is refused never appear', async () => {
    const world = await worldAt(0);
    world.append([0]);
    appendBad(world);
    const frozen = gate();
    const a = world.start({}, { cluster: steered().cluster, store: pausingCommit(frozen) });
    await frozen.reached;
    appendBad(world);
    await world.catchUp();
    frozen.open();
    await a.stop();
    expect(await world.deadOffsets()).toEqual([1, 2]);
  });
});

describe("the group's offsets", () => {
  it("end at the table's when a new owner knew only an older version", async () => {
    const world = await worldAt(5);
    const asleep = gate();
    const idle = { subscribe: () => {}, leave: async () => {} };
    let assign = (_partitions) => {};
    const joinGroup = (real, options) => {
      assign = options.onAssignment;
      return { ...real(options), ...idle };
    };
    const b = world.start({}, { cluster: { joinGroup } });
    await soon(() => expect(b.progress().lag).toBe(0n));
    b.store.list = async function* (real, ...args) {
      await asleep.pass();
      yield* real(...args);
    };
    await asleep.reached;
    world.append(span(5, 9));
    await world.catchUp();
    b.cluster.fetch = () => new Promise(() => {});
    assign([PARTITION]);
    asleep.open();
    await expect
      .poll(() => world.kafka.group('events').offsets.get('events-0'), { timeout: 10_000 })
      .toBe(10n);
  });
});
