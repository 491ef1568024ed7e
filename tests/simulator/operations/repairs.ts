/** What an operator does to a table while its ingesters run. */
import type { PipelineConfig } from '@weir/config';
import { type ResetTarget, replayDeadLetters, resetOffsets, restoreTable } from '@weir/operations';
import { lockTable } from '@weir/table';
import { nextOffsetAt } from '../model/entries.ts';
import { TOPIC } from '../world/producer.ts';
import type { Program } from '../world/world.ts';
import { command } from './command.ts';
import type { Operation } from './operation.ts';

const OPERATOR_LOOKS_EVERY_MS = 4000;

export function reset(config: PipelineConfig, to: ResetTarget, allowDuplicates: boolean): Program {
  return command(
    'reset',
    config,
    ({ process, table }) =>
      resetOffsets({
        table,
        cluster: process.env.connectKafka(),
        pipeline: config.name,
        topics: [TOPIC],
        to,
        allowDuplicates,
        execute: true,
        retry: table.retry,
      }),
    ['would_duplicate', 'offset_out_of_range'],
  );
}

export const RESET: Operation = {
  name: 'reset',
  weight: 2,
  start(world, { config }) {
    const { dice, producer } = world;
    const partition = dice.between(0, producer.partitionCount - 1);
    const offset = BigInt(dice.between(0, Number(producer.log(partition).offset('last-stable'))));
    const one = { offsets: new Map([[partition, offset]]) };
    world.spawn(reset(config, dice.pick<ResetTarget>(['earliest', 'latest', one, one]), dice.chance(0.8)));
  },
};

export const RESTORE_REFUSALS: readonly string[] = [
  'version_not_spared',
  'restore_files_missing',
  'no_such_version',
];

export const RESTORE: Operation = {
  name: 'restore',
  weight: 2,
  start(world, { config }) {
    const newest = Math.max(0, world.model.main.newest.version);
    const request = { location: config.table.location, version: world.dice.between(newest >> 1, newest) };
    world.spawn(
      command(
        'restore',
        config,
        ({ process, access }) => restoreTable(process.env, { ...request, access }),
        RESTORE_REFUSALS,
      ),
    );
  },
};

export const REPLAY: Operation = {
  name: 'dead-letter replay',
  weight: 2,
  start(world, fleet) {
    // Without the check, refunds become rows. Malformed records stay where they are.
    const config = { ...fleet.config, checks: [] };
    world.spawn(
      command('replay', config, ({ process, access }) => replayDeadLetters(process.env, { config, access })),
    );
  },
};

const LOCK: Operation = {
  name: 'maintenance lock',
  weight: 1,
  start(world, { config }) {
    const untilMs = world.scheduler.wallMs + world.dice.between(1000, 8000);
    const lock = { owner: 'operator', reason: 'maintenance', untilMs };
    world.spawn(command('lock', config, ({ table }) => lockTable(table, lock)));
  },
};

/** Kafka drops old records. Only if the table then needs them may a pipeline stop, and an operator skips them. */
export const EXPIRY: Operation = {
  name: 'topic retention',
  weight: 1,
  start(world, fleet) {
    const { dice, model, producer, scheduler } = world;
    const partition = dice.between(0, producer.partitionCount - 1);
    const log = producer.log(partition);
    log.deleteBefore(BigInt(dice.between(Number(log.offset('earliest')), Number(log.offset('last-stable')))));
    const isOvertaken = (): boolean =>
      (nextOffsetAt(model.main.newest, partition) ?? Infinity) < log.offset('earliest');
    const justifyStop = (): void => {
      if (isOvertaken()) model.justifiedStops.add('kafka_data_lost');
    };
    const look = (): void => {
      const to = { offsets: new Map([[partition, log.offset('earliest')]]) };
      if (isOvertaken()) world.spawn(reset(fleet.config, to, false));
      scheduler.after(OPERATOR_LOOKS_EVERY_MS, look);
    };
    justifyStop();
    model.addRule({ afterCommit: justifyStop });
    scheduler.after(OPERATOR_LOOKS_EVERY_MS, look);
  },
};

export const REPAIRS: readonly Operation[] = [RESET, RESTORE, REPLAY, LOCK, EXPIRY];
