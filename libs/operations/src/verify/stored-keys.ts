/** Reads the keys of a table's rows, and finds those that it holds twice. */
import { hash } from 'node:crypto';
import { type Value, valueAt } from '@weir/columns';
import { partitionName } from '@weir/kafka';
import { columnAt, findColumn, type MergeRules } from '@weir/merge';
import { type FileReader, readFileRows, type Snapshot } from '@weir/table';
import type { RepeatedKeys } from './findings.ts';
import { itemColumnsOf, POSITION_COLUMNS } from './placed-offsets.ts';

/** Eight bytes each. A table with more rows is read once for each so many. */
const MAX_FINGERPRINTS = 16 << 20;
const MAX_SUSPECTS = 100_000;
const MAX_KEYS_NAMED = 5;
const FINGERPRINT_DIGITS = 13;

export interface StoredRow {
  readonly key: string;
  readonly rank: readonly Value[];
  /** The name of its Kafka partition. Undefined for a row that came from no topic. */
  readonly partition: string | undefined;
  readonly offset: bigint;
  readonly item?: number | undefined;
  /** Its `_position`, and when its record reached Kafka. */
  readonly stamp?: string | undefined;
  readonly arrivedMicros?: number | undefined;
}

export type StoredRows = () => AsyncIterable<readonly StoredRow[]>;

export function keyText(values: readonly Value[]): string {
  return JSON.stringify(
    values.map((value) => (value instanceof Uint8Array ? Buffer.from(value).toString('hex') : String(value))),
  );
}

/** Evenly spread from 0 up to 1. */
export function fingerprint(text: string): number {
  return Number.parseInt(hash('sha1', text).slice(0, FINGERPRINT_DIGITS), 16) / 16 ** FINGERPRINT_DIGITS;
}

/** A row with a null in its key is another writer's, and has no key. */
export async function* readStoredRows(
  store: FileReader,
  snapshot: Snapshot,
  { key, orderBy }: MergeRules,
): AsyncGenerator<StoredRow[]> {
  const paths = [...key, ...orderBy];
  const stamped = ['_position', '_kafka_timestamp'].map((name) => findColumn(snapshot.fields, name)?.name);
  const extra = stamped[0] === undefined ? [] : stamped.filter((name) => name !== undefined);
  const names = [
    ...new Set([
      ...POSITION_COLUMNS,
      ...paths.map(({ fields }) => fields[0]!.name),
      ...extra,
      ...itemColumnsOf(snapshot),
    ]),
  ];
  for await (const add of snapshot.liveFiles()) {
    for await (const { columns, length } of readFileRows(store, snapshot, add, names)) {
      const leaves = paths.map((path) => columnAt(columns[names.indexOf(path.fields[0]!.name)]!, path));
      const items = columns[names.indexOf(itemColumnsOf(snapshot)[0]!)];
      const rows: StoredRow[] = [];
      for (let row = 0; row < length; row++) {
        const values = leaves.map((leaf) => valueAt(leaf, row));
        const rank = values.splice(key.length);
        if (values.includes(null)) continue;
        const [topic, partition, offset] = POSITION_COLUMNS.map((_, index) => valueAt(columns[index]!, row));
        const hasPosition = topic !== null && partition !== null && offset !== null;
        const [stamp, arrived = null] = extra.map((name) => valueAt(columns[names.indexOf(name)]!, row));
        rows.push({
          stamp: typeof stamp === 'string' ? stamp : undefined,
          arrivedMicros: arrived === null ? undefined : Number(arrived),
          key: keyText(values),
          rank,
          ...(items && { item: (valueAt(items, row) as number | null) ?? undefined }),
          partition: hasPosition
            ? partitionName({ topic: String(topic), partition: Number(partition) })
            : undefined,
          offset: hasPosition ? BigInt(offset as bigint) : -1n,
        });
      }
      yield rows;
    }
  }
}

/** Over every row, of which there are at most `rowCount`. */
export async function findRepeatedKeys(
  stored: StoredRows,
  rowCount: number,
  maxFingerprints: number = MAX_FINGERPRINTS,
): Promise<RepeatedKeys | undefined> {
  const suspects = new Set<number>();
  const passes = Math.ceil(rowCount / maxFingerprints);
  for (let pass = 0; pass < passes && suspects.size < MAX_SUSPECTS; pass++) {
    const prints = await sortedFingerprints(
      stored,
      (print) => Math.floor(print * passes) === pass,
      rowCount / passes,
    );
    for (let at = 1; at < prints.length && suspects.size < MAX_SUSPECTS; at++) {
      if (prints[at] === prints[at - 1]) suspects.add(prints[at]!);
    }
  }
  if (suspects.size === 0) return undefined;

  // Two keys can share a fingerprint, so the keys themselves decide.
  const [seen, repeated] = [new Set<string>(), new Set<string>()];
  for await (const rows of stored()) {
    for (const { key } of rows)
      if (suspects.has(fingerprint(key))) (seen.has(key) ? repeated : seen).add(key);
  }
  if (repeated.size === 0) return undefined;
  const keys = [...repeated].slice(0, MAX_KEYS_NAMED).map((key) => JSON.parse(key) as string[]);
  return {
    kind: 'repeated-key',
    count: BigInt(repeated.size),
    isComplete: suspects.size < MAX_SUSPECTS,
    keys,
  };
}

async function sortedFingerprints(
  stored: StoredRows,
  isWanted: (print: number) => boolean,
  expectedCount: number,
): Promise<Float64Array> {
  const withSlack = (count: number): Float64Array => new Float64Array(Math.ceil(1.05 * count) + 1);
  let prints = withSlack(expectedCount);
  let count = 0;
  for await (const rows of stored()) {
    for (const { key } of rows) {
      const print = fingerprint(key);
      if (!isWanted(print)) continue;
      if (count === prints.length) {
        const full = prints;
        prints = withSlack(count);
        prints.set(full);
      }
      prints[count++] = print;
    }
  }
  return prints.subarray(0, count).sort();
}
