import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, it } from 'vitest';
import {
  cleanUpLater,
  createTopic,
  describeWith,
  kafkaBrokers,
  produce,
  produceWith,
  readTable,
  runWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const [FETCH, METADATA, FIND_COORDINATOR, API_VERSIONS] = [1, 3, 10, 18];
/** By API key, the newest versions of Kafka 1.0, which Event Hubs promises. DescribeConfigs is left out. */
const KAFKA_1_0 = { 1: 6, 2: 2, 3: 5, 8: 3, 9: 3, 10: 1, 11: 2, 12: 1, 13: 1, 14: 1, 18: 2 };

function onFrames(socket, handle) {
  let held = Buffer.alloc(0);
  socket.on('error', () => undefined);
  socket.on('data', (bytes) => {
    held = Buffer.concat([held, bytes]);
    while (held.length >= 4 && held.length >= 4 + held.readInt32BE()) {
      const end = 4 + held.readInt32BE();
      handle(held.subarray(0, end));
      held = held.subarray(end);
    }
  });
}

function addressBytes(port) {
  const bytes = Buffer.from('127.0.0.1....');
  bytes.writeInt32BE(port, 9);
  return bytes;
}

/** Offers only `limits`, closes the connection at any other request, and gives its own address for the broker's. */
async function startLimitingProxy(limits) {
  const brokerPort = Number(kafkaBrokers().split(':')[1]);
  const [versions, refused] = [new Map(), []];
  const server = createServer((client) => {
    const broker = connect(brokerPort, '127.0.0.1').on('close', () => client.destroy());
    client.on('close', () => broker.destroy());
    const asked = [];
    onFrames(client, (frame) => {
      const [key, version] = [frame.readInt16BE(4), frame.readInt16BE(6)];
      if (!(version <= limits[key])) {
        refused.push({ key, version });
        client.destroy();
        return;
      }
      versions.set(key, version);
      asked.push(key);
      broker.write(frame);
    });
    onFrames(broker, (frame) => {
      const key = asked.shift();
      if (key === METADATA || key === FIND_COORDINATOR)
        addressBytes(server.address().port).copy(frame, frame.indexOf(addressBytes(brokerPort)));
      for (let at = 14; key === API_VERSIONS && at < 14 + 6 * frame.readInt32BE(10); at += 6) {
        const limit = limits[frame.readInt16BE(at)];
        if (limit === undefined) frame.writeInt16BE(9999, at);
        else frame.writeInt16BE(limit, at + 4);
      }
      client.write(frame);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUpLater(() => void server.close());
  return { address: `127.0.0.1:${server.address().port}`, versions, refused };
}

describeWith(['kafka', 'python'], 'a broker that offers only older requests, as Event Hubs does', () => {
  it.each([6, 10])('gives each record once with Fetch up to %i', async (fetchVersion) => {
    const proxy = await startLimitingProxy({ ...KAFKA_1_0, [FETCH]: fetchVersion });
    const topic = await createTopic({ partitions: 2 });
    const records = (from) => Array.from({ length: 50 }, (_, at) => ({ value: { id: from + at } }));
    const location = tempFolder();
    const config = writeConfig({
      kafka: { brokers: proxy.address },
      pipelines: [
        { name: uniqueName(), source: { topic: topic.name }, table: { location, columns: { id: 'long' } } },
      ],
    });
    const weir = async (...args) => expect(await runWeir([...args, '-c', config])).toMatchObject({ code: 0 });

    await produce(topic, records(0));
    await weir('ingest', '--until-caught-up');
    await produceWith('librdkafka', topic, records(50), { codec: 'gzip' });
    await weir('ingest', '--until-caught-up');
    await Promise.all([weir('verify'), weir('status'), weir('check')]);
    const rows = await readTable(location, 'delta-rs', 'select id from t order by id');
    expect(rows.map(({ id }) => id)).toEqual([...Array(100).keys()]);
    expect(proxy.refused).toEqual([]);
    expect(proxy.versions.get(FETCH)).toBe(fetchVersion);
  });
});
