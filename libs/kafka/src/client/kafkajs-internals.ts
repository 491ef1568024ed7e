/**
 * The one place that reaches inside kafkajs, which is pinned to 2.2.4 for that reason. We use its brokers
 * (framing, SASL, group requests) and not its consumer, which checks no checksum, lets aborted
 * records through and resets offsets silently.
 */
import type { OnReadOpts, Socket } from 'node:net';
import type { SASLOptions } from 'kafkajs';
import { frameResponses } from '../frames.ts';
import type { BrokerAddress } from './metadata-request.ts';
import type { WireRequest } from './wire.ts';

interface Membership {
  groupId: string;
  memberId: string;
}

export interface JoinResponse {
  generationId: number;
  memberId: string;
  /** Empty for all but the leader. */
  members: { memberId: string; memberMetadata: Buffer }[];
}

interface PartitionOffsets {
  topic: string;
  partitions: { partition: number; offset: string }[];
}

export interface KafkajsBroker {
  versions: Record<number, { maxVersion: number } | undefined>;
  connect(): Promise<void>;
  describeConfigs(request: {
    resources: { type: number; name: string; configNames: string[] }[];
    includeSynonyms: boolean;
  }): Promise<{ resources: { configEntries: { configName: string; configValue: string | null }[] }[] }>;
  findGroupCoordinator(request: {
    groupId: string;
    coordinatorType: 0;
  }): Promise<{ coordinator: BrokerAddress }>;
  joinGroup(
    request: Membership & {
      sessionTimeout: number;
      rebalanceTimeout: number;
      groupProtocols: { name: string; metadata: Buffer }[];
    },
  ): Promise<JoinResponse>;
  syncGroup(
    request: Membership & {
      generationId: number;
      groupAssignment: { memberId: string; memberAssignment: Buffer }[];
    },
  ): Promise<{ memberAssignment: Buffer }>;
  heartbeat(request: Membership & { groupGenerationId: number }): Promise<unknown>;
  offsetFetch(request: {
    groupId: string;
    topics: { topic: string; partitions: { partition: number }[] }[];
  }): Promise<{
    responses: { topic: string; partitions: { partition: number; metadata: string | null }[] }[];
  }>;
  offsetCommit(
    request: Membership & { groupGenerationId: number; topics: PartitionOffsets[] },
  ): Promise<unknown>;
  leaveGroup(request: Membership): Promise<unknown>;
}

interface Connection {
  /** What has arrived of the next response. */
  chunks: Buffer[];
  requestQueue: { pending: unknown[]; scheduleCheckPendingRequests(): void };
  send(exchange: { request: object; response: object }): Promise<unknown>;
}

interface ConnectionPool {
  pool: [Connection, Connection];
}

interface Cluster {
  rootLogger: unknown;
  connectionPoolBuilder: { build(address: BrokerAddress): Promise<ConnectionPool> };
  brokerPool: { createBroker(options: { connectionPool: ConnectionPool; logger: unknown }): KafkajsBroker };
}

export interface BrokerSetup {
  readonly address: BrokerAddress;
  readonly clientId: string;
  readonly sasl: SASLOptions | undefined;
  readonly connectTimeoutMs: number;
  readonly openSocket: (onConnect: () => void, onread: OnReadOpts) => Socket;
}

export interface BrokerHandle {
  readonly broker: KafkajsBroker;
  /** Sends a request of our own and hands its response over undecoded by kafkajs. */
  send<Response>(request: WireRequest<Response>): Promise<Response>;
}

export async function createBroker(setup: BrokerSetup): Promise<BrokerHandle> {
  // Loaded here, so that a process which never connects does not hold it.
  const { default: kafkajs } = await import('kafkajs');
  const kafka = new kafkajs.Kafka({
    clientId: setup.clientId,
    brokers: [`${setup.address.host}:${setup.address.port}`],
    sasl: setup.sasl,
    connectionTimeout: setup.connectTimeoutMs,
    // Its own check polls ten times a second, and leaves a dead socket in use.
    enforceRequestTimeout: false,
    logLevel: kafkajs.logLevel.NOTHING,
    logCreator: () => () => {},
    socketFactory: ({ onConnect }) => openFramedSocket(setup, connection, onConnect),
  });
  const createCluster = Object.getOwnPropertySymbols(kafka).find(
    (symbol) => symbol.description === 'private:Kafka:createCluster',
  );
  const cluster = (Reflect.get(kafka, createCluster!) as (options: object) => Cluster)({});
  const connectionPool = await cluster.connectionPoolBuilder.build(setup.address);
  const connection: Connection = connectionPool.pool[0];
  stopIdlePolling(connection);
  return {
    broker: cluster.brokerPool.createBroker({ connectionPool, logger: cluster.rootLogger }),
    send: <Response>(request: WireRequest<Response>): Promise<Response> => sendRaw(connection, request),
  };
}

/** kafkajs sees one `data` event for each whole response. */
function openFramedSocket(setup: BrokerSetup, connection: Connection, onConnect: () => void): Socket {
  const onread = frameResponses({
    onFrame(frame: Buffer): void {
      // It keeps the empty rest of the last response, and would copy this one to join the two.
      connection.chunks = [];
      socket.emit('data', frame);
    },
    onError: (error) => socket.destroy(error),
  });
  const socket: Socket = setup.openSocket(onConnect, onread);
  return socket;
}

/** After its first response, kafkajs re-arms a 1 ms timer for ever, even with nothing queued. */
function stopIdlePolling({ requestQueue }: Connection): void {
  const schedule = requestQueue.scheduleCheckPendingRequests.bind(requestQueue);
  requestQueue.scheduleCheckPendingRequests = (): void => {
    if (requestQueue.pending.length > 0) schedule();
  };
}

async function sendRaw<Response>(connection: Connection, request: WireRequest<Response>): Promise<Response> {
  const { apiKey, apiName, apiVersion, body } = request;
  const unchanged = (payload: Buffer): Buffer => payload;
  const payload = await connection.send({
    request: { apiKey, apiName, apiVersion, encode: () => ({ buf: body, buffer: body }) },
    response: { decode: unchanged, parse: unchanged },
  });
  return request.decode(payload as Buffer);
}
