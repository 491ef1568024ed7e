import { messageOf, WeirError } from '@weir/runtime';
import { commitKey } from '@weir/store';
import type { CommitFiles, FileReader } from '@weir/table';
import { type AddFile, ledgerOf, type RemoveFile } from '../actions.ts';
import { decodeActions, logEntryOf } from './log-entry.ts';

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
