import { expect, it } from 'vitest';
import { emptyLedgerChange } from '../src/entries.ts';
import { noteReplayShaping, noteShaping, shapedSpan } from '../src/shaping.ts';

const at = { topic: 't', partition: 0 };
const [A, B] = [1n, 2n];

it.each([
  ['goes on under the same rules', [[noteShaping, A, 10, 19]], [0n, 19n]],
  ['starts again after offsets that no batch noted', [[noteShaping, A, 15, 19]], [15n, 19n]],
  ['goes on over an operator’s skip', [[noteShaping, A, 30, 39]], [0n, 39n]],
  ['is unknown after other rules', [[noteShaping, B, 10, 19]], undefined],
  [
    'starts again when its rules come back',
    [
      [noteShaping, B, 10, 14],
      [noteShaping, A, 15, 19],
    ],
    [15n, 19n],
  ],
  ['keeps a replay by its own rules', [[noteReplayShaping, A, 4, 4]], [0n, 9n]],
  [
    'starts after a replay by other rules',
    [
      [noteReplayShaping, B, 4, 4],
      [noteReplayShaping, B, 2, 2],
    ],
    [5n, 9n],
  ],
])('a run %s', (_, steps, expected) => {
  const txns = new Map([['weir:p:t:0:skip:10', 29n]]);
  for (const [note, hash, first, last] of [[noteShaping, A, 0, 9], ...steps]) {
    const change = emptyLedgerChange();
    const ranges = [{ ...at, firstOffset: BigInt(first), lastOffset: BigInt(last) }];
    note(change, txns, { pipeline: 'p', ranges }, hash);
    for (const [appId, value] of change.txns) txns.set(appId, value);
  }
  const span = shapedSpan(txns, 'p', at, A);
  expect(span && [span.firstOffset, span.lastOffset]).toEqual(expected);
});
