/** Reads a pipeline's dead letters as the records that they were. */
import { nullColumn, type Rows, valueAt } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { compilePredicate } from '@weir/expressions';
import type { RecordHeader } from '@weir/kafka';
import { formerNames, type Ledger } from '@weir/ledger';
import { deadLetterFields } from '@weir/rows';
import { deadLetterIds, rowsWhere, type TablePair } from '@weir/sink';
import { type FileReader, loadExisting, readFileRows, type Snapshot } from '@weir/table';

const FIELDS = deadLetterFields(true);
const COLUMN_NAMES = FIELDS.map(({ name }) => name);

/** The position is null for a record that came from no topic. */
export interface DeadLetter {
  readonly id: string;
  /** Of the file that holds it. */
  readonly path: string;
  readonly topic: string | null;
  readonly partition: number | null;
  readonly offset: bigint | null;
  readonly timestampMs: number | null;
  readonly key: Uint8Array | null;
  readonly value: Uint8Array | null;
  readonly headers: readonly RecordHeader[];
  readonly errorCode: string;
  readonly error: string;
  /** Set if it is one item of a record, whose others may be rows. */
  readonly item?: { readonly index: number; readonly json: Uint8Array; readonly splitBy: string } | undefined;
  /** Set if it lacks a part of its record, or may. */
  readonly isPartial: boolean;
}

/** Leaves the rows that a command is about. */
export type Selection = (rows: Rows) => Rows;

/** Those of the pipeline, under this name or an earlier one, that meet the condition. */
export function selectionOf(config: PipelineConfig, main: Ledger, where: string | undefined): Selection {
  const names = new Set<unknown>([config.name, ...formerNames(main, config.name)]);
  const predicate = where === undefined ? undefined : compilePredicate(where, FIELDS, config.table);
  return (rows) => {
    const pipelines = rows.columns[COLUMN_NAMES.indexOf('pipeline')]!;
    const own = rowsWhere(rows, (row) => names.has(valueAt(pipelines, row)));
    const mask = predicate?.test(own);
    return mask === undefined ? own : rowsWhere(own, (row) => mask[row] === 1);
  };
}

/** A few thousand at a time, in no particular order. */
export async function* readDeadLetters(
  reader: FileReader,
  snapshot: Snapshot | undefined,
  select: Selection,
): AsyncGenerator<DeadLetter[]> {
  if (snapshot === undefined) return;
  const names = COLUMN_NAMES.filter((name) => snapshot.fields.some((field) => field.name === name));
  for await (const add of snapshot.liveFiles()) {
    for await (const { columns, length } of readFileRows(reader, snapshot, add, names)) {
      const all = FIELDS.map(({ name, type }) => columns[names.indexOf(name)] ?? nullColumn(type, length));
      const rows = select({ fields: FIELDS, columns: all, length });
      yield deadLetterIds(rows).map((id, row) => ({ id, path: add.path, ...contentsAt(rows, row) }));
    }
  }
}

function contentsAt(rows: Rows, row: number): Omit<DeadLetter, 'id' | 'path'> {
  const read = <T>(name: string): T | null =>
    valueAt(rows.columns[COLUMN_NAMES.indexOf(name)]!, row) as T | null;
  const micros = read<bigint>('_kafka_timestamp');
  const headers = read<[string, Uint8Array | null][]>('headers') ?? [];
  const index = read<number>('_kafka_item');
  return {
    topic: read('_kafka_topic'),
    partition: read('_kafka_partition'),
    offset: read('_kafka_offset'),
    timestampMs: micros === null ? null : Number(micros / 1000n),
    key: read('key'),
    value: read('value'),
    headers: headers.map(([key, value]) => ({ key, value })),
    errorCode: read<string>('error_code') ?? '',
    error: read<string>('error') ?? '',
    ...(index !== null && {
      item: {
        index,
        json: read<Uint8Array>('item') ?? new Uint8Array(),
        splitBy: read<string>('split_by') ?? '',
      },
    }),
    isPartial: read<boolean>('partial') ?? false,
  };
}

export interface DeadLetterList {
  readonly count: number;
  readonly countByCode: Readonly<Record<string, number>>;
  /** The first few by topic, partition and offset. */
  readonly letters: readonly DeadLetter[];
}

/** Publishes first what a killed process left staged, so that the list is whole. */
export async function listDeadLetters(
  { main, deadLetters, outbox }: TablePair,
  config: PipelineConfig,
  options: { readonly where?: string | undefined; readonly limit: number },
): Promise<DeadLetterList> {
  const select = selectionOf(config, (await loadExisting(main)).txns, options.where);
  await outbox.publish();
  const reader = deadLetters.reader;
  const counts = new Map<string, number>();
  let count = 0;
  let letters: DeadLetter[] = [];
  for await (const chunk of readDeadLetters(reader, await deadLetters.load(), select)) {
    count += chunk.length;
    for (const { errorCode } of chunk) counts.set(errorCode, (counts.get(errorCode) ?? 0) + 1);
    letters = letters.concat(chunk).sort(byPosition).slice(0, options.limit);
  }
  await outbox.idle();
  return { count, countByCode: Object.fromEntries(counts), letters };
}

function byPosition(a: DeadLetter, b: DeadLetter): number {
  if (a.topic !== b.topic) return (a.topic ?? '') < (b.topic ?? '') ? -1 : 1;
  return (
    (a.partition ?? 0) - (b.partition ?? 0) ||
    Number((a.offset ?? 0n) - (b.offset ?? 0n)) ||
    (a.item?.index ?? 0) - (b.item?.index ?? 0)
  );
}
