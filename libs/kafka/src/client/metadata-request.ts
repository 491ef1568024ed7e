import { WireReader, type WireRequest, WireWriter } from './wire.ts';

export const METADATA_API = 3;
const WITH_TOPIC_IDS = 10;
const WITHOUT_AUTO_CREATION = 4;

export interface BrokerAddress {
  readonly host: string;
  readonly port: number;
}

export interface TopicMetadata {
  readonly errorCode: number;
  readonly name: string;
  readonly id: string | undefined;
  readonly isInternal: boolean;
  /** Each partition's leader; -1 while it has none. */
  readonly leaders: ReadonlyMap<number, number>;
}

export interface Metadata {
  readonly brokers: ReadonlyMap<number, BrokerAddress>;
  readonly topics: readonly TopicMetadata[];
}

export function metadataRequest(
  topics: readonly string[] | 'all',
  brokerMaxVersion: number,
): WireRequest<Metadata> {
  const hasIds = brokerMaxVersion >= WITH_TOPIC_IDS;
  const writer = new WireWriter(hasIds);
  if (topics === 'all') writer.nullArray();
  else writer.structs(topics, (name) => (hasIds ? writer.uuid(undefined) : writer).string(name));
  writer.int8(0); // Do not create topics.
  if (hasIds) writer.int8(0).int8(0); // Do not list authorised operations.
  return {
    apiKey: METADATA_API,
    apiName: 'Metadata',
    apiVersion: hasIds ? WITH_TOPIC_IDS : WITHOUT_AUTO_CREATION,
    body: writer.finish(),
    decode: (response: Buffer): Metadata => readMetadata(new WireReader(response, hasIds), hasIds),
  };
}

function readMetadata(reader: WireReader, hasIds: boolean): Metadata {
  reader.skip(4); // Throttle time.
  const brokers = reader.structs((): [number, BrokerAddress] => {
    const nodeId = reader.int32();
    const address = { host: reader.string(), port: reader.int32() };
    reader.string(); // Rack.
    return [nodeId, address];
  });
  reader.string(); // Cluster id.
  reader.skip(4); // Controller.
  return { brokers: new Map(brokers), topics: reader.structs(() => readTopic(reader, hasIds)) };
}

function readTopic(reader: WireReader, hasIds: boolean): TopicMetadata {
  const errorCode = reader.int16();
  const name = reader.string();
  const id = hasIds ? reader.uuid() : undefined;
  const isInternal = reader.boolean();
  const leaders = reader.structs((): [number, number] => {
    reader.skip(2); // The partition's error, which a leader of -1 also tells.
    const entry: [number, number] = [reader.int32(), reader.int32()];
    if (hasIds) reader.skip(4); // Leader epoch.
    reader.skipInt32s(); // Replicas.
    reader.skipInt32s(); // In-sync replicas.
    if (hasIds) reader.skipInt32s(); // Offline replicas.
    return entry;
  });
  if (hasIds) reader.skip(4); // Authorised operations.
  return { errorCode, name, id, isInternal, leaders: new Map(leaders) };
}
