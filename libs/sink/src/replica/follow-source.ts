/** Renames and drops a replica's columns as its source has, or stops where the events do not show which it was. */
import { formatFieldPath, valueAt } from '@weir/columns';
import { adjustedName, isBeforeEvent, parseStamp } from '@weir/formats';
import {
  type Alteration,
  type AlterOutcome,
  alterTableCommand,
  type ColumnFates,
  type OpenChange,
  SOURCE_HISTORY_PROPERTY,
  type SourceHistory,
  sourceHistory,
} from '@weir/maintenance';
import { KEY_PROPERTY } from '@weir/merge';
import {
  columnOfField,
  isSameSchema,
  messageInputs,
  named,
  type RowPlan,
  type SourceChange,
  versionOf,
  withSourceSchema,
} from '@weir/rows';
import { hasCode, WeirError } from '@weir/runtime';
import { readFileRows, retryingReader, type Snapshot } from '@weir/table';
import type { PipelineTable } from '../pipeline-table.ts';

/** Between the database's clock and that of whoever wrote a file. */
const MAX_CLOCK_SKEW_MS = 3_600_000;

type Sighting = Omit<OpenChange, 'columns'>;
type Alter = (alteration: Alteration) => Promise<AlterOutcome>;

function recording({ properties }: Snapshot, history: SourceHistory): Alteration {
  return { source: { from: properties[SOURCE_HISTORY_PROPERTY], to: JSON.stringify(history) } };
}

/** Applies a change to the stored rows, and records it in the same commit. `mayDrop` is asked with a column's name. */
async function applyChange(
  snapshot: Snapshot,
  { schema }: Sighting,
  { history, effects, isLatest }: SourceChange,
  mayDrop: (column: string) => boolean,
  alter: Alter,
): Promise<AlterOutcome> {
  const stored = effects.flatMap(([name, fate]) => {
    const column = columnOfField(snapshot.fields, name)?.name;
    return column === undefined ? [] : { path: [column], fate };
  });
  const renames = stored.flatMap(({ path, fate }) =>
    fate === null ? [] : { path, name: adjustedName(fate), field: fate },
  );
  // Rows need their key until the table has another, and the command for that drops it.
  const key = JSON.parse(snapshot.properties[KEY_PROPERTY] ?? '[]') as string[];
  const gone = stored.flatMap(({ path, fate }) => (fate === null && !key.includes(path[0]!) ? path : []));
  // Such as one that the config declared ahead of the rename.
  const displaced = renames
    .flatMap(({ name }) => named(snapshot.fields, name)?.name ?? [])
    .filter((name) => history.tables.length === 1 && !renames.some(({ path }) => path[0] === name));
  const cleared = [...new Set([...gone, ...displaced])].map((name) => [name]);
  const event = parseStamp(schema.at);
  const alteration: Alteration = {
    ...recording(snapshot, history),
    renames: renames.map((each) => (history.tables.length === 1 ? each : { ...each, field: undefined })),
    clears: { paths: cleared, isCleared: (position) => isBeforeEvent(parseStamp(position), event) },
  };
  const isFinal = isLatest && history.tables.length === 1;
  const drops = cleared.filter(([name]) => displaced.includes(name!) || (isFinal && mayDrop(name!)));
  try {
    return await alter({ ...alteration, drops });
  } catch (error) {
    // Another instance has meanwhile shown that the name was added again, so only the older values go.
    if (drops.length > 0 && hasCode(error, 'value_would_change')) return alter(alteration);
    throw error;
  }
}

/** The latest `_position` among the stored rows of an event's source table, if it is later than the event's. */
async function laterStamp(
  table: PipelineTable,
  snapshot: Snapshot,
  stamp: string,
): Promise<string | undefined> {
  if (!snapshot.fields.some(({ name }) => name === '_position')) return undefined;
  const { store, retry } = table.mergeContext;
  const event = parseStamp(stamp);
  let latest = stamp;
  for await (const file of snapshot.liveFiles()) {
    if (file.modificationTime < (event.timeMicros ?? 0) / 1000 - MAX_CLOCK_SKEW_MS) continue;
    for await (const { columns, length } of readFileRows(retryingReader(store, retry), snapshot, file, [
      '_position',
    ])) {
      for (let row = 0; row < length; row++) {
        const text = valueAt(columns[0]!, row) as string | null;
        const stored = parseStamp(text);
        if (stored.source === event.source && isBeforeEvent(parseStamp(latest), stored)) latest = text!;
      }
    }
  }
  return latest === stamp ? undefined : latest;
}

/** Whether a declared column, an expression or the key in the config names the field. */
function isConfigured(plan: RowPlan, name: string): boolean {
  const { write } = plan;
  const read = messageInputs(plan).flatMap(({ path, decoding }) =>
    decoding?.isExact ? [] : path.slice(0, 1),
  );
  return [...read, ...(write?.isKafkaKey ? [] : (write?.key ?? [])), ...(write?.orderBy ?? [])].some(
    (each) => each.toLowerCase() === name.toLowerCase(),
  );
}

/** Returns once the table has the change, or has moved on. Otherwise it records what is open, and stops. */
export async function followSource(table: PipelineTable, sighting: Sighting, alter: Alter): Promise<void> {
  const { snapshot, plan } = await table.state();
  const { source, schema } = sighting;
  const recorded = sourceHistory(snapshot);
  const versions = recorded.tables.find((each) => each.source === source)?.versions ?? [];
  if (
    versionOf(
      versions,
      schema.at,
      versions.map((each) => isSameSchema(each, schema)),
    ) >= 0
  )
    return;
  // The rows of a partition that is ahead may show that the table has since gone back to the columns that it had.
  const later =
    withSourceSchema(recorded, source, schema).isLatest && (await laterStamp(table, snapshot, schema.at));
  const history = later
    ? withSourceSchema(recorded, source, { ...versions.at(-1)!, at: later, oldColumns: 0 }).history
    : recorded;
  const change = withSourceSchema(history, source, schema);
  const { doubts, effects } = change;
  const configured = effects.find(([name, fate]) => fate !== null && isConfigured(plan, name));
  let obstacle = configured && `the config names ${configured[0]}`;
  if (doubts.length === 0 && !obstacle) {
    try {
      const outcome = await applyChange(snapshot, sighting, change, (name) => mayDrop(plan, name), alter);
      if (outcome.kind !== 'too-large') return;
      obstacle = 'that would rewrite more than widenUpTo';
    } catch (error) {
      if (!hasCode(error, 'cannot_alter') && !hasCode(error, 'unsupported_table')) throw error;
      obstacle = (error as WeirError).message;
    }
  }
  const fates = doubts.length > 0 ? doubts : effects;
  const open = { ...sighting, columns: fates.map(([name]) => name) };
  await alter(recording(snapshot, { ...history, open }));
  throw doubts.length > 0 ? undecided(plan, source, doubts) : notFollowed(plan, source, effects, obstacle!);
}

function mayDrop(plan: RowPlan, name: string): boolean {
  return !isConfigured(plan, name) && !plan.table.partitionSources.some(([top]) => top === name);
}

function commandFor({ location }: RowPlan, fates: ColumnFates): string {
  const flags = fates.map(([name, fate]): [string, string] =>
    fate === null
      ? ['--drop', formatFieldPath([name])]
      : ['--rename', `${formatFieldPath([name])}=${formatFieldPath([fate])}`],
  );
  return alterTableCommand(location, flags);
}

function undecided(plan: RowPlan, source: string, doubts: ColumnFates): WeirError {
  const names = doubts.map(([name]) => name);
  const message = `The columns of ${source} have changed, and its events do not show whether ${names.join(', ')} was renamed or dropped`;
  const dropped = names.map((name) => [name, null] as const);
  return new WeirError('stop', 'source_columns_changed', message, {
    hint: `If renamed: ${commandFor(plan, doubts)}\nIf dropped: ${commandFor(plan, dropped)}`,
  });
}

function notFollowed(plan: RowPlan, source: string, effects: ColumnFates, obstacle: string): WeirError {
  const changes = effects.map(([name, fate]) =>
    fate === null ? `dropped ${name}` : `renamed ${name} to ${fate}`,
  );
  const message = `${source} has ${changes.join(' and ')}, and the table cannot follow by itself: ${obstacle}`;
  return new WeirError('stop', 'source_columns_changed', message, {
    hint: `Make any such change in the config, and then run: ${commandFor(plan, effects)}`,
  });
}

/**
 * For `weir table alter`: if the renames and drops are about the change at which a replica has stopped, makes that
 * change as they say. Undefined if they are about something else.
 */
export async function settleSourceChange(
  snapshot: Snapshot,
  planOf: (() => RowPlan) | undefined,
  { renames = [], drops = [], ...others }: Alteration,
  alter: Alter,
): Promise<AlterOutcome | undefined> {
  const history = sourceHistory(snapshot);
  const { open } = history;
  const answers: ColumnFates = [
    ...renames.map(({ path, name }) => [path.join('.'), name] as const),
    ...drops.map((path) => [path.join('.'), null] as const),
  ];
  if (!open || !answers.some(([name]) => open.columns.includes(name))) return undefined;
  const change = withSourceSchema(history, open.source, open.schema, answers);
  const hasMore = others.types?.length || others.partitionBy || others.key;
  if (change.doubts.length > 0 || hasMore || answers.some(([name]) => !open.columns.includes(name))) {
    const message = `A replica has stopped at a change of ${open.source}, which concerns ${open.columns.join(', ')}`;
    throw new WeirError('usage', 'source_change_open', message, {
      hint: 'Name each of these, and nothing else, in a --drop or in a --rename to the name that the source gave it.',
    });
  }
  const isDroppable = (name: string): boolean =>
    planOf ? mayDrop(planOf(), name) : !snapshot.partitionSources.some(([top]) => top === name);
  return applyChange(snapshot, open, change, isDroppable, alter);
}
