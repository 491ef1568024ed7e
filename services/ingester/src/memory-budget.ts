/** Keeps a process under its memory limit, across all pipelines, by flushing early and pausing fetches. */
import { type FlushConfig, type PipelineConfig, variantsOf } from '@weir/config';

const MIB = 1024 * 1024;
/** The main thread at work: Node, the S3 client, a checkpoint, and garbage not yet collected. */
const MAIN_THREAD_BYTES = 224 * MIB;
/** Its heap, when a batch makes thousands of files, and the buffers that it uses again. */
const WORKER_BYTES = 96 * MIB;
/** What a worker needs beside a batch's own bytes, in batches: the columns with room to grow, and the files. */
const WORKER_BATCHES = 3;
/** One batch fills and one uploads while each worker encodes its own. */
const SPARE_BATCHES = 2;
/** A further worker is not worth batches smaller than this. */
const USEFUL_BATCH_BYTES = 48 * MIB;
const MIN_BATCH_BYTES = 4 * MIB;
/** Above this share of the limit the estimates have failed, and the measured size decides. */
const DANGER_SHARE = 0.9;
/** Of what the main thread leaves, where any pipeline is keyed. */
const KEY_CACHE_SHARE = 0.3;
/** The main thread's Parquet reader, and the chunks of keys that it is searching. */
const MERGE_BYTES = 64 * MIB;
/** A keyed batch's rows are all held, and copied, until it is known which of them survive. */
const KEYED_WORKER_BATCHES = 4;
/** A merge's hash tables and lists cost this much for each record, however small that is. */
const BYTES_PER_KEYED_RECORD = 384;
const UNLIMITED_KEY_CACHE_BYTES = 256 * MIB;

export interface MemoryPlan {
  readonly limitBytes: number;
  readonly workerCount: number;
  /** Caps `flush.maxSize`. */
  readonly maxBatchBytes: number;
  /** The most that a worker may use, beside its batch as Kafka stores it. The worker measures it. */
  readonly workerBytes: number;
  /** For records that are buffered or in flight, over all pipelines. */
  readonly heldBytes: number;
  readonly keyCacheBytes: number;
}

export function planMemory(
  limitBytes: number,
  maxWorkers: number,
  pipelines: readonly PipelineConfig[] = [],
  minWorkers: number = 1,
): MemoryPlan {
  const isKeyed = pipelines.flatMap(variantsOf).some(({ write }) => write.mode !== 'append');
  const keyCacheBytes = isKeyed ? keyCacheBytesWithin(limitBytes) : 0;
  const keyedBytes = isKeyed ? MERGE_BYTES + keyCacheBytes : 0;
  const workerBatches = isKeyed ? KEYED_WORKER_BATCHES : WORKER_BATCHES;
  for (let workerCount = maxWorkers; ; workerCount--) {
    const freeBytes = limitBytes - MAIN_THREAD_BYTES - keyedBytes - workerCount * WORKER_BYTES;
    const heldBatches = workerCount + SPARE_BATCHES;
    const batchBytes = Math.floor(freeBytes / (heldBatches + workerCount * workerBatches));
    if (batchBytes < USEFUL_BATCH_BYTES && workerCount > minWorkers) continue;
    const maxBatchBytes = Math.max(batchBytes, MIN_BATCH_BYTES);
    const workerBytes = WORKER_BYTES + workerBatches * maxBatchBytes;
    const heldBytes = heldBatches * maxBatchBytes;
    return { limitBytes, workerCount, maxBatchBytes, workerBytes, heldBytes, keyCacheBytes };
  }
}

/** A pipeline's flush limits, lowered to what the plan can hold. */
export function flushWithin({ maxBatchBytes }: MemoryPlan, { flush, write }: PipelineConfig): FlushConfig {
  const keyedRecords = Math.min(
    flush.maxRecords ?? Infinity,
    Math.ceil(maxBatchBytes / BYTES_PER_KEYED_RECORD),
  );
  return {
    ...flush,
    maxSizeBytes: Math.min(flush.maxSizeBytes, maxBatchBytes),
    maxRecords: write.mode === 'append' ? flush.maxRecords : keyedRecords,
  };
}

function keyCacheBytesWithin(limitBytes: number): number {
  if (limitBytes === Infinity) return UNLIMITED_KEY_CACHE_BYTES;
  return Math.max(0, Math.floor((limitBytes - MAIN_THREAD_BYTES) * KEY_CACHE_SHARE));
}

/** One pipeline's use of the budget. */
export interface MemoryUser {
  readonly bufferedBytes: number;
  readonly inFlightBytes: number;
  /** Called when the answers of the budget may have changed. */
  wake(): void;
}

export class MemoryBudget {
  private readonly users: Set<MemoryUser> = new Set();
  private readonly paused: Set<MemoryUser> = new Set();
  private readonly toFlush: Set<MemoryUser> = new Set();

  constructor(
    /** A reload may replace it. */
    public plan: MemoryPlan,
    private readonly residentBytes: () => number,
  ) {}

  get heldBytes(): number {
    let sum = 0;
    for (const user of this.users) sum += heldBy(user);
    return sum;
  }

  join(user: MemoryUser): void {
    this.users.add(user);
  }

  leave(user: MemoryUser): void {
    this.users.delete(user);
    this.toFlush.delete(user);
    this.noteRelease();
  }

  noteRelease(): void {
    for (const user of this.paused) user.wake();
    this.paused.clear();
  }

  /** A refusal asks the largest buffer to flush. A pipeline well under its share goes on, whoever else is stuck. */
  mayFetch(user: MemoryUser): boolean {
    const isInDanger = this.residentBytes() > this.plan.limitBytes * DANGER_SHARE;
    const budgetBytes = isInDanger ? Math.min(this.plan.heldBytes, 2 * MIN_BATCH_BYTES) : this.plan.heldBytes;
    if (heldBy(user) < budgetBytes / (4 * this.users.size) || this.heldBytes < budgetBytes) return true;
    this.paused.add(user);
    const largest = [...this.users].reduce((a, b) => (flushable(b) > flushable(a) ? b : a));
    if (flushable(largest) > 0 && !this.toFlush.has(largest)) {
      this.toFlush.add(largest);
      largest.wake();
    }
    return false;
  }

  /** True once for each request. */
  takeFlushRequest(user: MemoryUser): boolean {
    return this.toFlush.delete(user);
  }
}

function heldBy(user: MemoryUser): number {
  return user.bufferedBytes + user.inFlightBytes;
}

/** A pipeline with a batch in flight will free memory when that lands; a second, smaller one would not help. */
function flushable(user: MemoryUser): number {
  return user.inFlightBytes > 0 ? 0 : user.bufferedBytes;
}
