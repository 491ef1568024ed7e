/** Works out under which keys the rows of a batch's events were before, so that no row is left behind there. */
import { columnFromValues, formatValue, type Value, valueAt } from '@weir/columns';
import { compareChange, justAfter, parseStamp } from '@weir/formats';
import {
  CHANGE,
  type ColumnPath,
  columnAt,
  findColumn,
  findRows,
  type KeyedChanges,
  type MergeContext,
  type MergeRules,
  rankColumns,
} from '@weir/merge';
import type { Identities, RowIdentity } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';

/** What the table has of one source row. */
interface Holding {
  /** By their own text. There are several only if the Kafka key is no primary key. */
  readonly keys: Map<string, Value[]>;
  /** Of its last change. */
  stamp?: string | undefined;
}

/** By the text of the values that tell a source row. */
type Holders = Map<string, Holding>;

interface LeftKey {
  readonly key: Value[];
  readonly event: RowIdentity;
  /** Of the row as it stood under that key. */
  readonly stamp?: string | undefined;
}

const SEND_WHOLE_ROWS =
  'Remove write.key, so that the primary key is the key. REPLICA IDENTITY FULL on the source table prevents this.';

function holdingOf(holders: Holders, text: string): Holding {
  if (!holders.has(text)) holders.set(text, { keys: new Map() });
  return holders.get(text)!;
}

function textOf(paths: readonly ColumnPath[], values: readonly Value[]): string {
  return JSON.stringify(paths.map(({ type }, index) => formatValue(type, values[index]!)));
}

async function storedHolders(
  context: MergeContext,
  snapshot: Snapshot,
  by: readonly ColumnPath[],
  wanted: readonly Value[][],
  key: readonly ColumnPath[],
): Promise<Holders> {
  const holders: Holders = new Map();
  // The batch may add the very columns, and then no stored row has them.
  const [storedBy, storedKey] = [by, key].map((paths) =>
    paths.flatMap(({ name }) => findColumn(snapshot.fields, name) ?? []),
  );
  if (wanted.length === 0 || storedBy!.length < by.length || storedKey!.length < key.length) return holders;
  const columns = by.map(({ type }, index) =>
    columnFromValues(
      type,
      wanted.map((values) => values[index]!),
    ),
  );
  const { edit, found } = await findRows(context, snapshot, storedBy!, columns);
  const position = findColumn(snapshot.fields, '_position');
  const read = position ? [...storedKey!, position] : storedKey!;
  const names = [...new Set(read.map(({ fields }) => fields[0]!.name))];
  for (const { file, positions, keys } of found) {
    let next = 0;
    for await (const rows of edit.rowsAt(file, positions, names)) {
      const parts = read.map((path) => columnAt(rows.columns[names.indexOf(path.fields[0]!.name)]!, path));
      for (let row = 0; row < rows.length; row++) {
        const holding = holdingOf(holders, textOf(by, wanted[keys[next++]!]!));
        const values = parts.map((column) => valueAt(column, row));
        const [stamp] = values.splice(key.length);
        if (!values.includes(null)) holding.keys.set(textOf(key, values), values);
        if (typeof stamp === 'string') holding.stamp = stamp;
      }
    }
  }
  return holders;
}

function cannotFollow({ partition, offset }: RowIdentity, problem: string, hint: string): WeirError {
  const message = `The change at ${partition ?? 'line'} offset ${offset} ${problem}`;
  return new WeirError('stop', 'key_changed', message, { hint });
}

function isOrdered(rules: MergeRules, { ranks }: RowIdentity): boolean {
  return rules.isByPosition === true && ranks[0] !== null;
}

/** Whether the table must be asked where the event's row is. Another row may have taken the key in `before`. */
function isUnplaced({ rules, primaryKey }: Identities, { key, op, keyBefore }: RowIdentity): boolean {
  if (!key || (op === 'u' && !keyBefore)) return true;
  return (
    primaryKey !== undefined &&
    keyBefore !== undefined &&
    textOf(rules.key, keyBefore) !== textOf(rules.key, key)
  );
}

/** Whether the row has changed since, so that the event is a repeat or a dead letter. */
function isOutdated(rules: MergeRules, event: RowIdentity, { stamp }: Holding): boolean {
  if (!isOrdered(rules, event) || event.stamp === undefined || stamp === undefined) return false;
  const isOutOfTurn = rules.position.length > 0;
  return compareChange(parseStamp(event.stamp), parseStamp(stamp), { isOutOfTurn }) < 0;
}

/** The key of an unplaced event's row, which the table does not have under the event's own key. */
function heldKey(
  { rules, primaryKey, primaryFields }: Identities,
  event: RowIdentity,
  holding: Holding,
): Value[] | undefined {
  const names = primaryFields.join(', ');
  if (!primaryKey) {
    throw cannotFollow(
      event,
      `finds no row with its write.key, and the table has no column for the primary key ${names}`,
      `Declare a column for each of ${names}.`,
    );
  }
  if (holding.keys.size > 1 && event.keyBefore) return holding.keys.get(textOf(rules.key, event.keyBefore));
  if (holding.keys.size > 1 && event.stamp !== undefined) {
    throw cannotFollow(
      event,
      `does not say which write.key its row had, and ${holding.keys.size} rows have its ${names}`,
      'Remove the row that it replaces with weir table delete. REPLICA IDENTITY FULL on the source table prevents this.',
    );
  }
  return holding.keys.size === 1 ? [...holding.keys.values()][0] : undefined;
}

/** The key that an event takes its row from, if it is not the event's own. Brings the holding up to date. */
function follow(
  identities: Identities,
  event: RowIdentity,
  holding: Holding | undefined,
): Value[] | undefined {
  const { rules } = identities;
  const text = event.key && textOf(rules.key, event.key);
  const isElsewhere = holding
    ? isUnplaced(identities, event) && !holding.keys.has(text ?? '')
    : !event.key && !identities.primaryKey;
  const other = (key: Value[] | undefined): Value[] | undefined =>
    key && textOf(rules.key, key) !== text ? key : undefined;
  // The row has left the event's own key too, and a delete at the same position undoes the put.
  if (holding && isOutdated(rules, event, holding))
    return holding.keys.has(text ?? '') ? undefined : event.key;

  const former = other(
    isElsewhere
      ? heldKey(identities, event, holding ?? { keys: new Map() })
      : holding && identities.primaryKey
        ? undefined
        : event.keyBefore,
  );
  // Only an update of the primary key makes such an insert. Its row's last changes may be in any other partition.
  if (event.lacksValues && event.key && (former || event.op === 'c')) {
    const problem = `changes ${former ? 'write.key' : 'the primary key'}, and leaves out a large value that only the old row has`;
    throw cannotFollow(event, problem, SEND_WHOLE_ROWS);
  }
  if (!holding) return former;
  if (former) holding.keys.delete(textOf(rules.key, former));
  if (text !== undefined && event.op === 'd') holding.keys.delete(text);
  else if (text !== undefined) holding.keys.set(text, event.key!);
  holding.stamp = event.stamp ?? holding.stamp;
  return former;
}

/** Deletes for the former keys, to follow the batch's own changes. Undefined if there are none. */
export async function formerKeys(
  context: MergeContext,
  snapshot: Snapshot,
  identities: Identities,
): Promise<KeyedChanges | undefined> {
  const { rules, primaryFields, primaryKey, events } = identities;
  // Without its columns, the primary key cannot show where a row was, but the key can show that it was not here.
  const by = primaryKey ?? rules.key;
  const idOf = (event: RowIdentity): Value[] | undefined =>
    primaryKey ? event.primaryKey : primaryFields.length > 0 ? event.key : undefined;
  const isOutOfTurn = rules.position.length > 0;
  const wanted = events
    .filter((event) => isOutOfTurn || isUnplaced(identities, event))
    .flatMap((event) => (idOf(event) ? [idOf(event)!] : []));
  const holders = await storedHolders(context, snapshot, by, wanted, rules.key);

  // Several rows may leave one key, in any order, and the merge finds the last by its position.
  const ordered: LeftKey[] = [];
  const unordered = new Map<string, LeftKey>();
  const lastPuts = new Map<string, { readonly holding: Holding | undefined; readonly event: RowIdentity }>();
  for (const event of events) {
    const id = idOf(event);
    const holding = id && holdingOf(holders, textOf(by, id));
    const before = holding && { ...holding };
    const isCurrent = primaryKey && before && !isOutdated(rules, event, before);
    const key = follow(identities, event, holding);
    if (key && isOrdered(rules, event))
      ordered.push({ key, event, stamp: isCurrent ? before.stamp : undefined });
    else if (key) {
      // A delete with no position always applies, so it must spare another row that has since taken the key.
      const put = lastPuts.get(textOf(rules.key, key));
      const isTaken = put && before && put.holding !== holding && !isOutdated(rules, put.event, before);
      if (!isTaken) unordered.set(textOf(rules.key, key), { key, event });
    }
    if (!event.key || event.op === 'd') continue;
    unordered.delete(textOf(rules.key, event.key));
    lastPuts.set(textOf(rules.key, event.key), { holding, event });
  }
  const left = [...ordered, ...unordered.values()];
  return left.length === 0 ? undefined : asChanges(identities, left);
}

/**
 * Another row may take the key, and only positions compare between two rows. In a swap it does so before this one has
 * left, so a delete reaches no further than the row that it is for.
 */
function asChanges({ rules }: Identities, left: readonly LeftKey[]): KeyedChanges {
  const events = left.map(({ event }) => event);
  return {
    rules,
    keys: rules.key.map(({ type }, index) =>
      columnFromValues(
        type,
        left.map(({ key }) => key[index]!),
      ),
    ),
    ranks: rankColumns(rules).map(({ type }, index) =>
      columnFromValues(
        type,
        left.map(({ event, stamp }) => (index === 0 && stamp ? justAfter(stamp) : event.ranks[index]!)),
      ),
    ),
    kinds: Uint8Array.from(events, (event) => {
      if (!isOrdered(rules, event)) return CHANGE.tombstone;
      return event.isDeparture ? CHANGE.departure : CHANGE.delete;
    }),
    keeps: new Map(),
    origins: {
      partitions: events.map(({ partition }) => partition),
      offsets: BigInt64Array.from(events, ({ offset }) => offset),
      stamps: events.map(({ stamp }) => stamp),
    },
  };
}
