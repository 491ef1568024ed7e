/** Reads a Structured Streaming checkpoint. The table's `txn` says which batch counts, not the newest file. */
import { isDeepStrictEqual } from 'node:util';
import { type Ledger, sparkEntry } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import type { Retry } from '@weir/table';

/** Next offsets to read, by topic and partition. */
export type SparkOffsets = ReadonlyMap<string, ReadonlyMap<number, bigint>>;

export interface SparkPosition {
  readonly queryId: string;
  readonly lastBatch: bigint;
  readonly offsets: SparkOffsets;
}

export async function readSparkCheckpoint(
  store: ObjectStore,
  txns: Ledger,
  retry: Retry,
): Promise<SparkPosition> {
  const refusal = (reason: string): WeirError =>
    new WeirError('stop', 'unusable_checkpoint', `Cannot take over from ${store.location}: ${reason}`, {
      hint: 'If the position is known otherwise, state source.startFrom instead.',
    });
  const textOf = async (key: string): Promise<string> => {
    const bytes = await retry(() => store.get(key));
    if (bytes === undefined) throw refusal(`it has no file ${key}`);
    return new TextDecoder().decode(bytes);
  };
  const offsetsOf = async (batch: bigint): Promise<SparkOffsets> => {
    const [version, , ...sources] = (await textOf(`offsets/${batch}`)).trim().split(/\r?\n/);
    if (version !== 'v1') throw refusal(`offsets/${batch} is not in the format v1`);
    const offsets = sources.length === 1 ? parseKafkaOffsets(sources[0]!) : undefined;
    if (offsets === undefined) throw refusal('the query does not read exactly one Kafka source');
    return offsets;
  };

  const queryId = objectOf(parseJson(await textOf('metadata')))?.id;
  if (typeof queryId !== 'string') throw refusal('its metadata names no query');
  const lastBatch = txns.get(sparkEntry(queryId));
  if (lastBatch === undefined) throw refusal(`the table has no txn of query ${queryId}`);
  if (await retry(() => hasState(store))) throw refusal('the query has state, which may hold records back');
  const offsets = await offsetsOf(lastBatch);
  const newest = await retry(() => newestCommit(store));
  if (newest > lastBatch && !isDeepStrictEqual(await offsetsOf(newest), offsets))
    throw refusal(`Spark has finished batch ${newest}, but the table ends with batch ${lastBatch}`);
  return { queryId, lastBatch, offsets };
}

async function hasState(store: ObjectStore): Promise<boolean> {
  for await (const _ of store.list('state/')) return true;
  return false;
}

async function newestCommit(store: ObjectStore): Promise<bigint> {
  let newest = -1n;
  for await (const { key } of store.list('commits/')) {
    const batch = /^commits\/(\d+)$/.exec(key)?.[1];
    if (batch !== undefined && BigInt(batch) > newest) newest = BigInt(batch);
  }
  return newest;
}

/** Undefined for the line of another kind of source. */
function parseKafkaOffsets(line: string): SparkOffsets | undefined {
  // Quoted first, because a double cannot hold every offset. No topic name has a colon.
  const topics = objectOf(parseJson(line.replace(/:\s*(\d+)/g, ':"$1"')));
  const offsets = new Map<string, Map<number, bigint>>();
  for (const [topic, value] of Object.entries(topics ?? {})) {
    const pairs = Object.entries(objectOf(value) ?? {});
    if (pairs.length === 0 || !pairs.flat().every((text) => /^\d+$/.test(String(text)))) return undefined;
    offsets.set(topic, new Map(pairs.map(([partition, next]) => [Number(partition), BigInt(String(next))])));
  }
  return offsets.size > 0 ? offsets : undefined;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function objectOf(value: unknown): Readonly<Record<string, unknown>> | undefined {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : undefined;
}
