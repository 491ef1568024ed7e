/** A log entry: the actions of one version, as JSON lines. */
import type { CommitInfo } from '@weir/table';
import { parse as parseLossless, stringify } from 'lossless-json';
import {
  type Action,
  type DomainMetadata,
  type Metadata,
  type Protocol,
  parseAction,
  type Txn,
} from '../actions.ts';

export const ENGINE_INFO = 'Weir';

export interface LogEntry {
  readonly version: number;
  readonly commitInfo: CommitInfo;
  readonly actions: readonly Action[];
}

/** The fields that may lie beyond 2^53, by their action. */
const LONG_FIELDS = [
  ['txn', 'version'],
  ['add', 'baseRowId'],
  ['remove', 'baseRowId'],
] as const;

type JsonAction = Record<string, Record<string, unknown> | undefined>;

export function logEntryOf(version: number, actions: readonly Action[]): LogEntry {
  return { version, actions, commitInfo: actions.find((action) => action.commitInfo)?.commitInfo ?? {} };
}

export function encodeActions(actions: readonly Action[]): Uint8Array {
  return new TextEncoder().encode(actions.map((action) => `${stringify(action)}\n`).join(''));
}

export function decodeActions(bytes: Uint8Array): Action[] {
  return new TextDecoder()
    .decode(bytes)
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map((line) => parseAction(parseLine(line)));
}

/** Another engine's RESTORE takes the rows back and leaves every `txn` where it was. */
export function isForeignRestore({ operation, engineInfo }: CommitInfo): boolean {
  return operation === 'RESTORE' && engineInfo !== ENGINE_INFO;
}

function parseLine(line: string): unknown {
  const json = JSON.parse(line) as JsonAction | null;
  for (const [name, field] of LONG_FIELDS) {
    const action = json?.[name];
    if (typeof action?.[field] === 'number' && !Number.isSafeInteger(action[field])) {
      action[field] = BigInt(String((parseLossless(line) as JsonAction)[name]?.[field]));
    }
  }
  return json;
}

/** All of a version but its files, built by applying actions oldest first. */
export class TableState {
  protocol: Protocol | undefined;
  metadata: Metadata | undefined;
  readonly txns: Map<string, Txn>;
  readonly domains: Map<string, DomainMetadata>;

  constructor(base?: TableState) {
    this.protocol = base?.protocol;
    this.metadata = base?.metadata;
    this.txns = new Map(base?.txns);
    this.domains = new Map(base?.domains);
  }

  apply(actions: readonly Action[]): void {
    for (const { protocol, metaData, txn, domainMetadata } of actions) {
      if (protocol) this.protocol = protocol;
      if (metaData) this.metadata = metaData;
      if (txn) this.txns.set(txn.appId, txn);
      if (domainMetadata?.removed) this.domains.delete(domainMetadata.domain);
      else if (domainMetadata) this.domains.set(domainMetadata.domain, domainMetadata);
    }
  }
}
