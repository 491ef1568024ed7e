/** The entry point of a worker thread. */
import { releaseBuffer } from '@weir/columns';
import { loadCodecs } from '@weir/kafka';
import { loadFormat } from '@weir/opener';
import { type ErrorKind, HeapKeeper, threadBytes, WeirError } from '@weir/runtime';
import { move, transferableSymbol, valueSymbol } from 'piscina';
import { SchemasNeeded } from '../records/record-chunk.ts';
import type { BatchTask, EncodedBatch } from './encode-batch.ts';
import { fitBatch } from './fit-batch.ts';
import { type PlainPlan, type PlainRecords, plainRecords, revivePlan } from './serialize.ts';

export type WorkerTask = Omit<BatchTask, 'plan'> & { readonly plan: PlainPlan };

/** A thrown error would lose its kind and hint on the way to the main thread. */
export type WorkerReply =
  | { readonly batch: Omit<EncodedBatch, 'records'> & { readonly records: PlainRecords } }
  /** The slices' bytes come back, for the next try. */
  | { readonly needed: SchemasNeeded['ids']; readonly batches: readonly Uint8Array[] }
  | { readonly error: { kind: ErrorKind; code: string; message: string; hint: string | undefined } };

const heap = new HeapKeeper();
const idleBytes = threadBytes();

export default async function work(task: WorkerTask): Promise<unknown> {
  heap.collectIfGrown();
  if (task.slices.some((slice) => slice.isCompressed)) await loadCodecs();
  await loadFormat(task.plan.table!.format);
  try {
    const encoded = await fitBatch({ ...task, plan: revivePlan(task.plan) }, idleBytes);
    const batch = { ...encoded, records: plainRecords(encoded.records) };
    const { files, deadLetters } = batch.records;
    const buffers = [...files, ...(deadLetters ? [deadLetters] : [])].map((file) => file.bytes.buffer);
    return move({ [transferableSymbol]: buffers, [valueSymbol]: { batch } satisfies WorkerReply });
  } catch (error) {
    if (error instanceof SchemasNeeded) {
      // Copies, since the slices may lie in an arena that the next batch overwrites.
      const batches = task.slices.map((slice) => new Uint8Array(slice.batches));
      const reply: WorkerReply = { needed: error.ids, batches };
      return move({ [transferableSymbol]: batches.map(({ buffer }) => buffer), [valueSymbol]: reply });
    }
    if (!(error instanceof WeirError)) throw error;
    const { kind, code, message, hint } = error;
    return { error: { kind, code, message, hint } } satisfies WorkerReply;
  } finally {
    for (const { batches } of task.slices) {
      if (batches.buffer instanceof ArrayBuffer) releaseBuffer(batches.buffer);
    }
  }
}
