/** Follows every change to the bucket, and has each rule judge it. */

import type { WeirError } from '@weir/runtime';
import type { CommitOutcome } from '@weir/table';
import type { StoreChange } from '../world/bucket.ts';
import type { SimulatedProcess } from '../world/simulated-process.ts';
import type { World } from '../world/world.ts';
import { DeltaModel } from './delta-model.ts';
import { isSlot, stagedKey } from './entries.ts';
import { IcebergModel } from './iceberg-model.ts';
import { RULES, RULES_WITH_REUSED_OFFSETS } from './rules/index.ts';
import type { ObservedCommit, TableModel } from './table-model.ts';

/** One promise. Each method throws a Violation if it is broken. */
export interface Rule {
  afterCommit?(commit: ObservedCommit): void;
  /** For every object that is written or deleted, log entries included. */
  afterChange?(change: StoreChange): void | Promise<void>;
  afterOutcome?(call: string, outcome: CommitOutcome): void;
  afterStop?(error: WeirError, process: SimulatedProcess): void;
  /** What must still happen now that the faults have stopped, if anything. */
  awaited?(): string | undefined;
}

export class Model {
  readonly main: TableModel;
  readonly deadLetters: TableModel;
  /** The codes of the stops for which this run has given cause. */
  readonly justifiedStops: Set<string> = new Set();
  private readonly rules: Rule[];

  constructor(
    readonly world: World,
    readonly reusesOffsets: boolean,
  ) {
    const Format = world.home === 'delta' ? DeltaModel : IcebergModel;
    this.main = new Format('', world.bucket);
    this.deadLetters = new Format('_dead_letters/', world.bucket);
    this.rules = (reusesOffsets ? RULES_WITH_REUSED_OFFSETS : RULES).map((Kind) => new Kind(this));
  }

  replaceRules(kinds: typeof RULES): void {
    this.rules.splice(0, Infinity, ...kinds.map((Kind) => new Kind(this)));
  }

  addRule(rule: Rule): void {
    this.rules.push(rule);
  }

  async follow(changes: readonly StoreChange[]): Promise<void> {
    for (const change of changes) {
      const commit = (await this.main.apply(change)) ?? (await this.deadLetters.apply(change));
      if (commit) await this.noteCommit(commit);
      for (const rule of this.rules) await rule.afterChange?.(change);
    }
  }

  noteOutcome(call: string, outcome: CommitOutcome): void {
    for (const rule of this.rules) rule.afterOutcome?.(call, outcome);
  }

  noteStop(error: WeirError, process: SimulatedProcess): void {
    for (const rule of this.rules) rule.afterStop?.(error, process);
  }

  awaited(): string[] {
    return this.rules.flatMap((rule) => rule.awaited?.() ?? []);
  }

  private async noteCommit(commit: ObservedCommit): Promise<void> {
    const isMain = commit.table === this.main;
    const name = `${isMain ? 'version' : 'dead-letter version'} ${commit.after.version}`;
    this.world.count(`commit: ${isMain ? commit.operation : 'dead letters'}`);
    if (this.world.isTracing) this.world.trace('TABLE', `${name} = ${describe(commit)}`);
    for (const slot of isMain ? [...commit.txns.keys()].filter(isSlot) : []) {
      await this.main.readFile(stagedKey(commit.after, slot), name);
    }
    for (const rule of this.rules) rule.afterCommit?.(commit);
  }
}

function describe({ operation, call, added, removed, txns }: ObservedCommit): string {
  const entries = [...txns].map(([appId, value]) => `${appId.replace(/^weir:(main:)?/, '')}=${value}`);
  return [`${operation} (${call}) +${added.length} -${removed.length} files`, ...entries].join(' ');
}
