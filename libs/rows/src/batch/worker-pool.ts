import { availableParallelism } from 'node:os';
import { releaseBuffer } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { Piscina } from 'piscina';
import { SchemasNeeded } from '../bodies.ts';
import { BatchArenas } from './batch-arenas.ts';
import { plainPlan, reviveRecords } from './crossing.ts';
import type { BatchTask, EncodedBatch, Workers } from './encode-batch.ts';
import type { WorkerReply, WorkerTask } from './worker.ts';

/** Beyond this the main thread's fetching and uploading is the limit; add instances instead. */
const MAX_WORKERS = 4;
/** Its buffers never shrink, so an idle worker is let go. */
const IDLE_TIMEOUT_MS = 300_000;
/** Rows make no garbage, so V8's default of 48 buys nothing. */
const YOUNG_GENERATION_MIB = 6;

/** One core is left to the main thread: each worker costs memory, and compiles the hot code for itself. */
export function usefulWorkerCount(): number {
  return Math.max(1, Math.min(availableParallelism() - 1, MAX_WORKERS));
}

/** Threads start as they are needed, and all pipelines of a process share them. */
export class WorkerPool implements Workers {
  private readonly pool: Piscina<WorkerTask, WorkerReply>;
  private readonly arenas: BatchArenas;

  constructor(readonly count: number) {
    this.arenas = new BatchArenas(count);
    this.pool = new Piscina({
      filename: new URL('./worker.mjs', import.meta.url).href,
      minThreads: 0,
      maxThreads: count,
      idleTimeout: IDLE_TIMEOUT_MS,
      // A worker blocked in Atomics.wait runs no finalizers, and so frees no native buffers.
      atomics: 'disabled',
      recordTiming: false,
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MIB },
    });
  }

  async encodeBatch(task: BatchTask): Promise<EncodedBatch> {
    const { slices, transferList, done } = this.arenas.ship(task.slices);
    const reply = await this.pool
      .run({ ...task, plan: plainPlan(task.plan), slices }, { transferList })
      .finally(done);
    if ('batch' in reply) return { ...reply.batch, records: reviveRecords(reply.batch.records) };
    if ('needed' in reply) {
      for (const [i, slice] of task.slices.entries()) Object.assign(slice, { batches: reply.batches[i] });
      throw new SchemasNeeded(reply.needed);
    }
    const { kind, code, message, hint } = reply.error;
    throw new WeirError(kind, code, message, { hint });
  }

  release({ records }: EncodedBatch): void {
    for (const { bytes } of records.files) releaseBuffer(bytes.buffer);
    if (records.deadLetters) releaseBuffer(records.deadLetters.bytes.buffer);
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }
}
