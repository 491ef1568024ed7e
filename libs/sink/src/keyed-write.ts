/** What keyed records do to the table's rows and to its merge state. It lasts for all attempts at one commit. */

import type { Deletion } from '@weir/maintenance';
import { Merge, type MergeState, readMergeState, swapMergeState } from '@weir/merge';
import type { EventFacts, Truncate } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { Definition, Snapshot } from '@weir/table';
import type { RowsChange } from './commit-records.ts';
import type { PipelineTable } from './pipeline-table.ts';
import { identitiesOf, withEchoes, withEvents } from './replica/event-state.ts';
import { formerKeys } from './replica/former-keys.ts';
import { repayMovedValues, withoutOldMoves } from './replica/moved-values.ts';
import { assertApplicable, deletionFor, isApplied, removeRows } from './replica/truncates.ts';
import type { UploadedRecords } from './upload-records.ts';

/** As the table has it, and with what the records' events add. */
interface MergeStates {
  readonly before: MergeState;
  readonly after: MergeState;
}

export class KeyedWrite {
  private readonly events: readonly EventFacts[];
  private merge: Merge | undefined;
  private truncation: { readonly truncate: Truncate; readonly deletion: Deletion } | undefined;

  /** A piece is replaced in `pieces` when it is uploaded again. */
  constructor(
    private readonly table: PipelineTable,
    private readonly definition: Definition,
    private readonly pieces: readonly UploadedRecords[],
  ) {
    this.events = pieces.flatMap(({ records }) => records.events ?? []);
  }

  /** How often another writer's commit changed what the merge had to do. */
  get recomputes(): number {
    return this.merge?.recomputes ?? 0;
  }

  /** A truncate has a commit of its own, which is right whether or not the batch follows. True if one was tried. */
  async triesTruncate(snapshot: Snapshot): Promise<boolean> {
    const { table } = this;
    const all = this.events.flatMap(({ truncates }) => truncates);
    if (all.length === 0) return false;
    const { before, after } = await this.statesAt(snapshot);
    const truncate = all.findLast((each) => !isApplied(each, before));
    if (!truncate) return false;
    assertApplicable(truncate, snapshot, (await table.stateOrDraft()).plan, after);
    if (this.truncation?.truncate !== truncate)
      this.truncation = { truncate, deletion: deletionFor(table, truncate) };
    await removeRows(table, snapshot, this.truncation.deletion, {
      before,
      after: { ...before, truncate: truncate.stamp },
      cause: `from before a truncate of ${truncate.source}`,
    });
    return true;
  }

  async plan(snapshot: Snapshot): Promise<RowsChange> {
    const { mergeContext } = this.table;
    const { before, after } = await this.statesAt(snapshot);
    const pieces = this.pieces.filter(({ records }) => records.changes?.kinds.length);
    // While the claim holds, so does what the table says of the batch's own partitions.
    if (!this.merge) {
      const changes = pieces.map(({ records }) => withEchoes(records.changes!, records.events, before));
      const identities = identitiesOf(this.events, before);
      const former = identities && (await formerKeys(mergeContext, snapshot, identities));
      if (former) changes.push(former);
      if (changes.length > 0) this.merge = new Merge(mergeContext, this.definition, changes);
    }
    const plan = await this.merge?.plan(
      snapshot,
      pieces.map(({ adds }) => adds),
      after,
    );
    const ledger = await swapMergeState(mergeContext, snapshot, before, plan?.state ?? after);
    return { change: { ...plan?.change, ...ledger }, merged: plan?.counts };
  }

  /** The records are in the table whatever happens here. An ingester comes back to this. */
  async afterCommit(): Promise<void> {
    if (!this.pieces.some(({ records }) => records.changes?.moves)) return;
    await repayMovedValues(this.table).catch((error: unknown) => {
      if (!(error instanceof WeirError)) throw error;
      this.table.logger.warn(
        `Rows with a new primary key are yet to get their large values: ${error.message}`,
      );
    });
  }

  private async statesAt(snapshot: Snapshot): Promise<MergeStates> {
    const before = await readMergeState(this.table.mergeContext, snapshot);
    return { before, after: this.events.reduce(withEvents, withoutOldMoves(before, snapshot)) };
  }
}
