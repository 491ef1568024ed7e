import { hasCode } from '@weir/runtime';
import { versionPrefix } from '@weir/store';
import type { HistoryEntry } from '@weir/table';
import { ledgerOf } from '../actions.ts';
import { type LogFile, listingOf } from './listing.ts';
import { isForeignRestore, type LogEntry } from './log-entry.ts';
import type { LogReader } from './log-reader.ts';

const MAX_RELISTINGS = 10;

/** Stores list only forwards, so the log is listed by the names that share all but their last two digits. */
export async function* readHistory(reader: LogReader, newestVersion: number): AsyncIterable<HistoryEntry> {
  for (let version = newestVersion, relistings = 0; version >= 0; ) {
    const { commits } = listingOf(await reader.listLogFiles(versionPrefix(version).slice(0, -2)));
    const files: LogFile[] = [];
    while (commits.has(version - files.length)) files.push(commits.get(version - files.length)!);
    if (files.length === 0) return;
    try {
      for await (const entry of reader.entries(files)) {
        version--;
        yield describe(entry, commits.get(entry.version)!.modifiedMs);
      }
    } catch (error) {
      // Clean-up has taken an entry since the listing. The next listing shows where the log ends now.
      if (!hasCode(error, 'log_changed') || ++relistings > MAX_RELISTINGS) throw error;
    }
  }
}

function describe({ version, commitInfo, actions }: LogEntry, modifiedMs: number): HistoryEntry {
  const { inCommitTimestamp } = commitInfo;
  return {
    version,
    timestampMs: typeof inCommitTimestamp === 'number' ? inCommitTimestamp : modifiedMs,
    commitInfo,
    txns: ledgerOf(actions.flatMap(({ txn }) => txn ?? [])),
    isForeignRestore: isForeignRestore(commitInfo),
  };
}
