/**
 * The rows that a repeated snapshot did not send. The source may have lost them while nothing was captured, or the
 * snapshot may have been filtered. The events look alike, so the config must say.
 */
import { selectorOf } from '@weir/config';
import { isBeforeEvent, parseStamp } from '@weir/formats';
import { Deletion, rowTest } from '@weir/maintenance';
import {
  type MergeState,
  readMergeState,
  type SnapshotEnd,
  type SourceTable,
  swapMergeState,
} from '@weir/merge';
import { isRepeated } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import { isOutdatedRead, type Snapshot } from '@weir/table';
import type { PipelineTable } from '../pipeline-table.ts';
import { removeRows } from './truncates.ts';

export type EndedSnapshot = SourceTable & { readonly snapshotEnd: SnapshotEnd };

/** Of this pipeline's topics: those that have ended, and whose older rows are not yet dealt with. */
export async function endedSnapshots(
  table: PipelineTable,
  topics: readonly string[],
): Promise<EndedSnapshot[]> {
  const { snapshot, config } = table;
  if (!snapshot || config.write.mode !== 'upsert') return [];
  const { sources } = await readMergeState(table.mergeContext, snapshot);
  return sources.filter(
    (source): source is EndedSnapshot => !!source.snapshotEnd && topics.includes(source.topic),
  );
}

export function staleRowsError(
  { config }: Pick<PipelineTable, 'config'>,
  { name }: SourceTable,
  rows: number,
): WeirError {
  const those = rows === 1 ? '1 older row' : `${rows} older rows`;
  const message = `A snapshot of ${name} has ended, and ${selectorOf(config)} has ${those} that it did not send`;
  return new WeirError('stop', 'rows_not_in_snapshot', message, {
    hint: 'If it was of the whole table, set write.afterSnapshot: remove. If it was filtered, set write.afterSnapshot: keep.',
  });
}

function staleRows(table: PipelineTable, source: EndedSnapshot, { sources }: MergeState): Deletion {
  const { topic, snapshotEnd } = source;
  const end = parseStamp(snapshotEnd.stamp);
  const hadAnother = isRepeated(source);
  const isAlone = sources.filter((each) => each.topic === topic && each.feeds).length === 1;
  return new Deletion(table.mergeContext, (definition) => {
    const hasTopics = definition.fields.some(({ name }) => name.toLowerCase() === '_kafka_topic');
    return rowTest(
      definition,
      ['_position', '_kafka_topic', '_kafka_timestamp'],
      ([position, from, arrived]) => {
        const row = parseStamp(position as string | null);
        const arrivedMicros = arrived === null ? undefined : Number(arrived);
        // A transaction that was open during the snapshot has a lower position, but is sent after it.
        if ((hasTopics && from !== topic) || (arrivedMicros ?? 0) > snapshotEnd.timestampMs * 1000)
          return false;
        if (row.source === undefined)
          return isAlone && row.position !== end.position && isBeforeEvent(row, end, arrivedMicros);
        if (!row.isRead || row.position === '')
          return end.position !== '' && isBeforeEvent(row, end, arrivedMicros);
        // Every row of one snapshot has the same position.
        return hadAnother && row.position !== end.position && isBeforeEvent(row, end, arrivedMicros);
      },
    );
  });
}

/** For a snapshot whose end every partition has passed. Follows `write.afterSnapshot`. */
export async function settleSnapshot(table: PipelineTable, ended: EndedSnapshot): Promise<void> {
  let deletion: Deletion | undefined;
  // Each further turn follows another writer's commit.
  for (let isSettled = false; !isSettled; ) {
    const snapshot = (await table.refresh())!;
    try {
      const before = await readMergeState(table.mergeContext, snapshot);
      const source = before.sources.find((each) => isSameEnd(each, ended)) as EndedSnapshot | undefined;
      if (!source) return;
      deletion ??= staleRows(table, source, before);
      isSettled = await attempt(table, snapshot, before, source, deletion);
    } catch (error) {
      if (!(await isOutdatedRead(error, snapshot, () => table.refresh()))) throw error;
    }
  }
}

function isSameEnd({ topic, name, snapshotEnd }: SourceTable, ended: EndedSnapshot): boolean {
  const { partition, offset } = ended.snapshotEnd;
  return (
    topic === ended.topic &&
    name === ended.name &&
    snapshotEnd?.partition === partition &&
    snapshotEnd.offset === offset
  );
}

async function attempt(
  table: PipelineTable,
  snapshot: Snapshot,
  before: MergeState,
  source: EndedSnapshot,
  deletion: Deletion,
): Promise<boolean> {
  const { afterSnapshot } = table.config.write;
  const withEnd = (snapshotEnd: SnapshotEnd | undefined): MergeState => ({
    ...before,
    sources: before.sources.map((each) => (each === source ? { ...source, snapshotEnd } : each)),
  });
  const rows = afterSnapshot === 'keep' || !source.feeds ? 0 : (await deletion.count(snapshot)).rowsDeleted;
  if (rows > 0 && afterSnapshot === 'remove') {
    const cause = `that a snapshot of ${source.name} did not send`;
    return removeRows(table, snapshot, deletion, { before, after: withEnd(undefined), cause });
  }
  // The count is recorded, so that `weir status` can tell why the pipeline has stopped.
  const after = withEnd(rows > 0 ? { ...source.snapshotEnd, staleRows: rows } : undefined);
  const { txns, expects } = await swapMergeState(table.mergeContext, snapshot, before, after);
  const outcome = await table.commit(snapshot, {
    operation: 'END SNAPSHOT',
    notes: { pipeline: table.config.name },
    txns,
    expects,
  });
  if (rows > 0) throw staleRowsError(table, source, rows);
  return outcome.kind === 'committed';
}
