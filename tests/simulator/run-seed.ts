/** One seed: a spell of traffic and faults, then calm, in which everything must catch up and stop cleanly. */
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { loadFormat } from '@weir/opener';
import { EXPLODED_OPERATIONS, exploding } from './exploded.ts';
import { Fleet } from './fleet.ts';
import { Violation } from './model/violation.ts';
import { ALTERATIONS } from './operations/alterations.ts';
import { FREEZE_BETWEEN_STEPS } from './operations/ambushes.ts';
import { BUSY_COMPACTOR, ROW_EXPIRY } from './operations/chores.ts';
import { CLEAN_ELECTION, uncleanElections } from './operations/elections.ts';
import { OPERATIONS } from './operations/index.ts';
import { KEYED_OPERATIONS } from './operations/keyed.ts';
import { answerStops, FOREIGN_MAINTENANCE, rollBack } from './operations/other-engines.ts';
import { EXPIRY, RESET, RESTORE } from './operations/repairs.ts';
import { REPLICA_OPERATIONS } from './operations/replica.ts';
import { produce } from './operations/topic-events.ts';
import { addingColumns, drawKeyedTable, drawReplica, drawTable, inIceberg } from './pipeline-config.ts';
import { Connector } from './world/connector.ts';
import { Dice } from './world/dice.ts';
import { World } from './world/world.ts';

/** Late in a day, so that runs cross an hour and a date. */
const START_MS = Date.UTC(2030, 0, 1, 23, 59, 45);
const KEYED_EVERY = 3;
const REPLICA_EVERY = 6;
const DRIFTING_EVERY = 4;
const UNCLEAN_EVERY = 6;
const EXPLODED_EVERY = 24;
const BUSY_EVERY = 20;
/** By the seed's remainder. Seven shares no factor with the others, so each kind of run meets each home. */
const HOMES = [
  'iceberg catalog',
  'delta',
  'delta',
  'delta',
  'iceberg folder',
  'iceberg catalog',
  'iceberg catalog',
] as const;
const BUSY_FLUSH_MS = 500;
const STORM_MS = 20_000;
/** A backlog can take that long at two records a commit, on the slowest store. */
const RECOVERY_LIMIT_MS = 180_000;
const SHUTDOWN_LIMIT_MS = 60_000;
/** How long an idle partition's time waits for a commit of its own. */
const IDLE_COMMIT_MS = 5 * 60_000;

export interface SeedResult {
  readonly seed: number;
  readonly failure: { readonly rule: string; readonly message: string } | undefined;
  readonly counts: Readonly<Record<string, number>>;
  /** Of every object that the run left in the store. */
  readonly digest: string;
}

export async function runSeed(seed: number, onTrace?: (line: string) => void): Promise<SeedResult> {
  await loadFormat('iceberg');
  const dice = new Dice(seed);
  const reusesOffsets = seed % UNCLEAN_EVERY === 5;
  const isBusy = seed % BUSY_EVERY === 3;
  const world = new World({
    dice,
    home: HOMES[seed % HOMES.length]!,
    reusesOffsets,
    startMs: START_MS,
    maxSkewMs: dice.pick([0, 0, 2000, 600_000]),
    storeLatencyMs: isBusy
      ? [5, 30]
      : dice.pick([
          [5, 30],
          [50, 150],
          [5, 400],
        ] as const),
    onTrace,
  });
  const rejections: unknown[] = [];
  const noteRejection = (error: unknown): number => rejections.push(error);
  process.on('unhandledRejection', noteRejection);
  let failure: SeedResult['failure'];
  try {
    const isKeyed = seed % KEYED_EVERY === 0;
    const isReplica = seed % REPLICA_EVERY === 1;
    if (isKeyed || isReplica) world.producer.keyDice = dice;
    if (isReplica) world.producer.connector = new Connector(dice);
    world.producer.drifts = seed % DRIFTING_EVERY === 0;
    const drawn = (isReplica ? drawReplica : isKeyed ? drawKeyedTable : drawTable)(dice);
    const config = world.home === 'delta' ? drawn : inIceberg(drawn, dice);
    const fleet = new Fleet(world, world.producer.drifts ? addingColumns(config) : config);
    if (seed % EXPLODED_EVERY === 2) fleet.config = exploding(world, fleet.config);
    if (isBusy) keepBusy(world, fleet, reusesOffsets);
    await storm(world, fleet, reusesOffsets, seed % HOMES.length === 0 && !reusesOffsets);
    await calm(world, fleet);
    // Node reports them only when its own loop gets a turn.
    await setImmediate();
    if (rejections.length > 0)
      throw new Violation('no needless stop', 'a rejection is unhandled', rejections[0]);
  } catch (error) {
    failure = failureOf(error);
    await setImmediate();
  }
  process.off('unhandledRejection', noteRejection);
  const hash = createHash('sha256');
  for (const [key, bytes] of world.bucket.objects) hash.update(key).update(bytes);
  return { seed, failure, counts: world.counts, digest: hash.digest('hex') };
}

/** Enough commits for files to be merged while more arrive. */
function keepBusy(world: World, fleet: Fleet, reusesOffsets: boolean): void {
  const { dice, scheduler } = world;
  fleet.config = { ...fleet.config, flush: { ...fleet.config.flush, intervalMs: BUSY_FLUSH_MS } };
  for (let atMs = 0; atMs < STORM_MS; atMs += BUSY_FLUSH_MS) scheduler.after(atMs, () => produce(world));
  for (const operation of reusesOffsets ? [BUSY_COMPACTOR] : [BUSY_COMPACTOR, ROW_EXPIRY])
    scheduler.after(dice.between(0, STORM_MS / 2), () => operation.start(world, fleet));
}

async function storm(world: World, fleet: Fleet, reusesOffsets: boolean, rollsBack: boolean): Promise<void> {
  const { dice, producer, scheduler, weather } = world;
  producer.addPartitions(dice.between(1, 3));
  weather.storeFaultRate = dice.pick([0, 0.02, 0.08]);
  produce(world);
  for (let count = dice.pick([1, 2, 2, 3]); count > 0; count--) fleet.addIngester();
  for (let count = dice.between(5, 12); count > 0; count--) {
    scheduler.after(dice.between(0, STORM_MS), () => produce(world));
  }
  // These skip and repeat records on purpose, which the model can follow only by their offsets.
  const barred = reusesOffsets ? [RESET, RESTORE, EXPIRY, ROW_EXPIRY, FREEZE_BETWEEN_STEPS] : [];
  // After a rollback, only the operator who knows of it may move the offsets.
  if (rollsBack) barred.push(RESET, RESTORE, EXPIRY, FREEZE_BETWEEN_STEPS);
  const operations = OPERATIONS.filter((each) => dice.chance(0.5) && !barred.includes(each));
  operations.push(CLEAN_ELECTION);
  if (reusesOffsets) operations.push(uncleanElections(world, fleet));
  if (producer.keyDice) operations.push(...KEYED_OPERATIONS);
  if (producer.connector) operations.push(...REPLICA_OPERATIONS);
  if (producer.drifts) operations.push(...ALTERATIONS);
  if (world.home === 'iceberg catalog') {
    operations.push(...FOREIGN_MAINTENANCE);
    answerStops(world, fleet);
  }
  if (rollsBack && !producer.wrap)
    scheduler.after(dice.between(STORM_MS / 4, STORM_MS), () => rollBack(world, fleet));
  if (producer.wrap) operations.splice(0, Infinity, ...EXPLODED_OPERATIONS);
  for (let count = Math.min(operations.length, dice.between(3, 11)); count > 0; count--) {
    const operation = dice.pickWeighted(operations);
    scheduler.after(dice.between(0, STORM_MS), () => {
      world.trace('OPERATION', operation.name);
      world.count(`operation: ${operation.name}`);
      operation.start(world, fleet);
    });
  }
  await world.run(STORM_MS);
}

async function calm(world: World, fleet: Fleet): Promise<void> {
  const { model, scheduler } = world;
  world.trace('OPERATION', 'no new faults from here on');
  world.isCalm = true;
  world.weather.storeFaultRate = 0;
  world.traps.length = 0;
  scheduler.leap(IDLE_COMMIT_MS + 2 * world.maxSkewMs);
  const isAtRest = (): boolean =>
    world.processes.size === fleet.ingesters.size && model.awaited().length === 0;
  for (let waitedMs = 0; !isAtRest(); waitedMs += 500) {
    if (waitedMs >= RECOVERY_LIMIT_MS) {
      const commands = [...world.processes].filter((process) => !fleet.ingesters.has(process));
      const awaited = [...model.awaited(), ...commands.map(({ name }) => `${name} has not ended`)];
      throw new Violation('progress', `long after the last fault, ${awaited.join(', and ')}`);
    }
    await world.run(500);
  }
  fleet.stop();
  if (!(await world.run(SHUTDOWN_LIMIT_MS, () => fleet.ingesters.size === 0))) {
    throw new Violation('progress', `${[...fleet.ingesters][0]!.name} does not stop when asked`);
  }
}

function failureOf(error: unknown): NonNullable<SeedResult['failure']> {
  if (!(error instanceof Violation)) return { rule: 'simulator', message: String((error as Error).stack) };
  const stack = error.cause instanceof Error ? `\n${error.cause.stack}` : '';
  return { rule: error.rule, message: error.message + stack };
}
