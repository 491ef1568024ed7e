/** Two ingesters and two compactors, with VACUUM at zero retention all the time, killed and frozen at random. */
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import {
  createTopic,
  produce,
  runPython,
  runWeir,
  s3Location,
  startWeir,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const BAD_EVERY = 17;
const RECORDS_PER_TICK = 20;
const TICK_MS = 100;
/** Time enough, after a fault, for a restarted process to get to work on a busy machine. */
const CALM_MS = 1500;
const SESSION_MS = 6000;
const OVERTIME_MS = 100_000;

const LOSS = /missing_file|unreadable_file|dead_letters_missing/;

const JUDGE = `
  from deltalake import DeltaTable
  def look(location, column):
      history = DeltaTable(location, storage_options=storage_options(location)).history()
      rows = read_table(location, "delta-rs", f"select {column} as id from t order by 1")
      return {"ids": rows["id"].to_pylist(), "operations": [entry["operation"] for entry in history]}
  result = [look(input, "id"), look(input + "/_dead_letters", "cast(key as varchar)")]
`;

function configure(topic: string, location: string) {
  const pipeline = {
    name: uniqueName(),
    source: { topic },
    table: {
      location,
      columns: { id: 'long', day: 'date' },
      partitionBy: ['day'],
      properties: { 'delta.deletedFileRetentionDuration': 'interval 0 seconds' },
    },
    flush: { interval: '300ms' },
    commit: { minWait: '10ms', maxWait: '200ms' },
    compaction: { every: '200ms', idleFor: '0s' },
    vacuum: { every: '200ms' },
  };
  return writeConfig({ kafka: { sessionTimeout: `${SESSION_MS}ms` }, pipelines: [pipeline] });
}

export async function runChaos(durationMs: number, seed = process.env.SEED ?? String(Date.now())) {
  console.log(`Faults follow SEED=${seed}`);
  let draws = 0;
  const fraction = () => createHash('sha256').update(`${seed}:${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const topic = await createTopic({ partitions: 4 });
  const location = s3Location();
  const config = configure(topic.name, location);
  const start = (command: string) => ({ command, child: startWeir([command, '-c', config]) });
  const processes = ['ingest', 'ingest', 'compact', 'compact'].map(start);
  let killedLogs = '';
  const logs = () => killedLogs + processes.map(({ child }) => child.stderr).join('');

  let produced = 0;
  const keepProducing = async (forMs: number) => {
    for (const endMs = Date.now() + forMs; Date.now() < endMs; await sleep(TICK_MS)) {
      const records = Array.from({ length: RECORDS_PER_TICK }, () => {
        const id = produced++;
        return {
          key: String(id),
          value: { id: id % BAD_EVERY ? id : 'bad', day: `2024-05-0${1 + (id % 3)}` },
        };
      });
      await produce(topic, records);
    }
  };
  const untilMaintained = async () => {
    const before = logs();
    const hasDone = (what: string) => logs().split(what).length > before.split(what).length;
    for (
      const endMs = Date.now() + OVERTIME_MS;
      !hasDone('Compacted files') || !hasDone('Deleted unused');
    ) {
      expect(Date.now(), `no maintenance:\n${logs().slice(-3000)}`).toBeLessThan(endMs);
      expect(logs()).not.toMatch(LOSS);
      await keepProducing(TICK_MS);
    }
  };
  const strike = async (index: number, fault: 'kill' | 'freeze') => {
    const { command, child } = processes[index]!;
    expect(child.running, child.stderr).toBe(true);
    if (fault === 'kill') {
      killedLogs += (await child.stop('SIGKILL')).stderr;
      processes[index] = start(command);
    } else {
      child.signal('SIGSTOP');
      // Some freezes outlast the session, so that an ingester wakes to find its partitions gone.
      setTimeout(() => child.signal('SIGCONT'), fraction() * 1.3 * SESSION_MS).unref();
    }
  };

  await untilMaintained();
  // In each round, every process is killed once and frozen once.
  for (const endMs = Date.now() + durationMs; Date.now() < endMs; ) {
    const round = [0, 1, 2, 3]
      .flatMap((index) => (['kill', 'freeze'] as const).map((fault) => ({ index, fault, order: fraction() })))
      .sort((a, b) => a.order - b.order);
    for (const { index, fault } of round) {
      await strike(index, fault);
      await keepProducing(CALM_MS * (0.5 + fraction()));
    }
    await untilMaintained();
  }

  const stop = async (command: string) => {
    for (const { child } of processes.filter((each) => each.command === command)) {
      child.signal('SIGCONT');
      expect((await child.stop()).code, child.stderr).toBe(0);
    }
  };
  const caughtUp = await runWeir(['ingest', '--until-caught-up', '-c', config]);
  expect(caughtUp.code, caughtUp.stderr).toBe(0);
  await stop('ingest');
  await stop('compact');
  expect(logs()).not.toMatch(LOSS);

  // Reading every row opens every live file.
  const [main, deadLetters] = await runPython(JUDGE, location);
  const ids = Array.from({ length: produced }, (_, id) => id);
  expect(main.ids).toEqual(ids.filter((id) => id % BAD_EVERY !== 0));
  expect(deadLetters.ids.map(Number).sort((a, b) => a - b)).toEqual(ids.filter((id) => id % BAD_EVERY === 0));
  const count = (operation: string) => main.operations.filter((each) => each === operation).length;
  console.log(`${produced} records, ${count('OPTIMIZE')} OPTIMIZE, ${count('VACUUM START')} VACUUM`);
  expect(Math.min(count('OPTIMIZE'), count('VACUUM START'))).toBeGreaterThan(1);
}
