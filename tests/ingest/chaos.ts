/** Three ingesters on a real broker and MinIO, under faults in a seeded order, judged by another engine. */
import fc from 'fast-check';
import { expect } from 'vitest';
import {
  createTopic,
  describeGroup,
  eventually,
  freePort,
  produce,
  runPython,
  s3Location,
  startPrivateBroker,
  startS3Proxy,
  startTcpProxy,
  startWeir,
  writeConfig,
} from '../support/index.ts';
import { weir } from './pipelines.ts';

const INSTANCES = 3;
const PARTITIONS = 6;
const BURST = 300;
const GROUP = 'weir-chaos';

/** Every 37th record is bad, in one of two ways. Its key names it among the dead letters. */
const isBad = (id) => id % 37 === 0;
const recordOf = (id) => ({
  key: String(id),
  value: !isBad(id) ? { id, shard: id % 2 } : id % 2 === 0 ? `{"id":${id}` : { id, shard: 'none' },
});

/** A Delta table commits to its store, and an Iceberg table to its catalog. */
const ANY_COMMIT = ({ method, path }) =>
  method === 'PUT'
    ? /_delta_log\/\d+\.json$/.test(path)
    : method === 'POST' && /^\/v1\/.*\/tables\/./.test(path);
const MAIN_COMMIT = (request) => ANY_COMMIT(request) && !request.path.includes('_dead_letters');
const DEAD_LETTER_COMMIT = (request) => ANY_COMMIT(request) && request.path.includes('_dead_letters');

class Scene {
  produced = 0;
  instances = [];

  constructor(
    readonly broker,
    readonly network,
    readonly topic,
    readonly store,
    readonly location = store.location,
  ) {}

  /** Each instance has a proxy of its own, so that a fault can be aimed at it. */
  async startInstance(index) {
    const proxy = await startS3Proxy(this.store.server);
    const { catalog, ...place } = this.store.table ?? { location: this.location };
    const commits = catalog ? await startS3Proxy(catalog.uri) : proxy;
    const table = {
      ...place,
      catalog: catalog && { uri: commits.endpoint },
      columns: { id: 'long', shard: 'int' },
      partitionBy: ['shard'],
    };
    const config = writeConfig({
      kafka: { brokers: this.topic.brokers, sessionTimeout: '3s' },
      storage: this.store.settings(proxy.endpoint),
      pipelines: [{ name: 'chaos', source: { topic: this.topic.name }, table, flush: { interval: '200ms' } }],
    });
    this.instances[index] = { proxy, commits, config, process: startWeir(['ingest', '-c', config]) };
  }

  async burst() {
    const ids = Array.from({ length: BURST }, () => this.produced++);
    await produce(this.topic, ids.map(recordOf));
  }

  /** Produces until a fault has hit. One that never does fails the test. */
  async burstUntil(hasHit) {
    for (let bursts = 0; bursts < 30; bursts++) {
      await this.burst();
      if (await eventually(hasHit, { timeoutMs: 2000 }).catch(() => false)) return;
    }
    throw new Error(
      `A fault never hit:\n${this.instances.map(({ process }) => process.stderr.slice(-1500))}`,
    );
  }

  async hold(proxy, match, what) {
    const hold = proxy.hold(match, what);
    let isReached = false;
    void hold.reached.then(() => {
      isReached = true;
    });
    await this.burstUntil(() => isReached);
    return hold;
  }

  groupOf(members) {
    return eventually(async () =>
      expect(await describeGroup(GROUP, this.topic.brokers)).toEqual({ state: 'Stable', members }),
    );
  }

  caughtUp() {
    const ends = Array(PARTITIONS).fill(this.produced / PARTITIONS);
    return eventually(async () => expect(await this.topic.groupOffsets(GROUP)).toEqual(ends));
  }
}

const timesLogged = ({ process }, text) => process.stderr.split(text).length - 1;

const FAULTS = {
  /** Its commit reaches the store only after it has died. */
  async killWithCommitUnderWay(scene, index) {
    const hold = await scene.hold(scene.instances[index].commits, MAIN_COMMIT, 'request');
    expect(await scene.instances[index].process.stop('SIGKILL')).toMatchObject({ signal: 'SIGKILL' });
    await scene.startInstance(index);
    await scene.burst();
    await scene.instances[index].process.waitForLine('Assigned');
    await hold.release();
  },

  async killBetweenTheTwoTables(scene, index) {
    await scene.hold(scene.instances[index].commits, DEAD_LETTER_COMMIT, 'request');
    expect(await scene.instances[index].process.stop('SIGKILL')).toMatchObject({ signal: 'SIGKILL' });
    await scene.startInstance(index);
    await scene.instances[index].process.waitForLine('Assigned');
  },

  /** It wakes holding a batch that the others have since committed. */
  async freeze(scene, index) {
    const victim = scene.instances[index];
    const hold = await scene.hold(victim.proxy, { method: 'PUT', path: /shard=/ }, 'reply');
    const dropsBefore = timesLogged(victim, 'batch is dropped');
    victim.process.signal('SIGSTOP');
    await hold.release();
    await scene.burst();
    await scene.caughtUp();
    victim.process.signal('SIGCONT');
    await eventually(() => timesLogged(victim, 'batch is dropped') > dropsBefore);
  },

  async loseReplies(scene, index) {
    const { proxy, commits } = scene.instances[index];
    const faults = [
      commits.inject(MAIN_COMMIT, 'drop-reply'),
      commits.inject(MAIN_COMMIT, '500-after-saving'),
      commits.inject(ANY_COMMIT, 'drop-reply', 2),
      commits.inject(ANY_COMMIT, '409'),
      proxy.inject({ method: 'PUT', path: /\.parquet$/ }, 'drop-reply'),
      commits.inject({ method: 'GET' }, '503', 2),
    ];
    await scene.burstUntil(() => faults.every(({ hits }) => hits > 0));
  },

  async restartBroker(scene) {
    await scene.burst();
    await scene.broker.stop('SIGKILL');
    await eventually(() => scene.instances.every((each) => timesLogged(each, 'Cannot reach Kafka') > 0));
    await scene.broker.start();
    await eventually(() => scene.topic.offsets());
  },

  /** Until every instance has said that Kafka is not answering. */
  async swallowTraffic(scene) {
    await scene.burst();
    const silences = () => scene.instances.map((each) => timesLogged(each, 'no answer in'));
    const before = silences();
    scene.network.swallow();
    await eventually(() => silences().every((count, index) => count > before[index]));
    scene.network.heal();
  },
};

function readDeltaIds(location) {
  return runPython(
    `column = lambda location, name: read_table(location, sql=f"select {name} from t")[name].to_pylist()
result = {"rows": sorted(column(input, "id")), "dead": sorted(map(int, column(input + "/_dead_letters", "key")))}`,
    location,
  );
}

const onMinio = () => ({ location: s3Location('chaos'), settings: (endpoint) => ({ s3: { endpoint } }) });

export async function runChaos({ seed, rounds, store = onMinio() }) {
  const port = await freePort();
  const network = await startTcpProxy(port);
  const broker = await startPrivateBroker({ port, advertise: network.address });
  const scene = new Scene(
    broker,
    network,
    await createTopic({ partitions: PARTITIONS, brokers: network.address }),
    store,
  );
  for (let index = 0; index < INSTANCES; index++) await scene.startInstance(index);

  const names = Object.keys(FAULTS);
  const victims = fc.array(fc.nat(INSTANCES - 1), { minLength: names.length, maxLength: names.length });
  const round = fc.tuple(fc.shuffledSubarray(names, { minLength: names.length }), victims);
  for (const [order, indexes] of fc.sample(round, { seed, numRuns: rounds })) {
    for (const [step, name] of order.entries()) {
      await scene.groupOf(INSTANCES);
      await FAULTS[name](scene, indexes[step]);
    }
  }
  await scene.burst();
  await scene.caughtUp();
  for (const { process } of scene.instances) expect(await process.stop()).toMatchObject({ code: 0 });

  const { rows, dead } = await (store.readIds ?? readDeltaIds)(scene.location);
  const ids = [...Array(scene.produced).keys()];
  expect(rows).toEqual(ids.filter((id) => !isBad(id)));
  expect(dead).toEqual(ids.filter(isBad));

  for (const each of ['proxy', 'commits']) scene.instances[0][each].heal();
  const [verdict] = JSON.parse(
    (await weir(['verify', '--json', '-c', scene.instances[0].config])).stdout,
  ).pipelines;
  expect(verdict).toMatchObject({
    records: ids.length,
    deadLetters: dead.length,
    faults: [],
    notChecked: [],
  });
  return { rows };
}
