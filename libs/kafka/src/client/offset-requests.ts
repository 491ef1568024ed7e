/** The two requests that ask a leader about its offsets. Each states the leader's epoch, which a deposed one refuses. */
import { partitionName, partitionsByTopic, type ReadPartition, type TopicPartition } from '../cluster.ts';
import type { EpochEnd } from '../leader-runs.ts';
import { BrokerError } from './client-errors.ts';
import { NONE, WireReader, type WireRequest, WireWriter } from './wire.ts';

export const EPOCH_END_API = 23;
export const EPOCH_END_VERSION = 3;
export const LIST_OFFSETS_API = 2;
const LIST_WITH_EPOCHS = 5;
const LIST_WITHOUT_EPOCHS = 2;

export type EpochOf = (partition: TopicPartition) => number | undefined;
/** By `partitionName`. */
export type Answers<Answer> = ReadonlyMap<string, Answer | BrokerError>;

export function listOffsetsRequest(
  partitions: readonly TopicPartition[],
  { timestamp, committed }: { readonly timestamp: number; readonly committed: boolean },
  brokerMaxVersion: number,
  epochOf: EpochOf,
): WireRequest<Answers<bigint>> {
  const hasEpochs = brokerMaxVersion >= LIST_WITH_EPOCHS;
  const writer = new WireWriter(false).int32(NONE).int8(committed ? 1 : 0);
  writePartitions(writer, partitions, hasEpochs ? epochOf : undefined, () =>
    writer.int64(BigInt(Math.floor(timestamp))),
  );
  return {
    apiKey: LIST_OFFSETS_API,
    apiName: 'ListOffsets',
    apiVersion: hasEpochs ? LIST_WITH_EPOCHS : LIST_WITHOUT_EPOCHS,
    body: writer.finish(),
    decode: (response: Buffer): Answers<bigint> =>
      readAnswers(response, (reader) => {
        const [partition, errorCode] = [reader.int32(), reader.int16()];
        reader.skip(8); // Timestamp.
        const answer = reader.int64();
        if (hasEpochs) reader.skip(4); // Leader epoch.
        return { partition, errorCode, answer };
      }),
  };
}

/** Asks where the epoch of each partition's last run ends. */
export function epochEndsRequest(
  partitions: readonly ReadPartition[],
  epochOf: EpochOf,
): WireRequest<Answers<EpochEnd>> {
  const writer = new WireWriter(false).int32(NONE);
  writePartitions(writer, partitions, epochOf, ({ lastRun }) => writer.int32(lastRun!.leaderEpoch));
  return {
    apiKey: EPOCH_END_API,
    apiName: 'OffsetForLeaderEpoch',
    apiVersion: EPOCH_END_VERSION,
    body: writer.finish(),
    decode: (response: Buffer): Answers<EpochEnd> =>
      readAnswers(response, (reader) => ({
        errorCode: reader.int16(),
        partition: reader.int32(),
        answer: { leaderEpoch: reader.int32(), endOffset: reader.int64() },
      })),
  };
}

function writePartitions<Partition extends TopicPartition>(
  writer: WireWriter,
  partitions: readonly Partition[],
  epochOf: EpochOf | undefined,
  writeRest: (at: Partition) => void,
): void {
  writer.structs(
    partitionsByTopic(partitions, (at) => at),
    ({ topic, partitions: ofTopic }) =>
      writer.string(topic).structs(ofTopic, (at) => {
        writer.int32(at.partition);
        if (epochOf) writer.int32(epochOf(at) ?? NONE);
        writeRest(at);
      }),
  );
}

function readAnswers<Answer>(
  response: Buffer,
  read: (reader: WireReader) => { partition: number; errorCode: number; answer: Answer },
): Answers<Answer> {
  const reader = new WireReader(response, false);
  const answers = new Map<string, Answer | BrokerError>();
  reader.skip(4); // Throttle time.
  reader.structs(() => {
    const topic = reader.string();
    reader.structs(() => {
      const { partition, errorCode, answer } = read(reader);
      const error = errorCode === 0 ? undefined : new BrokerError(errorCode, `the offsets of ${topic}`);
      answers.set(partitionName({ topic, partition }), error ?? answer);
    });
  });
  return answers;
}
