/** `npm start`: two ingesters on a real broker, one of them killed, the compactor, and an audit of the table. */
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { WeirError } from '@weir/runtime';
import { type Child, runTool, scratchFolder, startKafka } from '../stack/index.ts';
import { BAD_EVERY, DAYS, lastDay, liveEvents, PARTITIONS } from './events.ts';
import { count, say, show, step } from './narration.ts';
import { Scene, TABLE, TOPIC } from './scene.ts';
import { demoWithoutKafka } from './without-kafka.ts';

const WAVE = 10_000;
const TIMEOUT_MS = 120_000;
/** So that a demo left running overnight does not fill the disk. */
const TRICKLE_MINUTES = 30;

async function catchUp(scene: Scene, ingester: Child): Promise<void> {
  const isCaughtUp = async (): Promise<boolean> => (await scene.committed()) === scene.produced;
  await ingester.waitUntil(`${scene.produced} committed events`, isCaughtUp, TIMEOUT_MS);
  say(`The table covers all ${count(scene.produced)} events.`);
}

/** Returns only if a service ends by itself. */
async function keepRunning(scene: Scene, ingester: Child, ingesterPage: string): Promise<number> {
  const { service: compactor, page } = await scene.serve('compact');
  say(`Ingester:  ${ingesterPage}\nCompactor: ${page}`);
  say(`Events trickle in for ${TRICKLE_MINUTES} minutes. Ctrl-C stops everything and deletes the data.`);
  for (let second = 0; second < TRICKLE_MINUTES * 60 && ingester.running && compactor.running; second++) {
    await scene.produce(Math.round(200 + 120 * Math.sin(second / 12)), liveEvents);
    await delay(1000);
  }
  const { code, stderr } = await Promise.race([ingester.exited, compactor.exited]);
  if (code !== 0) say(stderr.split('\n').slice(-5).join('\n'));
  return code ?? 1;
}

await runTool(async (defer) => {
  const flags = process.argv.slice(2);
  if (flags.some((flag) => flag !== '--keep'))
    throw new WeirError('usage', 'bad_flag', 'Usage: npm start [-- --keep]');
  const keep = flags.length > 0;
  const folder = scratchFolder('demo', defer);

  step('Start Apache Kafka');
  const broker = await startKafka(join(folder, 'kafka')).catch((error: unknown) => {
    if (!(error instanceof WeirError)) throw error;
    say(`Kafka cannot be started here. ${error.message}\n${error.hint ?? ''}`);
  });
  if (!broker) return demoWithoutKafka(folder);
  const { brokers } = broker;
  const scene = new Scene(folder, brokers);
  await scene.setUp();
  say(`The broker is at ${brokers}. The topic ${TOPIC} has ${PARTITIONS} partitions.`);

  step('Start two ingesters with this weir.yaml');
  say(scene.config);
  const victim = scene.weir('ingest');
  const { service: survivor, page } = await scene.serve('ingest');
  const shareTheTopic = async (): Promise<boolean> =>
    !victim.running || (await scene.activeIngesters()) === 2;
  await survivor.waitUntil('a group of two', shareTheTopic, TIMEOUT_MS);
  if (!victim.running) await victim.succeeded();
  say(`\nProcesses ${victim.process.pid} and ${survivor.process.pid} share the partitions.`);
  say(`Watch the second on its status page: ${page}`);

  step(`Produce ${count(WAVE)} events from ${DAYS} past days`);
  say(`One in ${count(BAD_EVERY)} has the amount "a lot", and belongs in the dead-letter table.`);
  await scene.produce(WAVE);
  await catchUp(scene, survivor);

  step('Kill one ingester with SIGKILL while more events arrive');
  await scene.produce(WAVE);
  await victim.stop('SIGKILL');
  say(
    `Process ${victim.process.pid} is dead, with ${count(scene.produced - (await scene.committed()))} events not yet committed.`,
  );
  await scene.produce(WAVE);
  say(
    'When its session times out, the other takes its partitions and resumes from the offsets in the table.',
  );
  await catchUp(scene, survivor);
  const sealed = await show(folder, 'wait', '--partition', `day=${lastDay()}`, '--timeout', '2m');
  if (sealed !== 0) return sealed;
  if (!keep) {
    await survivor.stop();
    await survivor.succeeded();
  }

  step('Compact the finished days');
  say('Every flush left a small file in each day. The days are over, so they are sealed and can be merged.');
  const compacted = await show(folder, 'compact', '--once');
  if (compacted !== 0) return compacted;

  step('Audit the table against Kafka, offset by offset');
  const verdict = await show(folder, 'verify');
  if (verdict !== 0) return verdict;

  step('Look at a few rows');
  const shown = await show(folder, 'table', 'head', TABLE);
  if (shown !== 0) return shown;
  if (!keep) {
    console.log('\nTo leave it running and watch the status pages: npm start -- --keep');
    return 0;
  }

  step('Keep running');
  return keepRunning(scene, survivor, page);
});
