/** The dead letters and rows of the period that `weir wait` awaits. */
import { type Field, valueAt } from '@weir/columns';
import { pendingOutbox } from '@weir/ledger';
import type { Period, Sealing } from '@weir/maintenance';
import { WeirError } from '@weir/runtime';
import type { TablePair } from '@weir/sink';
import {
  countFileRows,
  type DataFile,
  type Definition,
  liveRowsOf,
  logicalPartitionValues,
  parseStats,
  readFileRows,
  type Snapshot,
  type Table,
} from '@weir/table';

const KAFKA_TIME: Field = { name: '_kafka_timestamp', type: { kind: 'timestamp' }, nullable: true };

/** By Kafka time. Those that are committed but still staged count too. `main` must have been read first. */
export async function deadLettersIn(
  period: Period,
  { main: table, deadLetters }: TablePair,
  main: Snapshot,
): Promise<number> {
  const published = await deadLetters.load();
  let count = 0;
  for await (const add of published?.liveFiles() ?? [])
    count += await countIn(period, deadLetters, published!, add);
  const layout = table.format.draft({
    fields: [KAFKA_TIME],
    partitionColumns: [],
    properties: {},
    id: '',
    nowMs: 0,
  });
  for (const { key } of pendingOutbox(main.txns, published?.txns)) {
    const staged = await table.store.head(key);
    if (!staged)
      throw new WeirError('transient', 'dead_letters_staged', 'Some dead letters are not in their table yet');
    const add = {
      path: key,
      partitionValues: {},
      size: staged.sizeBytes,
      modificationTime: 0,
    };
    count += await countIn(period, table, layout, add);
  }
  return count;
}

/** Which rows belong to a period: those of its partitions, those of its Kafka times, or all. */
export type RowScope = { readonly period: Period; readonly partitions?: Sealing } | undefined;

/** Stops counting at `enough`. */
export async function rowsIn(
  scope: RowScope,
  table: Table,
  snapshot: Snapshot,
  enough: number,
): Promise<number> {
  let count = 0;
  for await (const add of snapshot.liveFiles()) {
    if (count >= enough) break;
    if (scope?.partitions) {
      const own = scope.partitions.periodCoveredBy(logicalPartitionValues(snapshot, add.partitionValues));
      if (!own || own.startMs < scope.period.startMs || own.endMs > scope.period.endMs) continue;
    }
    const isByTime = scope && !scope.partitions && timeFieldOf(snapshot);
    count += isByTime
      ? await countIn(scope.period, table, snapshot, add)
      : (liveRowsOf(add) ?? (await countFileRows(table.store, snapshot, add)));
  }
  return count;
}

function timeFieldOf({ fields }: Definition): Field | undefined {
  return fields.find(({ name, type }) => name === KAFKA_TIME.name && type.kind === 'timestamp');
}

async function countIn(
  { startMs, endMs }: Period,
  { store }: Table,
  layout: Definition,
  add: DataFile,
): Promise<number> {
  const bounds = parseStats(add)?.column([layout.storedName(timeFieldOf(layout)!)]);
  if (Date.parse(bounds?.max ?? '') < startMs || Date.parse(bounds?.min ?? '') >= endMs) return 0;
  let count = 0;
  for await (const { columns, length } of readFileRows(store, layout, add, [KAFKA_TIME.name])) {
    for (let row = 0; row < length; row++) {
      const micros = valueAt(columns[0]!, row) as bigint | null;
      if (micros !== null && micros / 1000n >= startMs && micros / 1000n < endMs) count++;
    }
  }
  return count;
}
