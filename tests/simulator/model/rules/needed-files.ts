/** Nothing that a retained version or a pending dead letter needs is deleted, and one name has one content. */
import type { StoreChange } from '../../world/bucket.ts';
import { isSlot, numberAt, pendingKeys } from '../entries.ts';
import { IcebergModel } from '../iceberg-model.ts';
import type { Model, Rule } from '../model.ts';
import type { ObservedCommit } from '../table-model.ts';
import { Violation } from '../violation.ts';

const RULE = 'nothing needed is deleted';
const OLDEST_SPARED = 'weir:oldest-spared-version';

export class NeededFiles implements Rule {
  private readonly contents: Map<string, Uint8Array> = new Map();

  constructor(private readonly model: Model) {}

  afterCommit({ before, after, txns }: ObservedCommit): void {
    for (const [appId, value] of txns) {
      const onlyRises = appId === OLDEST_SPARED || /:(generation|epoch)$/.test(appId) || isSlot(appId);
      if (onlyRises && value < (before.txns.get(appId) ?? 0n)) {
        throw new Violation(RULE, `version ${after.version} lowers ${appId}`);
      }
    }
  }

  afterChange({ key, writer, after }: StoreChange): void {
    // A lost part of a correction shows when it cannot be applied.
    if (key.includes('_delta_log/') || key.startsWith('_weir/corrections/')) return;
    const mayBeReused = /(version-hint\.text|\.metadata\.json)$/.test(key);
    if (after === undefined) {
      const need = this.needFor(key);
      if (need) throw new Violation(RULE, `${writer.name} deleted ${key}, which ${need} needs`);
      this.model.world.count(key.startsWith('_weir/merge/') ? 'deleted: merge state' : 'deleted: data file');
    } else if (!mayBeReused && Buffer.compare(this.contents.get(key) ?? after, after) !== 0) {
      throw new Violation('one name, one content', `${writer.name} gave ${key} other bytes`);
    } else {
      this.contents.set(key, after);
    }
  }

  private needFor(key: string): string | undefined {
    const { main, deadLetters } = this.model;
    if (pendingKeys(main.newest, deadLetters.newest).includes(key)) return 'the outbox';
    const table = key.startsWith(deadLetters.folder) ? deadLetters : main;
    const oldestSpared = numberAt(table.newest, OLDEST_SPARED) ?? 0;
    // Any engine may ask for any snapshot that Iceberg's metadata lists.
    const isIceberg = table instanceof IcebergModel;
    const user = [...table.versions.filter((each) => table.offers(each)), table.newest].findLast(
      ({ version, files, vectors, mergeState }) =>
        (version >= oldestSpared && mergeState.files.includes(key)) ||
        ((version >= oldestSpared || isIceberg) &&
          (files.has(key) || [...vectors.values()].some((vector) => vector.key === key))),
    );
    return (user && `version ${user.version}`) ?? (isIceberg ? table.userOf(key) : undefined);
  }
}
