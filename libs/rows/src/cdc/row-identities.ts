/**
 * Where `write.key` is not the source's primary key, an update can change it, and a delete may not even carry it.
 * This reads what else an event says of which row it means: the key in `before`, and the primary key.
 */
import { type Value, valueAt } from '@weir/columns';
import { keyFieldNames } from '@weir/formats';
import { CHANGE, type ColumnPath, findColumn, isFitForKey, type MergeRules } from '@weir/merge';
import type { ChunkChanges } from '../batch/change-collector.ts';
import type { RowRules } from '../plan/plan.ts';
import type { RecordChunk } from '../records/record-chunk.ts';
import { changesOf, compileDeletes, type DeleteProgram } from '../shape/compile.ts';
import { runProgram } from '../shape/program.ts';
import { ProgramBuilder } from '../shape/program-builder.ts';
import { partitionOf } from './event-log.ts';
import { isDeparture } from './key-updates.ts';

export interface RowIdentity {
  readonly op: string;
  /** Undefined for a delete that does not carry it. */
  readonly key: Value[] | undefined;
  readonly keyBefore: Value[] | undefined;
  readonly primaryKey: Value[] | undefined;
  readonly ranks: Value[];
  readonly lacksValues: boolean;
  readonly isDeparture: boolean;
  readonly partition: string | undefined;
  readonly offset: bigint;
  /** Undefined for a tombstone. */
  readonly stamp: string | undefined;
}

/** Plain data, so that it crosses from a worker thread. */
export interface Identities {
  readonly rules: MergeRules;
  /** The fields of the Kafka key, and their columns if the table has them all. */
  readonly primaryFields: readonly string[];
  readonly primaryKey: readonly ColumnPath[] | undefined;
  readonly events: RowIdentity[];
}

/** Debezium's topic router adds such a field to the Kafka key. */
const ROUTER_FIELD = '__dbz__';

type Values = Map<number, { readonly key: Value[]; readonly ranks: Value[] }>;

function valuesOf(changes: readonly ChunkChanges[]): Values {
  return new Map(
    changes.flatMap(({ records, keys, ranks }) =>
      Array.from(records, (record, row) => {
        const [key, rank] = [keys, ranks].map((columns) => columns.map((column) => valueAt(column, row)));
        return [record, { key: key!, ranks: rank! }] as const;
      }),
    ),
  );
}

/** What Debezium writes in `before` for a column that the database did not log, unless it writes null. */
function isBlank(key: readonly Value[]): boolean {
  return key.some((value) => value === '' || value === 0 || value === 0n || value === false);
}

function isIncompleteInsert(chunk: RecordChunk, record: number): boolean {
  const event = chunk.eventAt(record);
  return event?.op === 'c' && event.unavailable.length > 0;
}

export function primaryFieldsOf(chunk: RecordChunk): string[] {
  for (let record = 0; record < chunk.length; record++) {
    const { key, schema } = chunk.keyAt(record);
    if (chunk.keys.isAbsent(record) || (schema && 'code' in schema)) continue;
    return keyFieldNames(key, schema) ?? [];
  }
  return [];
}

export class IdentityReader {
  readonly primaryKey: readonly ColumnPath[] | undefined;
  private readonly ofKey: DeleteProgram;
  private readonly ofPrimaryKey: DeleteProgram | undefined;
  private readonly ofKafkaKey: DeleteProgram;

  /** Undefined if the key is made from the whole primary key and nothing else. */
  static of(
    rules: RowRules,
    merge: MergeRules,
    primaryFields: readonly string[],
  ): IdentityReader | undefined {
    const builder = new ProgramBuilder(rules, 'events');
    const read = merge.key.flatMap((path) => [...builder.fieldsReadBy(builder.valueAt(path))]);
    const known = primaryFields.map((name) => name.toLowerCase());
    const isWithin = read.every((name) => known.includes(name));
    const isWhole = known.every((name) => read.includes(name) || name.startsWith(ROUTER_FIELD));
    return isWithin && isWhole ? undefined : new IdentityReader(rules, merge, primaryFields, isWithin);
  }

  private constructor(
    rules: RowRules,
    readonly merge: MergeRules,
    readonly primaryFields: readonly string[],
    /** Whether the key is a part of the primary key, so that Debezium itself shows each change of it. */
    private readonly isWithin: boolean,
  ) {
    const columnOf = (field: string): string =>
      rules.declared.find(({ from }) => from?.text.replaceAll('`', '') === field)?.name ??
      rules.fields.find(({ decoding }) => decoding?.names?.includes(field))?.name ??
      field;
    const paths = primaryFields.flatMap((field) => findColumn(rules.fields, columnOf(field)) ?? []);
    this.primaryKey =
      paths.length > 0 && paths.length === primaryFields.length && paths.every(isFitForKey)
        ? paths
        : undefined;
    this.ofKey = compileDeletes(rules, merge, 'events');
    this.ofPrimaryKey =
      this.primaryKey && compileDeletes(rules, { ...merge, key: this.primaryKey }, 'events');
    this.ofKafkaKey = compileDeletes(rules, { ...merge, key: this.primaryKey ?? [] }, 'tombstones');
  }

  /** Of the delete events and the tombstones, those that only their primary key can place. */
  keyless(chunk: RecordChunk, deletes: Int32Array, tombstones: Int32Array): Set<number> {
    if (this.isWithin) return new Set();
    const keys = this.run(this.ofKey, chunk, deletes);
    const placed = this.ofPrimaryKey ? [...this.run(this.ofPrimaryKey, chunk, deletes).keys()] : [];
    return new Set([
      ...placed.filter((record) => !keys.has(record) || isBlank(keys.get(record)!.key)),
      ...this.run(this.ofKafkaKey, chunk, tombstones).keys(),
    ]);
  }

  read(chunk: RecordChunk, changes: readonly ChunkChanges[], keyless: ReadonlySet<number>): RowIdentity[] {
    const records = Int32Array.from([...changes.flatMap((each) => [...each.records]), ...keyless])
      .filter((record) => !this.isWithin || isIncompleteInsert(chunk, record))
      .sort();
    if (records.length === 0) return [];
    const own = valuesOf(changes);
    const withRow = records.filter((record) => chunk.eventAt(record)?.row);
    const withoutRow = records.filter((record) => !chunk.eventAt(record)?.row);
    const primary: Values = new Map([
      ...(this.ofPrimaryKey ? this.run(this.ofPrimaryKey, chunk, withRow) : []),
      ...this.run(this.ofKafkaKey, chunk, withoutRow),
    ]);
    const before = this.before(
      chunk,
      withRow.filter((record) => chunk.eventAt(record)!.before),
    );
    return Array.from(records, (record) => {
      const { op = 'd', stamp, unavailable = [] } = chunk.eventAt(record) ?? {};
      const keyBefore = before.get(record)?.key;
      return {
        op,
        key: own.get(record)?.key,
        keyBefore: keyBefore && (!this.primaryKey || !isBlank(keyBefore)) ? keyBefore : undefined,
        primaryKey: this.primaryKey && primary.get(record)?.key,
        ranks: (own.get(record) ?? primary.get(record)!).ranks,
        lacksValues: unavailable.length > 0,
        isDeparture: isDeparture(chunk, record),
        partition: partitionOf(chunk, record),
        offset: chunk.offsetAt(record),
        stamp,
      };
    });
  }

  /** The decoders read a chunk's messages, so `before` stands in for them meanwhile. */
  private before(chunk: RecordChunk, updates: Int32Array): Values {
    const { bytes, ends } = chunk.messages as unknown as { bytes: Uint8Array[]; ends: number[] };
    const show = (image: 'before' | 'row'): void => {
      for (const record of updates) {
        bytes[record] = chunk.eventAt(record)![image]!;
        ends[record] = bytes[record].length;
      }
    };
    show('before');
    const keys = this.run(this.ofKey, chunk, updates);
    show('row');
    return keys;
  }

  private run(program: DeleteProgram, chunk: RecordChunk, records: Int32Array): Values {
    return valuesOf([changesOf(program.changeSlots, runProgram(program, chunk, records), CHANGE.delete)]);
  }
}
