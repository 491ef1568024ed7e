/** An operator rebuilds a span of time, with other settings, while the ingesters run. */
import { retryTransient } from '@weir/runtime';
import { rebuildRange } from '../../../libs/operations/src/rebuild/rebuild.ts';
import { stagedLetterReader } from '../model/rebuilds.ts';
import { redrawSettings } from '../pipeline-config.ts';
import { command } from './command.ts';
import type { Operation } from './operation.ts';
import { produce } from './topic-events.ts';

const REBUILD: Operation = {
  name: 'rebuild',
  weight: 3,
  start(world, fleet) {
    const { dice, model, scheduler } = world;
    const { reusesOffsets } = model;
    const drawn = { ...redrawSettings(fleet.config, dice), table: fleet.config.table };
    // Where offsets are used again, the model knows only that no row may go.
    const config = reusesOffsets ? { ...drawn, filter: undefined, checks: [] } : drawn;
    const nowMs = Math.floor(scheduler.wallMs);
    const range = {
      fromMs: nowMs - dice.pick([60_000, dice.between(1000, 15_000)]),
      toMs: nowMs + dice.pick([60_000, -dice.between(0, 900)]),
      // The model knows a keyed table's late records only as dead letters.
      addsMissing: config.write.mode === 'append' && dice.chance(0.3),
      maxBatchBytes: dice.pick([300, 1 << 20]),
    };
    model.addRule(stagedLetterReader(model));
    world.spawn(
      command(
        'rebuild',
        config,
        ({ process: { env, signal }, access }) =>
          rebuildRange(env, {
            ...range,
            config,
            access,
            cluster: env.connectKafka(),
            retry: (request) =>
              retryTransient({ ...env, policy: { ...config.commit, retries: 3 }, signal }, request),
          }),
        reusesOffsets ? ['kafka_log_truncated'] : [],
      ),
    );
  },
};

const OVERTAKEN_REBUILD: Operation = {
  name: 'batches between the upload and the commit of a rebuild',
  weight: 3,
  start(world, fleet) {
    world.traps.push({
      moment: 'after',
      matches: ({ verb, key }) => verb === 'PUT' && /part-\w{12,16}-\d+-\d+-/.test(key),
      spring(process) {
        process.freeze(7000);
        produce(world);
      },
    });
    REBUILD.start(world, fleet);
  },
};

export const REBUILDS: readonly Operation[] = [REBUILD, OVERTAKEN_REBUILD];
