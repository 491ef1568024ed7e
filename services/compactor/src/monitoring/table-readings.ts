/** What is known of one table that the compactor maintains. */

import type { TableSettings, TableStats } from '@weir/maintenance';
import { type Cause, causeOf, type PutReading, secondsOf } from '@weir/monitoring';
import { INSTRUMENTS, type Instrument } from '@weir/runtime';
import type { Chore, PassReport, Run } from '../reports.ts';

const STATES = ['starting', 'running', 'waiting', 'stopped'] as const;

class ChoreTotals {
  readonly runs: Record<Run['result'], number> = { done: 0, 'nothing-to-do': 0, skipped: 0, failed: 0 };
  filesRemoved: number = 0;
  filesAdded: number = 0;
  bytesRemoved: number = 0;
  bytesAdded: number = 0;
}

export class TableReadings {
  readonly pipelines: readonly string[];
  readonly table: string;
  state: (typeof STATES)[number] = 'starting';
  /** Why it is not running, or else a warning. */
  cause: Cause | undefined;
  census: TableStats | undefined;
  lastPassMs: number | undefined;
  lastSuccessMs: number | undefined;
  readonly chores: Readonly<Record<Chore, ChoreTotals>> = {
    seal: new ChoreTotals(),
    optimize: new ChoreTotals(),
    expire: new ChoreTotals(),
    vacuum: new ChoreTotals(),
    'clean-log': new ChoreTotals(),
  };

  constructor({ location, pipelines }: TableSettings) {
    this.table = location;
    this.pipelines = pipelines.map(({ name }) => name);
  }

  noteStats(census: TableStats): void {
    this.census = census;
    if (this.state === 'starting') this.state = 'running';
  }

  noteRun(run: Run): void {
    const totals = this.chores[run.chore];
    totals.runs[run.result]++;
    totals.filesRemoved += run.filesRemoved;
    totals.filesAdded += run.filesAdded;
    totals.bytesRemoved += run.bytesRemoved;
    totals.bytesAdded += run.bytesAdded;
  }

  notePass({ stop, errors, skipped, warnings }: PassReport, nowMs: number): void {
    const fault = stop ?? errors[0];
    this.lastPassMs = nowMs;
    if (fault === undefined) this.lastSuccessMs = nowMs;
    this.state = stop ? 'stopped' : fault || skipped ? 'waiting' : 'running';
    this.cause = fault ? causeOf(fault) : skipped ? { code: 'skipped', message: skipped } : warnings[0];
  }

  readMetrics(putAny: PutReading): void {
    const put = (instrument: Instrument, value: number | undefined, attributes: object = {}): void =>
      putAny(instrument, value, { pipeline: this.pipelines[0], table: this.table, ...attributes });
    const { census } = this;
    for (const state of STATES) put(INSTRUMENTS.compactorState, Number(state === this.state), { state });
    put(INSTRUMENTS.lastSuccess, secondsOf(this.lastSuccessMs));
    put(INSTRUMENTS.files, census?.files);
    put(INSTRUMENTS.smallFiles, census?.smallFiles);
    put(INSTRUMENTS.tableSize, census?.bytes);
    for (const [state, count] of Object.entries(census?.partitions ?? {})) {
      put(INSTRUMENTS.partitions, count, { state });
    }
    for (const [chore, totals] of Object.entries(this.chores)) {
      for (const [result, count] of Object.entries(totals.runs)) {
        put(INSTRUMENTS.maintenanceRuns, count, { chore, result });
      }
      put(INSTRUMENTS.filesRemoved, totals.filesRemoved, { chore });
      put(INSTRUMENTS.filesAdded, totals.filesAdded, { chore });
      put(INSTRUMENTS.bytesRemoved, totals.bytesRemoved, { chore });
      put(INSTRUMENTS.bytesAdded, totals.bytesAdded, { chore });
    }
  }
}
