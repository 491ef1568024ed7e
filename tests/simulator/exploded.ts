/** A run whose records each hold a few items, of which some are rows and some dead letters. */
import type { PipelineConfig } from '@weir/config';
import { nextOffsetAt, numberAt, partitionEntry, pendingKeys } from './model/entries.ts';
import type { Model, Rule } from './model/model.ts';
import { NeededFiles } from './model/rules/needed-files.ts';
import { ReadableLog } from './model/rules/readable-log.ts';
import { TrueOutcomes } from './model/rules/true-outcomes.ts';
import { Violation } from './model/violation.ts';
import { AMBUSHES, FREEZE_BETWEEN_STEPS } from './operations/ambushes.ts';
import { OPTIMIZE, VACUUM } from './operations/chores.ts';
import { FAULTS } from './operations/faults.ts';
import type { Operation } from './operations/operation.ts';
import { REBUILDS } from './operations/rebuilds.ts';
import { REPLAY, RESTORE } from './operations/repairs.ts';
import { produce } from './operations/topic-events.ts';
import { BASE_CONFIG } from './pipeline-config.ts';
import type { ProducedRecord } from './world/producer.ts';
import type { World } from './world/world.ts';

const CORRECTIONS = 'weir:corrections';

/** None to three. A refund fails the check, where the pipeline has it. */
function itemsOf({ id, producedMs }: ProducedRecord): { id: number; kind: string; ts: string }[] {
  const ts = new Date(producedMs).toISOString();
  return Array.from({ length: (id + 3) % 4 }, (_, item) => ({
    id: 10 * id + item,
    kind: (id + item) % 3 === 0 ? 'refund' : 'click',
    ts,
  }));
}

export function exploding(world: World, config: PipelineConfig): PipelineConfig {
  world.producer.wrap = (record) => JSON.stringify({ items: itemsOf(record) });
  world.model.replaceRules([EveryItemOnce, NeededFiles, ReadableLog, TrueOutcomes]);
  const source = { ...config.source!, explode: { text: 'items', origin: 'simulator' } };
  return { ...config, source, checks: BASE_CONFIG.checks };
}

/** Each item up to the table's offsets is one row or one dead letter, published or staged, and there are no others. */
class EveryItemOnce implements Rule {
  constructor(private readonly model: Model) {}

  afterCommit(): void {
    const { main, deadLetters, world } = this.model;
    if (this.isCorrectionPending) return;
    const surplus = new Map<string, number>();
    const tally = (name: string, change: number): void =>
      void surplus.set(name, (surplus.get(name) ?? 0) + change);
    const staged = pendingKeys(main.newest, deadLetters.newest).flatMap((key) => main.recordsIn(key));
    const stored = [...main.rowsOf(main.newest), ...deadLetters.rowsOf(deadLetters.newest), ...staged];
    for (const { partition, offset, item, id } of stored) {
      const record = world.producer.records[partition]!.find((each) => each.offset === offset)!;
      const isAnother = id !== undefined && id !== itemsOf(record)[item!]?.id;
      tally(`${partition}@${offset}#${item}${isAnother ? ` with id ${id}` : ''}`, 1);
    }
    for (const record of world.producer.records.flat()) {
      const { partition, offset, kind, state } = record;
      const start = numberAt(main.newest, partitionEntry(partition, 'start')) ?? 0;
      const isCovered = start <= offset && offset < (nextOffsetAt(main.newest, partition) ?? 0);
      if (!isCovered || state !== 'committed' || kind === 'tombstone') continue;
      for (const item of kind === 'malformed' ? [undefined] : itemsOf(record).keys())
        tally(`${partition}@${offset}#${item}`, -1);
    }
    for (const [name, count] of surplus) {
      if (count !== 0)
        throw new Violation(
          'every item once',
          `version ${main.newest.version} ${count < 0 ? 'lacks' : 'has an extra'} ${name}`,
        );
    }
  }

  awaited(): string | undefined {
    const { main, deadLetters, world } = this.model;
    const { producer } = world;
    if (this.isCorrectionPending || pendingKeys(main.newest, deadLetters.newest).length > 0)
      return 'dead letters are not published';
    const behind = [...producer.records.keys()].find(
      (partition) =>
        nextOffsetAt(main.newest, partition) !== Number(producer.log(partition).offset('high-watermark')),
    );
    return behind === undefined ? undefined : `partition ${behind} is behind`;
  }

  private get isCorrectionPending(): boolean {
    const { main, deadLetters } = this.model;
    return main.newest.txns.get(CORRECTIONS) !== deadLetters.newest.txns.get(CORRECTIONS);
  }
}

/** The rows are committed, and their siblings only staged. */
const KILL_BETWEEN_ITEMS: Operation = {
  name: "kill between a record's rows and its dead letters",
  weight: 8,
  start(world) {
    world.traps.push({
      moment: 'before',
      matches: ({ verb, key }) => verb === 'CREATE' && key.startsWith('_dead_letters/'),
      spring(process) {
        world.count("crash: between a record's rows and its dead letters");
        process.crash();
      },
    });
    produce(world);
  },
};

/** Without those that skip or repeat records on purpose. */
export const EXPLODED_OPERATIONS: readonly Operation[] = [
  KILL_BETWEEN_ITEMS,
  { ...REPLAY, weight: 10 },
  RESTORE,
  OPTIMIZE,
  VACUUM,
  ...REBUILDS,
  ...FAULTS,
  ...AMBUSHES.filter((each) => each !== FREEZE_BETWEEN_STEPS),
];
