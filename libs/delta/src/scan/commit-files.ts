import { messageOf, WeirError } from '@weir/runtime';
import { commitKey } from '@weir/store';
import type { AddFile, CommitInfo, RemoveFile } from '../actions.ts';
import { decodeActions, logEntryOf } from '../log/log-entry.ts';
import type { FileReader } from './table-file.ts';

export interface CommitFiles {
  readonly adds: readonly AddFile[];
  readonly removes: readonly RemoveFile[];
  /** A `txn` may name a file too. */
  readonly txns: Map<string, bigint>;
  readonly commitInfo: CommitInfo;
}

/** The files that one version added and removed, or undefined if log clean-up has taken its entry. */
export async function readCommitFiles(store: FileReader, version: number): Promise<CommitFiles | undefined> {
  const bytes = await store.get(commitKey(version));
  if (!bytes) return undefined;
  try {
    const actions = decodeActions(bytes);
    return {
      adds: actions.flatMap(({ add }) => add ?? []),
      removes: actions.flatMap(({ remove }) => remove ?? []),
      txns: new Map(actions.flatMap(({ txn }) => (txn ? [[txn.appId, txn.version]] : []))),
      commitInfo: logEntryOf(version, actions).commitInfo,
    };
  } catch (cause) {
    const message = `Version ${version} of ${store.location} cannot be read (${messageOf(cause)})`;
    throw new WeirError('stop', 'damaged_log', message, { cause });
  }
}
