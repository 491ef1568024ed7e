import { messageOf, WeirError } from '@weir/errors';
import { commitKey } from '@weir/store';
import type { AddFile, RemoveFile } from '../actions.ts';
import { decodeActions } from '../log/log-entry.ts';
import type { FileReader } from './table-file.ts';

export interface CommitFiles {
  readonly adds: readonly AddFile[];
  readonly removes: readonly RemoveFile[];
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
    };
  } catch (cause) {
    const message = `Version ${version} of ${store.location} cannot be read (${messageOf(cause)})`;
    throw new WeirError('stop', 'damaged_log', message, { cause });
  }
}
