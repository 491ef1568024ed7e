/** Finds a batch's updates of a primary key, and what its changes tell of the values that the inserts lack. */
import { hash } from 'node:crypto';
import { type Field, formatValueAsJson, type Value } from '@weir/columns';
import { jsonOfMessage, parseStamp } from '@weir/formats';
import { CHANGE, type Fold, type Moves, NO_ROW } from '@weir/merge';
import type { RecordChunk } from '../records/record-chunk.ts';

/** Debezium gives the delete the first of these headers, and the insert the second. */
const [NEW_KEY, OLD_KEY] = ['__debezium.newkey', '__debezium.oldkey'];

/** Where a put's value for one column is: in a put, in the old row of a move, in the stored row, or nowhere. */
interface Origin {
  readonly change?: number;
  readonly move?: string | undefined;
  readonly isStored?: boolean;
}

export interface BatchValues {
  readonly fold: Fold;
  readonly fields: readonly Field[];
  /** By the place of a column: the puts that have no value for it. */
  readonly keeps: ReadonlyMap<number, ReadonlySet<number>>;
  valueIn(change: number, column: number): Value;
}

function otherKey(chunk: RecordChunk, record: number, name: string): Uint8Array | undefined {
  const { buffer, byteOffset } = chunk.bytes[record]!;
  const { starts, ends } = chunk.headers;
  // Reading headers makes objects, and few records have this one.
  if (ends[record]! - starts[record]! < name.length) return undefined;
  if (!Buffer.from(buffer, byteOffset + starts[record]!, ends[record]! - starts[record]!).includes(name))
    return undefined;
  return chunk.headersAt(record).findLast(({ key }) => key === name)?.value ?? undefined;
}

/** The same for both events of one update. In Postgres no other change has their position. */
function moveOf(chunk: RecordChunk, record: number, header: Uint8Array): string {
  const { op, stamp, position } = chunk.eventAt(record)!;
  if (/^\d+$/.test(position.text ?? '')) return stamp;
  const { key: body, schema } = chunk.keyAt(record);
  const own = schema && !('code' in schema) ? jsonOfMessage(schema, body, 0, body.length) : body;
  const keys = [own instanceof Uint8Array ? own : body, header].map((bytes) =>
    Buffer.from(bytes).toString().replace(/\s/g, ''),
  );
  return hash('sha256', JSON.stringify([stamp, ...(op === 'd' ? keys : keys.toReversed())])).slice(0, 32);
}

/** Whether a delete is half of an update, and only the other half has its position. Oracle gives one to many changes. */
export function isDeparture(chunk: RecordChunk, record: number): boolean {
  const event = chunk.eventAt(record);
  if (event?.op !== 'd' || !otherKey(chunk, record, NEW_KEY!)) return false;
  const { position, server } = parseStamp(event.stamp);
  return /^\d+$/.test(position) || (position !== '' && server !== undefined);
}

export class KeyUpdates {
  /** By change: the move that it is the delete of, or the insert. */
  private readonly departures = new Map<number, string>();
  private readonly arrivals = new Map<number, string>();

  get isEmpty(): boolean {
    return this.departures.size + this.arrivals.size === 0;
  }

  note(chunk: RecordChunk, record: number, change: number): void {
    const op = chunk.eventAt(record)?.op;
    const header =
      op === 'd' || op === 'c' ? otherKey(chunk, record, op === 'd' ? NEW_KEY! : OLD_KEY!) : undefined;
    if (header) (op === 'd' ? this.departures : this.arrivals).set(change, moveOf(chunk, record, header));
  }

  finish(batch: BatchValues): Moves {
    const { fold, keeps } = batch;
    const lacksValues = (change: number): boolean =>
      [...keeps.values()].some((lacking) => lacking.has(change));
    const complete = new Set(
      [...this.arrivals].flatMap(([change, move]) => (lacksValues(change) ? [] : move)),
    );
    const departures = [...this.departures]
      .filter(([change, move]) => !complete.has(move) && hasApplied(fold, change))
      .map(([change, move]) => this.departure(batch, change, move));
    const keys = new Set([...this.arrivals.keys()].map((change) => fold.table.keyOfRow[change]!));
    return { departures, arrivals: [...keys].flatMap((key) => this.arrival(batch, fold.winner[key]!)) };
  }

  private departure(batch: BatchValues, change: number, move: string): Moves['departures'][number] {
    const { fold, fields } = batch;
    const keyColumns = new Set(
      fold.changes.rules.key.flatMap(({ indexes }) => (indexes.length === 1 ? indexes : [])),
    );
    const left = {
      change,
      move,
      values: {} as Record<string, string>,
      owed: {} as Record<string, string>,
      stored: [] as string[],
    };
    for (const [column, { name, type }] of fields.entries()) {
      if (keyColumns.has(column) || name.startsWith('_kafka_')) continue;
      const origin = this.originOf(batch, fold.predecessor[change]!, column);
      if (origin.change !== undefined)
        left.values[name] = formatValueAsJson(type, batch.valueIn(origin.change, column));
      if (origin.move !== undefined) left.owed[name] = origin.move;
      if (origin.isStored) left.stored.push(name);
    }
    return left;
  }

  private arrival(batch: BatchValues, change: number): Moves['arrivals'] {
    const origins = [...batch.keeps.keys()]
      .map((column) => ({ name: batch.fields[column]!.name, ...this.originOf(batch, change, column) }))
      .filter(({ move }) => move !== undefined);
    const owed = Object.fromEntries(origins.map(({ name, move }) => [name, move!]));
    return origins.length === 0 ? [] : [{ change, owed }];
  }

  private originOf({ fold, keeps }: BatchValues, start: number, column: number): Origin {
    let change = start;
    for (; fold.changes.kinds[change] === CHANGE.put; change = fold.predecessor[change]!) {
      if (!keeps.get(column)?.has(change)) return { change };
      // What the key had before is another row's, which a truncate has removed with no delete.
      if (this.arrivals.has(change)) return { move: this.arrivals.get(change) };
    }
    return { isStored: change === NO_ROW };
  }
}

function hasApplied({ table, winner, predecessor }: Fold, change: number): boolean {
  let last = winner[table.keyOfRow[change]!]!;
  while (last > change) last = predecessor[last]!;
  return last === change;
}
