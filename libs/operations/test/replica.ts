/** An upsert table in memory, fed by hand with plain records or Debezium's events. */
import { formatValue, valueAt } from '@weir/columns';
import { readMergeState } from '@weir/merge';
import { readFileRows } from '@weir/table';
import { once, Workshop } from './workshop.ts';

export class Replica extends Workshop {
  settings;

  constructor({ source, table, write, ...more } = {}, partitions = 2) {
    super(partitions);
    this.settings = {
      ...more,
      source,
      table: { columns: undefined, ...table },
      write: { mode: 'upsert', ...write },
    };
  }

  /** Appends without ingesting. A record is `{ id, value }`, and its key is the id. */
  produce(records, partition = 0) {
    this.log(partition).append(
      records.map(({ id, value, headers }) => ({
        key: id === undefined ? undefined : JSON.stringify({ id }),
        value: value && JSON.stringify(value),
        headers,
      })),
    );
  }

  send(records, partition = 0) {
    this.produce(records, partition);
    return this.catchUp(this.settings);
  }

  /** As `id=v`, sorted. */
  async rows(names = ['id', 'v']) {
    const snapshot = await this.open().load();
    const rows = [];
    for await (const file of snapshot.liveFiles()) {
      for await (const { columns, length } of readFileRows(this.store, snapshot, file, names)) {
        for (let row = 0; row < length; row++)
          rows.push(columns.map((column) => formatValue(column.type, valueAt(column, row))).join('='));
      }
    }
    return rows.sort();
  }

  async state() {
    return readMergeState({ store: this.store, retry: once }, await this.open().load());
  }
}

export const DEBEZIUM = { source: { envelope: 'debezium' } };

export const tombstone = (id) => ({ id, value: null });

/** Postgres's, at the time `lsn` milliseconds unless `source` says otherwise. */
export function event(op, id, v, lsn, source = {}) {
  const row = op === 't' ? null : { id, v };
  const origin = {
    db: 'shop',
    schema: 'public',
    table: 'events',
    lsn,
    sequence: '[]',
    ts_ms: lsn,
    ...source,
  };
  return {
    id,
    value: { op, before: op === 'd' ? row : null, after: op === 'd' ? null : row, source: origin },
  };
}
