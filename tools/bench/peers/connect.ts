import { join } from 'node:path';
import { createTopic, freePort, installJars, type JavaInstall, LOOPBACK } from '../../stack/index.ts';
import type { ColumnSpecs } from '../workloads/workload.ts';
import { javaCommand, javaVersions } from './java.ts';
import type { Peer } from './peer.ts';

/** The sink commits by time alone. */
const COMMIT_INTERVAL_MS = 10_000;

const KAFKA_COLUMNS: ColumnSpecs = {
  _kafka_topic: 'string',
  _kafka_partition: 'int',
  _kafka_offset: 'long',
  _kafka_timestamp: 'timestamp',
};

const install = (): Promise<JavaInstall> => installJars('connect', 'connect-pom.xml');

export const connect: Peer = {
  name: 'Connect',
  tableFormat: 'iceberg',
  isJvm: true,
  versions: async () => javaVersions(await install(), ['connect-runtime', 'iceberg-kafka-connect']),
  // Confluent's Avro converter is not on Maven Central.
  runs: ({ avroSchema, settings }) => avroSchema === undefined && settings === undefined,

  async ingestCommand(bench, { name, input, location, compression }) {
    const { topic, workload, records } = input;
    await createTopic(bench.brokers, `${name}-control`, 1);
    const catalog = {
      type: 'jdbc',
      uri: `jdbc:sqlite:${join(bench.folder, `${name}.db`)}`,
      warehouse: location,
      'io-impl': 'org.apache.iceberg.aws.s3.S3FileIO',
      's3.endpoint': bench.s3Endpoint,
      's3.path-style-access': 'true',
    };
    const worker = {
      'bootstrap.servers': bench.brokers,
      listeners: `http://${LOOPBACK}:${await freePort()}`,
      'plugin.discovery': 'service_load',
      'offset.storage.file.filename': join(bench.folder, `${name}.offsets`),
      // An idle task hears of a commit only this often.
      'offset.flush.interval.ms': '1000',
      'key.converter': 'org.apache.kafka.connect.converters.ByteArrayConverter',
      'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
      'value.converter.schemas.enable': 'false',
      'consumer.max.poll.records': '5000',
      'consumer.receive.buffer.bytes': '-1',
    };
    const connector = {
      name,
      'connector.class': 'org.apache.iceberg.connect.IcebergSinkConnector',
      'tasks.max': '1',
      topics: topic,
      transforms: 'place',
      'transforms.place.type': 'org.apache.kafka.connect.transforms.InsertField$Value',
      'transforms.place.topic.field': '_kafka_topic',
      'transforms.place.partition.field': '_kafka_partition',
      'transforms.place.offset.field': '_kafka_offset',
      'transforms.place.timestamp.field': '_kafka_timestamp',
      'iceberg.tables': 'bench.events',
      'iceberg.kafka.bootstrap.servers': bench.brokers,
      'iceberg.control.topic': `${name}-control`,
      'iceberg.control.commit.interval-ms': String(COMMIT_INTERVAL_MS),
      ...Object.fromEntries(Object.entries(catalog).map(([key, value]) => [`iceberg.catalog.${key}`, value])),
    };
    const schema = JSON.stringify(icebergStruct({ ...workload.columns, ...KAFKA_COLUMNS }, { last: 0 }));
    const table = { location, schema, partitionBy: workload.partitionBy ?? [], compression, records };
    const settings = { catalog, worker, connector, ...table };
    return javaCommand(bench, await install(), {
      program: 'ConnectDrain',
      flags: [],
      jobName: name,
      settings,
    });
  },
};

function icebergStruct(specs: ColumnSpecs, ids: { last: number }): object {
  const fields = Object.entries(specs).map(([name, spec]) => ({
    id: ++ids.last,
    name,
    required: false,
    type:
      typeof spec === 'string'
        ? spec.replace('timestamp', 'timestamptz')
        : icebergStruct(spec as ColumnSpecs, ids),
  }));
  return { type: 'struct', fields };
}
