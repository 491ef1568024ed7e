import { setImmediate as settle } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { decodeAssignment, encodeAssignments, protocolsFor } from '../src/client/group-protocol.ts';
import { Fetcher } from '../src/fetcher.ts';
import { batchAt } from './batches.ts';

const INSTANT_CLOCK = { nowMs: () => 0, sleep: async () => {} };
const positionOf = (partition) => ({ topic: 't', partition, topicId: undefined, offset: 0n });

function fetcherOver(answer) {
  const fronts = [];
  const cluster = {
    leaderOf: ({ partition }) => partition % 2,
    fetch: async (positions) => {
      fronts.push(positions[0].partition);
      const ends = { highWatermark: 1n, lastStableOffset: 1n };
      return positions.map((position) => ({
        kind: 'records',
        position,
        batches: answer(),
        aborted: [],
        ...ends,
      }));
    },
  };
  const fetcher = new Fetcher(cluster, INSTANT_CLOCK, () => {});
  const round = async (partitions) => {
    await settle();
    fetcher.request(partitions.map(positionOf), { minBytes: 1, maxWaitMs: 0 });
    await settle();
    return fetcher.take();
  };
  return { fronts, round };
}

describe('Fetcher', () => {
  it('gives every partition of every broker a turn at the front of a request', async () => {
    const { fronts, round } = fetcherOver(() => batchAt(0, 1));
    await round([0, 1, 2, 3]);
    await round([0, 1, 2, 3]);
    expect(fronts.sort()).toEqual([0, 1, 2, 3]);
  });

  it('fetches damaged data again, and stops only when it stays damaged', async () => {
    const isDamaged = [1, 1, 1, 1, 0, 1, 1, 1, 1, 1];
    const { round } = fetcherOver(() => (isDamaged.shift() ? batchAt(0, 1).fill(0, 17, 21) : batchAt(0, 1)));
    const outcomes = [];
    while (isDamaged.length > 0) outcomes.push(...(await round([0])).map((each) => each.error?.kind ?? 'ok'));
    const four = Array(4).fill('transient');
    expect(outcomes).toEqual([...four, 'ok', ...four, 'stop']);
  });
});

describe('the group protocol', () => {
  it('gives a topic only to members that read it, whatever its name', () => {
    const member = (memberId, ...names) => ({
      memberId,
      memberMetadata: protocolsFor(names.map((name) => ({ name, partitionCount: 2, table: 't' })))[0]
        .metadata,
    });
    const shares = encodeAssignments([member('a', '__proto__', 'x'), member('b', 'x')]).map(
      ({ memberAssignment }) =>
        decodeAssignment(memberAssignment).partitions.map((at) => `${at.topic}/${at.partition}`),
    );
    expect(shares).toEqual([
      ['__proto__/0', '__proto__/1'],
      ['x/0', 'x/1'],
    ]);
  });
});
