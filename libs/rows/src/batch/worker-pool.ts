import { availableParallelism } from 'node:os';
import { releaseBuffer } from '@weir/columns';
import { type RecordSlice, recycleFrame } from '@weir/kafka';
import { WeirError } from '@weir/runtime';
import { Piscina } from 'piscina';
import { SchemasNeeded } from '../records/record-chunk.ts';
import type { BatchTask, EncodedBatch, Workers } from './encode-batch.ts';
import { plainPlan, reviveRecords } from './serialize.ts';
import type { WorkerReply, WorkerTask } from './worker.ts';

/** Beyond this the main thread's fetching and uploading is the limit; add instances instead. */
const MAX_WORKERS = 4;
/** Its buffers never shrink, so an idle worker is let go. */
const IDLE_TIMEOUT_MS = 300_000;
/** Shaping rows allocates few objects, so V8's default of 48 would only waste memory. */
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

// Large batches reach a worker in shared memory that is used again and again. Transferred buffers would count as
// the worker's own growth: V8 would collect its whole heap for every batch, and then compile the hot code anew.

const MIB = 1024 * 1024;
/** V8 collects after 64 MiB of growth, which a smaller batch and its files stay under. */
const MIN_SHARED_BYTES = 24 * MIB;
/** Pages that are never written take no memory, so an arena is made large enough to last. */
const MIN_ARENA_BYTES = 128 * MIB;

export interface Shipment {
  readonly slices: readonly RecordSlice[];
  readonly transferList: ArrayBuffer[];
  /** Call once no worker can be reading the slices. */
  done(): void;
}

export class BatchArenas {
  private readonly spare: SharedArrayBuffer[] = [];
  private inUse = 0;

  constructor(private readonly maxArenas: number) {}

  /** The slices' own buffers are used up, either way. */
  ship(slices: readonly RecordSlice[]): Shipment {
    const sizeBytes = slices.reduce((sum, slice) => sum + slice.batches.length, 0);
    if (sizeBytes < MIN_SHARED_BYTES || this.inUse === this.maxArenas) {
      return { slices, transferList: slices.map((slice) => slice.batches.buffer as ArrayBuffer), done() {} };
    }
    const spare = this.spare.pop();
    const arena =
      spare && spare.byteLength >= sizeBytes
        ? spare
        : new SharedArrayBuffer(Math.max(2 * sizeBytes, MIN_ARENA_BYTES));
    this.inUse++;
    const done = (): void => {
      this.inUse--;
      this.spare.push(arena);
    };
    return { slices: moveInto(arena, slices), transferList: [], done };
  }
}

function moveInto(arena: SharedArrayBuffer, slices: readonly RecordSlice[]): RecordSlice[] {
  let at = 0;
  return slices.map((slice) => {
    const { buffer, length } = slice.batches;
    const batches = new Uint8Array(arena, at, length);
    // Neither `set` nor `copy` uses memcpy for shared memory; `fill` does.
    if (length > 0) Buffer.from(arena, at, length).fill(slice.batches);
    at += length;
    if (!recycleFrame(buffer)) releaseBuffer(buffer);
    return { ...slice, batches };
  });
}
