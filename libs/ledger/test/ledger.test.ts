import { describe, expect, it } from 'vitest';
import * as ledger from '../src/index.ts';

const at = (partition, topic = 'clicks') => ({ topic, partition });
const range = (partition, first, last) => ({
  ...at(partition),
  firstOffset: BigInt(first),
  lastOffset: BigInt(last),
});
const claimOf = (...ranges) => ({ pipeline: 'p', epoch: undefined, ranges });

/** Applies a change as a table would; false if an expectation fails. */
function apply(txns, change) {
  if (![...change.expects].every(([appId, value]) => txns.get(appId) === value)) return false;
  for (const [appId, value] of change.txns) txns.set(appId, value);
  return true;
}

function changeBy(write) {
  const change = ledger.emptyLedgerChange();
  write(change);
  return change;
}

function registration(txns, starts, name = 'clicks') {
  const topic = { name, id: 'id-1', partitionCount: starts.length };
  const partitions = starts.map((start, partition) => ({
    ...at(partition, name),
    nextOffset: BigInt(start),
  }));
  return ledger.register(txns, 'p', [topic], partitions);
}

function registered(...starts) {
  const txns = new Map();
  apply(txns, registration(txns, starts));
  return txns;
}

describe('registration', () => {
  it('stores the last offset covered, under the documented name', () => {
    const txns = registered(0, 1);
    expect([txns.get('weir:p:clicks:0'), txns.get('weir:p:clicks:1')]).toEqual([-1n, 0n]);
    expect([0, 1, 2].map((partition) => ledger.nextOffsetOf(txns, 'p', at(partition)))).toEqual([
      0n,
      1n,
      undefined,
    ]);
  });

  it('is decided once', () => {
    const txns = new Map();
    const [first, second] = [registration(txns, [5]), registration(txns, [9])];
    expect([apply(txns, first), apply(txns, second)]).toEqual([true, false]);
  });

  it('tells a replaced topic only where both ids are known', () => {
    const isReplaced = (id) => ledger.isTopicReplaced(registered(0), 'p', { name: 'clicks', id });
    expect(['id-1', 'id-2', undefined].map(isReplaced)).toEqual([false, true, false]);
  });

  it('takes no other entry for a partition, whatever the topic is called', () => {
    const txns = new Map();
    const topics = ['7', 'epoch', 'outbox'];
    for (const topic of topics) {
      apply(txns, registration(txns, [0], topic));
      const skipped = { ...range(0, 3, 4), topic };
      apply(
        txns,
        changeBy((change) => ledger.recordOperatorRange(change, txns, 'p', skipped, 'skip')),
      );
    }
    expect(ledger.registeredPartitions(txns).map(({ topic }) => topic)).toEqual(topics);
    expect(ledger.pendingOutbox(txns, undefined)).toEqual([]);
  });
});

describe('a claim', () => {
  it.each([
    ['continues the table', claimOf(range(0, 100, 149), range(1, 0, 0)), true],
    ['overlaps it', claimOf(range(0, 99, 149)), false],
    ['leaves a gap', claimOf(range(0, 101, 149)), false],
    ['is stale in one partition', claimOf(range(0, 100, 149), range(1, 1, 5)), false],
    ['has an unregistered partition', claimOf(range(2, 0, 5)), false],
    ['is of another epoch', { ...claimOf(range(0, 100, 149)), epoch: 1n }, false],
  ])('that %s is judged alike before and at the commit', (_, claim, holds) => {
    const txns = registered(100, 0);
    const change = changeBy((each) => ledger.claimOffsets(each, claim));
    expect([ledger.claimHolds(txns, claim), apply(txns, change)]).toEqual([holds, holds]);
    expect(apply(txns, change)).toBe(false);
  });

  it('has an id that follows its pipeline, epoch and exact offsets, in any order', () => {
    const [a, b] = [range(0, 0, 2n ** 53n), range(1, 0, 9)];
    const claim = claimOf(a, b);
    expect(ledger.batchIdOf(claimOf(b, a))).toBe(ledger.batchIdOf(claim));
    const others = [
      { ...claim, pipeline: 'q' },
      { ...claim, epoch: 1n },
      claimOf(range(0, 0, 2n ** 53n + 1n), b),
    ];
    expect(new Set([claim, ...others].map(ledger.batchIdOf)).size).toBe(4);
  });
});

describe('complete-through', () => {
  const advance = (txns, partition, timeMs) =>
    apply(
      txns,
      changeBy((change) => ledger.advanceTimes(change, txns, 'p', [{ ...partition, timeMs }])),
    );

  it('is the earliest time of all partitions, and never goes back', () => {
    const txns = registered(0, 0);
    advance(txns, at(0), 500);
    expect(ledger.completeThroughMs(txns)).toBeUndefined();
    advance(txns, at(1), 300);
    advance(txns, at(1), 200);
    expect(ledger.completeThroughMs(txns)).toBe(300);
  });

  it('passes over a retired topic until it is read again', () => {
    const txns = registered(0);
    apply(txns, registration(txns, [0], 'old'));
    advance(txns, at(0), 500);
    txns.set(ledger.topicEntry('p', 'old', 'retired'), 1n);
    expect(ledger.completeThroughMs(txns)).toBe(500);
    apply(txns, registration(txns, [], 'old'));
    expect(ledger.completeThroughMs(txns)).toBeUndefined();
  });
});

describe('the outbox', () => {
  const slot = ledger.partitionEntry('p', at(0), 'outbox');

  it('holds a file until the dead-letter table has its sequence number', () => {
    const main = registered(0);
    const [first, rival] = [0xabn, 0xcdn].map((id) =>
      changeBy((change) => ledger.takeSlot(change, main, slot, id)),
    );
    expect([apply(main, first), apply(main, rival)]).toEqual([true, false]);
    expect(ledger.pendingOutbox(main, undefined)).toEqual([
      { slot, sequence: 1n, key: '_weir/outbox/00000000000000ab.parquet' },
    ]);
    expect(ledger.pendingOutbox(main, new Map([[slot, 1n]]))).toEqual([]);
  });

  it('stops when the dead letters are ahead of the table', () => {
    const check = (sequence) => () =>
      ledger.assertNotAhead(new Map([[slot, 1n]]), new Map([[slot, sequence]]), 't');
    expect(check(1n)).not.toThrow();
    expect(check(2n)).toThrow(expect.objectContaining({ kind: 'stop', code: 'table_replaced' }));
  });
});
