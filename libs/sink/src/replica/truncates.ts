/**
 * A truncate reaches one Kafka partition and concerns the rows of all. So it removes the rows from before its place in
 * the database's log, and is remembered: partitions that are ahead keep theirs, and those behind add none.
 */
import { isBeforeEvent, parseStamp } from '@weir/formats';
import { hasLoads, joinLedgerChanges, registeredPartitions } from '@weir/ledger';
import { Deletion, rowTest } from '@weir/maintenance';
import { type ColumnPath, findColumn, type MergeState, readMergeState, swapMergeState } from '@weir/merge';
import type { EventFacts, RowPlan, Truncate } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';
import type { PipelineTable } from '../pipeline-table.ts';
import { withEvents } from './event-state.ts';

export function isApplied({ stamp }: Truncate, { truncate }: MergeState): boolean {
  return (
    truncate !== undefined && (truncate === stamp || isBeforeEvent(parseStamp(stamp), parseStamp(truncate)))
  );
}

export function deletionFor({ mergeContext }: PipelineTable, { stamp }: Truncate): Deletion {
  const event = parseStamp(stamp);
  return new Deletion(mergeContext, (table) =>
    rowTest(table, ['_position', '_kafka_timestamp'], ([position, arrived]) =>
      isBeforeEvent(
        parseStamp(position as string | null),
        event,
        arrived === null ? undefined : Number(arrived),
      ),
    ),
  );
}

function isTime(column: ColumnPath | undefined): boolean {
  return column?.type.kind.startsWith('timestamp') === true;
}

/** What else has put rows into the table, or may have, or hides which rows are older. */
function otherFeed(
  truncate: Truncate,
  { txns }: Snapshot,
  plan: RowPlan,
  state: MergeState,
): string | undefined {
  const other = registeredPartitions(txns).find(
    ({ pipeline, topic }) => pipeline !== plan.pipeline || topic !== truncate.topic,
  );
  if (other) return `the topic ${other.topic} of the pipeline ${other.pipeline} feeds this table too`;
  if (hasLoads(txns)) return 'files have been loaded into this table too';
  const source = state.sources.find(({ name, feeds }) => feeds && name !== truncate.source);
  if (source) return `the source table ${source.name} feeds this table too`;
  if (plan.declared.some(({ name, from }) => name.toLowerCase() === '_position' && from))
    return 'the config computes _position';
  // A new row's version may start again, and give way to a row that the truncate has yet to remove.
  const [orderBy = '_position'] = plan.write?.orderBy ?? [];
  if (!/^_(position|kafka_offset)$/i.test(orderBy) && !isTime(findColumn(plan.fields, orderBy)))
    return `write.orderBy starts with ${orderBy}, which is no time and so may start again`;
  const { position, timeMicros, source: sourceId } = parseStamp(truncate.stamp);
  // The table remembers one truncate.
  if (state.truncate !== undefined && parseStamp(state.truncate).source !== sourceId)
    return 'another source table of this topic has been truncated too';
  if (position === '' && timeMicros === undefined) return 'the event has neither a position nor a time';
  // Version 0.1 did not note which table a row came from. A topic that is named after one has no other.
  const name = truncate.source.split('.').at(-1)!;
  const isAlone =
    !plan.lacksInferredFlags ||
    truncate.topic.endsWith(`.${name}`) ||
    plan.filter?.text.includes(`'${name}'`);
  return isAlone ? undefined : 'the topic may have carried other source tables before the upgrade';
}

/** `state` includes the truncate's own batch. */
export function assertApplicable(
  truncate: Truncate,
  snapshot: Snapshot,
  plan: RowPlan,
  state: MergeState,
): void {
  const reason = otherFeed(truncate, snapshot, plan, state);
  if (reason === undefined) return;
  const { source, place, position } = truncate;
  const condition = position ? `not (_op = 't' and _position = '${position}')` : "_op <> 't'";
  const message = `The source table ${source} was truncated (${place}), but ${reason}`;
  throw new WeirError('stop', 'source_truncated', message, {
    hint:
      'Give each source table a table of its own, with no write.orderBy. Or remove its rows with weir table delete, and pass the truncate ' +
      `by adding \`${condition}\` to the filter.`,
  });
}

/** Stops as a commit of the events would, and writes nothing. */
export async function assertTruncatesApply(
  table: PipelineTable,
  events: EventFacts | undefined,
): Promise<void> {
  if (!events?.truncates.length) return;
  const { snapshot, plan } = await table.state();
  const state = withEvents(await readMergeState(table.mergeContext, snapshot), events);
  for (const truncate of events.truncates)
    if (!isApplied(truncate, state)) assertApplicable(truncate, snapshot, plan, state);
}

/** One try at a commit that takes rows out for an event of the whole source table, and records that it has. */
export async function removeRows(
  table: PipelineTable,
  snapshot: Snapshot,
  deletion: Deletion,
  {
    before,
    after,
    cause,
  }: { readonly before: MergeState; readonly after: MergeState; readonly cause: string },
): Promise<boolean> {
  const { change, counts } = await deletion.plan(snapshot);
  const ledger = await swapMergeState(table.mergeContext, snapshot, before, after);
  const outcome = await table.commit(snapshot, {
    ...change,
    operation: 'DELETE',
    parameters: { predicate: JSON.stringify([cause]) },
    notes: { pipeline: table.config.name },
    ...joinLedgerChanges(change, ledger),
    // A row that another instance adds meanwhile may be one of them.
    isolationLevel: 'Serializable',
    enforcesRowRules: true,
  });
  if (outcome.kind === 'committed')
    table.logger.info(`Removed the rows ${cause}`, { rows: counts.rowsDeleted });
  return outcome.kind === 'committed';
}
