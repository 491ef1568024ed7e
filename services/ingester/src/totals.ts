/** What this process has done for one table since it started. */
import type { WeirError } from '@weir/runtime';
import type { BatchReport } from './observer.ts';

export class Totals {
  rows: number = 0;
  deadLetters: number = 0;
  rowsWithIgnoredFields: number = 0;
  inputBytes: number = 0;
  outputBytes: number = 0;
  files: number = 0;
  commits: number = 0;
  rebuilds: number = 0;
  readonly deadLettersByCode: Record<string, number> = {};
  /** `superseded` is a repeated or outdated key, `deleted` one whose delete is newer. A `delete` is applied, but leaves no row of its own. */
  readonly skipped: Record<'filter' | 'tombstone' | 'superseded' | 'deleted' | 'delete', number> = {
    filter: 0,
    tombstone: 0,
    superseded: 0,
    deleted: 0,
    delete: 0,
  };
  readonly conflicts: Record<'lost_race' | 'superseded', number> = { lost_race: 0, superseded: 0 };
  readonly retries: Record<'kafka' | 'store' | 'registry', number> = { kafka: 0, store: 0, registry: 0 };

  get skippedRecords(): number {
    return Object.values(this.skipped).reduce((sum, count) => sum + count);
  }

  get records(): number {
    return this.rows + this.deadLetters + this.skippedRecords;
  }

  addBatch({ outcome, contents }: BatchReport): void {
    if (outcome.kind === 'superseded') this.conflicts.superseded++;
    if (outcome.kind !== 'committed' || contents === undefined) return;
    const { counts, merged } = outcome;
    this.commits++;
    this.conflicts.lost_race += outcome.lostRaces;
    this.rows += counts.rows;
    this.deadLetters += counts.deadLetters;
    this.rowsWithIgnoredFields += counts.rowsWithIgnoredFields;
    this.skipped.filter += counts.filtered;
    this.skipped.tombstone += counts.tombstones;
    this.skipped.superseded += merged ? merged.superseded - merged.suppressed : 0;
    this.skipped.deleted += merged?.suppressed ?? 0;
    this.skipped.delete += merged?.deletes ?? 0;
    this.inputBytes += contents.inputBytes;
    this.outputBytes += contents.outputBytes;
    this.files += contents.files;
    for (const [code, count] of Object.entries(counts.deadLettersByCode)) {
      this.deadLettersByCode[code] = (this.deadLettersByCode[code] ?? 0) + count;
    }
  }

  addRetry({ code }: WeirError): void {
    this.retries[code.startsWith('kafka_') ? 'kafka' : code.includes('registry') ? 'registry' : 'store']++;
  }
}
