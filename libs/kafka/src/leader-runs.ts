/**
 * After an unclean election Kafka gives old offsets to new records. Each record batch names the leader epoch that
 * wrote it, so a reader that knows the epoch of its last records can ask whether the log still has them (KIP-320).
 */
import type { OffsetSpan } from './records/slice.ts';

/** Offsets that one leader wrote. An empty run says only that this leader's log reached its first offset. */
export interface LeaderRun extends OffsetSpan {
  readonly leaderEpoch: number;
  /** The epochs that were read before it, newest first. A replica that was away for long lacks several. */
  readonly before?: readonly EpochStart[];
}

export interface EpochStart {
  readonly leaderEpoch: number;
  readonly firstOffset: bigint;
}

/** As many as a table keeps. */
const EARLIER_EPOCHS = 4;

/** The log's latest epoch up to the one that was asked for, and the offset at which the next begins. */
export interface EpochEnd {
  readonly leaderEpoch: number;
  readonly endOffset: bigint;
}

/** The run of the last records, after `later` has been read. */
export function extendRun(
  earlier: LeaderRun | undefined,
  later: LeaderRun | undefined,
): LeaderRun | undefined {
  if (!earlier || !later || earlier.firstOffset > earlier.lastOffset) return later ?? earlier;
  const starts = [...startsOf(later), ...startsOf(earlier)];
  const [own, ...before] = starts.filter(
    (each, index) => each.leaderEpoch !== starts[index + 1]?.leaderEpoch,
  );
  const run = { ...own!, lastOffset: later.lastOffset };
  return before.length === 0 ? run : { ...run, before: before.slice(0, EARLIER_EPOCHS) };
}

/** Newest first. */
function startsOf({ leaderEpoch, firstOffset, before = [] }: LeaderRun): EpochStart[] {
  return [{ leaderEpoch, firstOffset }, ...before];
}

export function runsWithin(runs: readonly LeaderRun[], span: OffsetSpan): LeaderRun[] {
  return runs.flatMap((run) => {
    const firstOffset = run.firstOffset > span.firstOffset ? run.firstOffset : span.firstOffset;
    const lastOffset = run.lastOffset < span.lastOffset ? run.lastOffset : span.lastOffset;
    return firstOffset <= lastOffset ? [{ ...run, firstOffset, lastOffset }] : [];
  });
}

/** The first offset at which the log no longer has what was read. Undefined if it has all of the run. */
export function divergingOffset(run: LeaderRun, { leaderEpoch, endOffset }: EpochEnd): bigint | undefined {
  // A log that lacks an epoch has none of its records, however far an older one reaches.
  const lacked = startsOf(run).findLast((start) => start.leaderEpoch > leaderEpoch);
  const end = lacked && lacked.firstOffset < endOffset ? lacked.firstOffset : endOffset;
  return end <= run.lastOffset ? end : undefined;
}
