/** Encodes as much of a batch as a worker has memory for. Only a record that does not fit by itself is refused. */
import { setImmediate } from 'node:timers/promises';
import type { RowFault } from '@weir/columns';
import { collectGarbage, threadBytes, within } from '@weir/runtime';
import { isReplica } from '../cdc/replica-stops.ts';
import { dropIdleEncoders } from './batch-encoder.ts';
import { type BatchTask, BatchTooLarge, type EncodedBatch, encodeBatch } from './encode-batch.ts';

export const TOO_LARGE: RowFault = {
  code: 'record_too_large',
  message: 'The record needs more memory than memoryLimit leaves for it; raise memoryLimit',
};
/** Where its record batch and what earlier work left behind take more than this, even a small record may not fit. */
const MAX_NEIGHBOUR_SHARE = 0.25;
const HINT = 'Raise memoryLimit. Nothing is lost: the next run goes on from this record.';

/** `memoryBytes` bounds the whole thread, beside the slices themselves. `idleBytes` is its use before any work. */
export async function fitBatch(task: BatchTask, idleBytes: number = threadBytes()): Promise<EncodedBatch> {
  // V8 does not count shared memory.
  const sliceBytes = task.slices.reduce(
    (sum, { batches: { buffer } }) => sum + (buffer instanceof ArrayBuffer ? buffer.byteLength : 0),
    0,
  );
  const maxBytes = (task.memoryBytes ?? Infinity) + sliceBytes;
  const mayRefuse = !task.stopAtBadRecord && !isReplica(task.plan);
  for (let attempt = task, leftoverBytes = 0; ; ) {
    try {
      return within({ maxBytes, shed: dropIdleEncoders }, () => encodeBatch(attempt));
    } catch (error) {
      if (!(error instanceof BatchTooLarge)) throw error;
      const isToBlame =
        error.recordsRead > 0 && error.neighbourBytes + leftoverBytes < maxBytes * MAX_NEIGHBOUR_SHARE;
      if (attempt.maxRecords !== 1) attempt = { ...task, maxRecords: Math.max(1, error.recordsRead >> 1) };
      else if (mayRefuse && isToBlame && !attempt.refusal) attempt = { ...attempt, refusal: TOO_LARGE };
      else return stoppedBefore(task, error);
    }
    dropIdleEncoders();
    await setImmediate();
    collectGarbage();
    // Native buffers are freed when the event loop turns after that.
    await setImmediate();
    leftoverBytes = Math.max(0, threadBytes() - sliceBytes - idleBytes);
  }
}

/** No record comes before it in the batch, but offsets without records may. */
function stoppedBefore(task: BatchTask, { place, before }: BatchTooLarge): EncodedBatch {
  const at = `${place.topic}:${place.partition} offset ${place.offset}`;
  const message = `The record at ${at}, or its record batch, needs more memory than memoryLimit leaves for it`;
  const stoppedAt = { ...place, fault: { code: 'memory_limit', message }, hint: HINT };
  return { ...encodeBatch({ ...task, slices: before }), stoppedAt };
}
