/** Reads past versions of the log one by one, without replaying it. */
import { hasCode, messageOf, WeirError } from '@weir/runtime';
import { commitKey, versionPrefix } from '@weir/store';
import type { CommitFiles, FileReader, HistoryEntry } from '@weir/table';
import { type AddFile, ledgerOf, type RemoveFile } from '../actions.ts';
import { type LogFile, listingOf } from './listing.ts';
import { decodeActions, isForeignRestore, type LogEntry, logEntryOf } from './log-entry.ts';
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

export interface CommitActions extends CommitFiles {
  readonly adds: readonly AddFile[];
  readonly removes: readonly RemoveFile[];
}

/** The files that one version added and removed, or undefined if log clean-up has taken its entry. */
export async function readCommitFiles(
  store: FileReader,
  version: number,
): Promise<CommitActions | undefined> {
  const bytes = await store.get(commitKey(version));
  if (!bytes) return undefined;
  try {
    const actions = decodeActions(bytes);
    return {
      adds: actions.flatMap(({ add }) => add ?? []),
      removes: actions.flatMap(({ remove }) => remove ?? []),
      txns: ledgerOf(actions.flatMap(({ txn }) => txn ?? [])),
      commitInfo: logEntryOf(version, actions).commitInfo,
    };
  } catch (cause) {
    const message = `Version ${version} of ${store.location} cannot be read (${messageOf(cause)})`;
    throw new WeirError('stop', 'damaged_log', message, { cause });
  }
}
