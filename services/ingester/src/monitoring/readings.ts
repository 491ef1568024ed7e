/** A table's status, as counters and gauges. */

import { type PutReading, secondsOf } from '@weir/monitoring';
import { INSTRUMENTS, type Instrument } from '@weir/runtime';
import { PIPELINE_STATES, type TableStatus } from '../progress.ts';
import { MESSAGING } from './batch-trace.ts';

/** Counted from zero, or `increase()` would miss the first dead letters of a kind. Others appear when they occur. */
const NO_DEAD_LETTERS = Object.fromEntries(
  [
    'check_failed',
    'constraint_violated',
    'division_by_zero',
    'invalid_argument',
    'invalid_cast',
    'invalid_encoding',
    'invalid_json',
    'invalid_partition_value',
    'invalid_utf8',
    'key_mismatch',
    'null_key',
    'no_schema_id',
    'unknown_schema',
    'missing_value',
    'nesting_too_deep',
    'out_of_range',
    'record_too_large',
    'type_mismatch',
    'unknown_field',
  ].map((code) => [code, 0]),
);

export function readTable(status: TableStatus, putAny: PutReading): void {
  const { config, totals, lagRecords } = status;
  const put = (instrument: Instrument, value: number | undefined, attributes: object = {}): void =>
    putAny(instrument, value, { pipeline: config.name, table: config.table.location, ...attributes });
  const putEach = (instrument: Instrument, attribute: string, counts: Record<string, number>): void => {
    for (const [value, count] of Object.entries(counts)) put(instrument, count, { [attribute]: value });
  };

  put(INSTRUMENTS.consumed, totals.records, {
    ...MESSAGING,
    'messaging.consumer.group.name': config.source!.groupId,
  });
  put(INSTRUMENTS.rows, totals.rows);
  putEach(INSTRUMENTS.deadLetters, 'code', { ...NO_DEAD_LETTERS, ...totals.deadLettersByCode });
  putEach(INSTRUMENTS.skipped, 'rule', totals.skipped);
  put(INSTRUMENTS.ignoredFields, totals.rowsWithIgnoredFields);
  put(INSTRUMENTS.input, totals.inputBytes);
  put(INSTRUMENTS.output, totals.outputBytes);
  put(INSTRUMENTS.filesWritten, totals.files);
  put(INSTRUMENTS.commits, totals.commits);
  putEach(INSTRUMENTS.conflicts, 'kind', totals.conflicts);
  putEach(INSTRUMENTS.retries, 'kind', totals.retries);
  put(INSTRUMENTS.rebuilds, totals.rebuilds);

  for (const state of PIPELINE_STATES) put(INSTRUMENTS.state, Number(state === status.state), { state });
  put(INSTRUMENTS.assigned, status.assignedPartitions);
  put(INSTRUMENTS.lagRecords, lagRecords === undefined ? undefined : Number(lagRecords));
  put(INSTRUMENTS.lagTime, secondsOf(status.lagMs));
  put(INSTRUMENTS.completeThrough, secondsOf(status.completeThroughMs));
  put(INSTRUMENTS.retentionLeft, secondsOf(status.retentionLeftMs));
  for (const { column, count, command } of status.rescued) {
    if (command !== null) put(INSTRUMENTS.rescued, count, { column, command });
  }
  // Always there, so that a table with none reads as zero and not as unknown.
  put(INSTRUMENTS.rescued, status.rescued.find(({ command }) => command === null)?.count ?? 0);
  put(INSTRUMENTS.buffer, status.heldBytes);
}
