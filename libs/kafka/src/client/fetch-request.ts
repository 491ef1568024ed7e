import type { FetchLimits, FetchPosition, RawFetch } from '../cluster.ts';
import { fillsItsFrame, recycleFrame } from '../frames.ts';
import { batchEnd, MAGIC_AT, viewOf } from '../records/batch-header.ts';
import { BrokerError, OFFSET_OUT_OF_RANGE } from './client-errors.ts';
import type { EpochOf } from './offset-requests.ts';
import { NONE, WireReader, type WireRequest, WireWriter } from './wire.ts';

export const FETCH_API = 1;
/** Naming topics by id, a fetch cannot return records of a topic that took the old one's name. */
const BY_TOPIC_ID = 13;
export const BY_TOPIC_NAME = 11;
const WITH_RACKS = 11;
const WITH_EPOCHS = 9;
const WITH_SESSIONS = 7;
/** Kafka 1.0's, and the newest that Azure Event Hubs offers. */
export const OLDEST_FETCH_VERSION = 6;

/** One partition may fill it: each limit that is reached cuts a batch short, which must be fetched again. */
const MAX_RESPONSE_BYTES = 4 * 1024 * 1024;
const READ_COMMITTED = 1;

export function fetchRequest(
  positions: readonly FetchPosition[],
  limits: FetchLimits,
  brokerMaxVersion: number,
  epochOf: EpochOf,
): WireRequest<RawFetch[]> {
  const byId = brokerMaxVersion >= BY_TOPIC_ID && positions.every(({ topicId }) => topicId !== undefined);
  const version = byId ? BY_TOPIC_ID : Math.min(brokerMaxVersion, BY_TOPIC_NAME);
  const topicKey = (position: FetchPosition): string => (byId ? position.topicId! : position.topic);
  const writer = new WireWriter(byId);
  writer.int32(NONE); // Not a replica.
  writer.int32(limits.maxWaitMs).int32(limits.minBytes).int32(MAX_RESPONSE_BYTES).int8(READ_COMMITTED);
  if (version >= WITH_SESSIONS) writer.int32(0).int32(NONE); // No fetch session.
  writer.structs(runsOfOneTopic(positions), (run) => {
    if (byId) writer.uuid(topicKey(run[0]!));
    else writer.string(topicKey(run[0]!));
    writer.structs(run, (at) => {
      writer.int32(at.partition);
      if (version >= WITH_EPOCHS) writer.int32(epochOf(at) ?? NONE);
      writer.int64(at.offset);
      if (byId) writer.int32(NONE); // No last fetched epoch.
      writer.int64(-1n).int32(MAX_RESPONSE_BYTES); // No log start offset.
    });
  });
  if (version >= WITH_SESSIONS) writer.structs([], () => {}); // No forgotten topics.
  if (version >= WITH_RACKS) writer.string(''); // No rack.

  const asked = new Map(
    positions.map((position) => [`${topicKey(position)}-${position.partition}`, position]),
  );
  return {
    apiKey: FETCH_API,
    apiName: 'Fetch',
    apiVersion: version,
    body: writer.finish(),
    decode(response: Buffer): RawFetch[] {
      const fetches = readFetch(new WireReader(response, byId), version, asked);
      const isKept = fetches.some(
        (each) => each.kind === 'records' && each.batches.buffer === response.buffer,
      );
      if (!isKept) recycleFrame(response.buffer);
      return fetches;
    },
  };
}

/** Keeps the caller's order, which decides who gets room in the response. */
function runsOfOneTopic(positions: readonly FetchPosition[]): FetchPosition[][] {
  const runs: FetchPosition[][] = [];
  for (const position of positions) {
    const run = runs.at(-1);
    if (run?.[0]?.topic === position.topic) run.push(position);
    else runs.push([position]);
  }
  return runs;
}

function readFetch(
  reader: WireReader,
  version: number,
  asked: ReadonlyMap<string, FetchPosition>,
): RawFetch[] {
  reader.skip(4); // Throttle time: the broker also enforces it.
  if (version >= WITH_SESSIONS) {
    const errorCode = reader.int16();
    if (errorCode !== 0) throw new BrokerError(errorCode, 'a fetch');
    reader.skip(4); // Session id.
  }
  const topics = reader.structs(() => {
    const topicKey = version === BY_TOPIC_ID ? reader.uuid() : reader.string();
    return reader.structs(() => {
      const position = asked.get(`${topicKey}-${reader.int32()}`);
      if (position === undefined)
        throw new RangeError('the response holds a partition that was not asked for');
      return readPartition(reader, version, position);
    });
  });
  return topics.flat();
}

function readPartition(reader: WireReader, version: number, position: FetchPosition): RawFetch {
  const errorCode = reader.int16();
  const highWatermark = reader.int64();
  const stated = reader.int64();
  // A service without transactions may state none.
  const lastStableOffset = stated < 0n ? highWatermark : stated;
  reader.skip(8); // Log start offset.
  const aborted = reader.structs(() => ({ producerId: reader.int64(), firstOffset: reader.int64() }));
  if (version >= WITH_RACKS) reader.skip(4); // Preferred read replica.
  const batches = inOwnBuffer(wholeBatches(reader.bytes()));
  if (errorCode === OFFSET_OUT_OF_RANGE) return { kind: 'out-of-range', position };
  if (errorCode !== 0)
    return { kind: 'error', position, error: new BrokerError(errorCode, `topic ${position.topic}`) };
  return { kind: 'records', position, batches, ownsBuffer: true, aborted, highWatermark, lastStableOffset };
}

/** Leaves out a last batch that the size limit cut short. They are checked later. */
function wholeBatches(batches: Uint8Array): Uint8Array {
  const view = viewOf(batches);
  let length = 0;
  while (length + MAGIC_AT < batches.length) {
    const end = batchEnd(view, length);
    if (end > batches.length) break;
    // A damaged length is kept, for that check to find.
    length = end > length + MAGIC_AT ? end : batches.length;
  }
  return batches.subarray(0, length);
}

function inOwnBuffer(batches: Uint8Array): Uint8Array {
  if (fillsItsFrame(batches)) return batches;
  const copy = Buffer.allocUnsafeSlow(batches.length);
  copy.set(batches);
  return copy;
}
