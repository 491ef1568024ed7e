/** Ingesters in this process, over a store in memory, with ways to pause or fail any one step. */

import { valueAt } from '@weir/columns';
import { parseConfig } from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { loadCodecs } from '@weir/kafka';
import { countRescued, DEAD_LETTER_FOLDER, emptyLedgerChange, nextOffsetOf } from '@weir/ledger';
import { encodeBatch } from '@weir/rows';
import { silentLogger, systemClock, systemRandom, WeirError } from '@weir/runtime';
import { readFileRows } from '@weir/table';
import { onTestFinished, vi } from 'vitest';
import { MemoryKafka } from '../../../libs/kafka/test/memory/memory-kafka.ts';
import { MemoryStore } from '../../../libs/store/test/memory-store.ts';
import { Ingester } from '../src/ingester.ts';

export const LOCATION = 's3://memory/table';
export const COMMIT_KEY = /^_delta_log\/\d+\.json$/;

/** Waits are short, while deadlines, which go by the time, stay as long as they are. */
export const briskClock = {
  nowMs: systemClock.nowMs,
  sleep: (delayMs, signal) => systemClock.sleep(delayMs / 20, signal),
};

const inlineWorkers = {
  count: 2,
  encodeBatch: async (task) => {
    await loadCodecs();
    return encodeBatch(task);
  },
};

export const soon = (check) => vi.waitFor(check, { timeout: 50_000, interval: 10 });
export const span = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
export const storeFault = () => new WeirError('transient', 'store_unavailable', 'no reply');

/** A point at which a step waits. `reached` resolves when the first does. */
export function gate() {
  const point = { open: undefined, reached: undefined, pass: undefined };
  const opened = new Promise((resolve) => {
    point.open = resolve;
  });
  point.reached = new Promise((resolve) => {
    point.pass = () => {
      resolve(undefined);
      return opened;
    };
  });
  return point;
}

/** The object, with some methods replaced. Each replacement gets the real one first. */
function intercepted(target, replacements) {
  return new Proxy(target, {
    get: (_, name) => {
      if (typeof target[name] !== 'function') return target[name];
      const real = target[name].bind(target);
      return (...args) =>
        Object.hasOwn(replacements, name) ? replacements[name](real, ...args) : real(...args);
    },
  });
}

export class World {
  readonly kafka = new MemoryKafka(briskClock);
  readonly store = new MemoryStore(systemClock, LOCATION);

  constructor(
    readonly topic = 'events',
    private readonly connectKafka = () => this.kafka,
  ) {}

  log(partition = 0) {
    return this.kafka.partition({ topic: this.topic, partition });
  }

  /** One batch, of a record for each id. */
  append(ids, partition = 0, producerId = undefined) {
    const records = ids.map((id) => ({ value: JSON.stringify({ id }) }));
    this.log(partition).append(records, producerId);
  }

  config(settings = {}) {
    const pipeline = {
      name: 'main',
      flush: { interval: '20ms' },
      ...settings,
      source: { topic: this.topic, groupId: this.topic, ...settings.source },
      table: { location: LOCATION, columns: { id: 'long' }, ...settings.table },
    };
    return parseConfig(JSON.stringify({ kafka: { brokers: 'unused:9092' }, pipelines: [pipeline] }))
      .pipelines[0];
  }

  /** `store`, `deadLetterStore` and `cluster` replace methods, and may be changed while it runs. */
  start(
    settings = {},
    { untilCaughtUp = false, sessionTimeoutMs = 6000, env: ownEnv = {}, ...replacements } = {},
  ) {
    const faults = { store: {}, deadLetterStore: {}, cluster: {}, ...replacements };
    const logs = [];
    const note = (message) => logs.push(message);
    const logger = { ...silentLogger, info: note, warn: note, error: note, child: () => logger };
    const env = {
      clock: briskClock,
      random: systemRandom,
      logger,
      workers: inlineWorkers,
      connectKafka: () => intercepted(this.connectKafka(), faults.cluster),
      openTable: (location, access) => {
        const store = intercepted(
          this.storeAt(location),
          location.endsWith(DEAD_LETTER_FOLDER) ? faults.deadLetterStore : faults.store,
        );
        return new DeltaTable({ store, clock: env.clock, random: systemRandom, ...access });
      },
      ...ownEnv,
    };
    const stopping = new AbortController();
    const options = { sessionTimeoutMs, untilCaughtUp, signal: stopping.signal };
    const ingester = new Ingester([this.config(settings)], env, options);
    const ended = ingester.run();
    ended.catch(() => {});
    onTestFinished(() => stopping.abort());
    const stop = () => {
      stopping.abort();
      return ended;
    };
    return { ...faults, logs, ended, stop, ingester, progress: () => ingester.progress[0] };
  }

  catchUp(settings = {}, replacements = {}) {
    return this.start(settings, { ...replacements, untilCaughtUp: true }).ended;
  }

  storeAt(location) {
    return location === LOCATION ? this.store : this.store.child(location.slice(LOCATION.length + 1));
  }

  open(store = this.store) {
    const retry = { retries: 50, minWaitMs: 1, maxWaitMs: 5 };
    return new DeltaTable({ store, clock: systemClock, random: systemRandom, logger: silentLogger, retry });
  }

  get tables() {
    return { main: this.open(), deadLetters: this.open(this.store.child(DEAD_LETTER_FOLDER)) };
  }

  async nextOffset(partition = 0) {
    const snapshot = await this.open().load();
    const nextOffset = snapshot && nextOffsetOf(snapshot.txns, 'main', { topic: this.topic, partition });
    return nextOffset === undefined ? undefined : Number(nextOffset);
  }

  /** Waits until the table needs this offset next. */
  reaches(nextOffset, partition = 0) {
    return soon(async () => {
      const found = await this.nextOffset(partition);
      if (found !== nextOffset) throw new Error(`The table needs offset ${found}, not ${nextOffset}`);
    });
  }

  /** Counts values as rescued, as a commit of them would. */
  async rescue(values) {
    const table = this.open();
    for (;;) {
      const snapshot = await table.load();
      const ledger = emptyLedgerChange();
      countRescued(ledger, snapshot.txns, values);
      if ((await table.commit(snapshot, { operation: 'WRITE', ...ledger })).kind === 'committed') return;
    }
  }

  ids(location = LOCATION) {
    return sortedNumbers(this.open(this.storeAt(location)), 'id');
  }

  deadOffsets() {
    return sortedNumbers(this.tables.deadLetters, '_kafka_offset');
  }
}

export function memoryWorld(partitions = 1) {
  const world = new World();
  world.kafka.createTopic(world.topic, partitions);
  return world;
}

async function sortedNumbers(table, column) {
  const snapshot = await table.load();
  const numbers = [];
  for await (const add of snapshot?.liveFiles() ?? []) {
    for await (const rows of readFileRows(table.store, snapshot, add, [column])) {
      for (let row = 0; row < rows.length; row++) numbers.push(Number(valueAt(rows.columns[0], row)));
    }
  }
  return numbers.sort((a, b) => a - b);
}
