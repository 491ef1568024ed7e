import type { ObjectStore } from './object-store.ts';

export const LOG_FOLDER = '_delta_log/';

/** A version as the names in a log spell it. */
export function versionPrefix(version: number): string {
  return LOG_FOLDER + String(version).padStart(20, '0');
}

export function commitKey(version: number): string {
  return `${versionPrefix(version)}.json`;
}

/** Decides who owns each version of a table's log. All writers of a table must use the same kind. */
export interface LogStore {
  /** Its name in the config and in the table property `weir.logStore`. */
  readonly type: string;
  /** Set where claims are filed under another spelling of the location than `s3://`. */
  readonly scheme?: string | undefined;
  /**
   * Makes `bytes` the entry of a version, unless it has one. At most one content ever wins a version.
   *
   * `taken` may be the caller's own earlier attempt, and a transient error leaves the outcome open: call
   * again with the same bytes. The winner's object may be missing until `recover` has run.
   */
  claim(table: ObjectStore, version: number, bytes: Uint8Array): Promise<'claimed' | 'taken'>;
  /** Runs the first claim's slow checks ahead of time. Never rejects: the claim reports any fault. */
  prepare?(table: ObjectStore): Promise<void>;
  /** Writes the object of any version that was claimed by a writer who then died. Precedes every listing. */
  recover(table: ObjectStore): Promise<void>;
  /** Ends a connection that would keep the process alive. */
  close?(): void;
}

/** For stores with an atomic create, where the object itself is the claim. */
export const conditionalPutLogStore: LogStore = {
  type: 'conditional-put',
  claim: async (table: ObjectStore, version: number, bytes: Uint8Array): Promise<'claimed' | 'taken'> =>
    (await table.create(commitKey(version), bytes)) === 'created' ? 'claimed' : 'taken',
  recover: async (): Promise<void> => {},
};
