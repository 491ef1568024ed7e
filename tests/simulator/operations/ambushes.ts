/** Faults aimed at the moments between two steps of a protocol, which faults at random times seldom hit. */
import type { StoreRequest, Trap } from '../world/process-store.ts';
import type { World } from '../world/world.ts';
import { CHORES, LOG_CLEAN_UP, VACUUM } from './chores.ts';
import { throttle } from './faults.ts';
import type { Operation } from './operation.ts';
import { REPLAY, RESET, RESTORE } from './repairs.ts';

type Moment = Omit<Trap, 'spring'>;

const isClaim = ({ verb, key }: StoreRequest): boolean =>
  verb === 'CREATE' && /^(_delta_log.*json$|metadata\/)/.test(key);

const BEFORE_CLAIM: Moment = { moment: 'before', matches: isClaim };
const AFTER_UPLOAD: Moment = {
  moment: 'after',
  matches: ({ verb, key }) => verb === 'PUT' && key.endsWith('.parquet'),
};
const MOMENTS: readonly Moment[] = [
  BEFORE_CLAIM,
  AFTER_UPLOAD,
  { moment: 'after', matches: isClaim },
  { moment: 'after', matches: ({ verb }) => verb === 'LIST' },
  { moment: 'before', matches: ({ verb }) => verb === 'DELETE' },
  { moment: 'before', matches: ({ key }) => key.startsWith('_dead_letters/') },
  { moment: 'before', matches: ({ verb, key }) => verb === 'GET' && key.startsWith('_weir/') },
  { moment: 'before', matches: ({ verb, key }) => verb === 'CREATE' && key.includes('checkpoint') },
];

/** Freezes a process at one of the moments, and has one of the chores run while it is frozen. */
function freezeDuring(name: string, moments: readonly Moment[], chores: readonly Operation[]): Operation {
  return {
    name,
    weight: 2,
    start(world, fleet) {
      const { dice, scheduler, traps } = world;
      traps.push({
        ...dice.pick(moments),
        spring(process) {
          const durationMs = dice.between(2000, 18_000);
          process.freeze(durationMs);
          scheduler.after(durationMs - 1500, () => dice.pick(chores).start(world, fleet));
        },
      });
    },
  };
}

/** Gives the partitions' next owners dead letters of their own to commit. */
function sendBadRecords({ producer, scheduler }: World, afterMs: number): void {
  scheduler.after(afterMs, () => {
    for (const partition of producer.records.keys()) producer.send(partition, ['malformed']);
  });
}

const UNPUBLISHED_DEAD_LETTERS: Operation = {
  name: 'crash between commit and publishing',
  weight: 2,
  start(world) {
    world.traps.push({
      moment: 'before',
      matches: ({ verb, key }) => verb === 'GET' && key.startsWith('_weir/outbox/'),
      spring(process) {
        process.crash();
        throttle(world, '_dead_letters/', 12_000);
        sendBadRecords(world, 0);
      },
    });
  },
};

const BETWEEN_THE_TABLES: Operation = {
  name: 'freeze before reading the dead-letter table',
  weight: 1,
  start(world) {
    world.traps.push({
      moment: 'before',
      matches: ({ verb, key }) =>
        (verb === 'LIST' || key.endsWith('/catalog')) && key.startsWith('_dead_letters/'),
      spring(process) {
        process.freeze(12_000);
        sendBadRecords(world, 1000);
      },
    });
  },
};

export const FREEZE_BETWEEN_STEPS: Operation = freezeDuring('freeze between steps', MOMENTS, [
  ...CHORES,
  RESET,
  RESTORE,
  REPLAY,
]);

export const AMBUSHES: readonly Operation[] = [
  {
    name: 'crash between steps',
    weight: 2,
    start: ({ dice, traps }) => traps.push({ ...dice.pick(MOMENTS), spring: (process) => process.crash() }),
  },
  UNPUBLISHED_DEAD_LETTERS,
  BETWEEN_THE_TABLES,
  FREEZE_BETWEEN_STEPS,
  freezeDuring('VACUUM between upload and commit', [AFTER_UPLOAD, BEFORE_CLAIM], [VACUUM]),
  freezeDuring('log clean-up between listing and claim', [BEFORE_CLAIM], [LOG_CLEAN_UP]),
];
