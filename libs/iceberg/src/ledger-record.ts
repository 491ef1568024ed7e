/**
 * The ledger lies in one table property, which outlasts other engines' rewrites and snapshot expiry. No catalog guards
 * properties, so it changes only together with a new snapshot, whose summary has its digest and whose manifest list
 * has a copy.
 */
import { createHash } from 'node:crypto';
import type { Ledger, LedgerKey } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { CommitInfo } from '@weir/table';
import type { Properties } from './catalog/catalog.ts';
import type { AvroFile } from './format/avro.ts';
import type { IcebergSnapshot, TableMetadata } from './format/metadata.ts';
import { STORED } from './properties.ts';

export const RECENT_COMMITS = 16;
const COMMIT_HEADER = 'weir.commit';

export interface Anchor {
  readonly sequenceNumber: number;
  readonly snapshotId: number;
}

export interface LedgerRecord {
  /** Weir's last snapshots, newest first. The ledger describes the rows of the first. */
  readonly commits: readonly Anchor[];
  /** The sequence number of the last such snapshot that `main` has lost, or may have. */
  readonly lostAnchor?: number | undefined;
  /** The catalog has let only one of several racing commits win. */
  readonly isProbed?: boolean | undefined;
  readonly entries: Ledger;
}

/** What a snapshot's manifest list says of the commit, beside the ledger. */
export interface CommitRecord {
  readonly commitInfo: CommitInfo;
  /** The ledger entries that it wrote. */
  readonly written: readonly LedgerKey[];
  readonly properties: Properties;
  readonly specId: number;
}

export interface EncodedRecord {
  readonly properties: Properties;
  readonly summary: Properties;
  readonly header: Properties;
}

export function encodeRecord(
  { commits, entries, ...rest }: LedgerRecord,
  commit: CommitRecord,
): EncodedRecord {
  const text = JSON.stringify({
    commits: commits.map(({ sequenceNumber, snapshotId }) => [sequenceNumber, snapshotId]),
    ...rest,
    entries: Object.fromEntries(Array.from(entries, ([key, value]) => [key, String(value)])),
  });
  const summary = { [STORED.digest]: digestOf(text) };
  return {
    properties: { [STORED.ledger]: text, ...summary },
    summary,
    header: { [STORED.ledger]: text, [COMMIT_HEADER]: JSON.stringify(commit) },
  };
}

function decodeRecord(text: string): LedgerRecord {
  const { commits, entries, ...rest } = JSON.parse(text) as {
    commits: [number, number][];
    entries: Record<string, string>;
  };
  return {
    ...rest,
    commits: commits.map(([sequenceNumber, snapshotId]) => ({ sequenceNumber, snapshotId })),
    entries: new Map(Object.entries(entries).map(([key, value]) => [key as LedgerKey, BigInt(value)])),
  };
}

/** As the properties have it, for finding tables. Only `readRecord` may be acted on. */
export function statedLedger({ [STORED.ledger]: text, [STORED.digest]: digest }: Properties): Ledger {
  return text !== undefined && digestOf(text) === digest ? decodeRecord(text).entries : new Map();
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

export function isOwn({ summary }: IcebergSnapshot): boolean {
  return summary[STORED.digest] !== undefined;
}

/** Of one of Weir's snapshots. */
export function recordsIn({
  header,
}: Pick<AvroFile<unknown>, 'header'>):
  | { readonly record: LedgerRecord; readonly commit: CommitRecord }
  | undefined {
  const [ledger, commit] = [header(STORED.ledger), header(COMMIT_HEADER)];
  return ledger && commit ? { record: decodeRecord(ledger), commit: JSON.parse(commit) } : undefined;
}

/** Undefined if Weir has never committed. If someone has changed the property, the copy stands in while it is surely the last. */
export async function readRecord(
  metadata: TableMetadata,
  location: string,
  listOf: (snapshot: IcebergSnapshot) => Promise<Pick<AvroFile<unknown>, 'header'>>,
): Promise<LedgerRecord | undefined> {
  const { [STORED.ledger]: text, [STORED.digest]: digest } = metadata.properties;
  const newestFirst = metadata.snapshots.toSorted((a, b) => b['sequence-number'] - a['sequence-number']);
  const own = newestFirst.find(isOwn);
  if (!own && text === undefined && digest === undefined) return undefined;
  const record = text !== undefined && digestOf(text) === digest ? decodeRecord(text) : undefined;
  if (record && record.commits[0]!.sequenceNumber >= (own?.['sequence-number'] ?? 0)) return record;
  const isLast =
    own && newestFirst.indexOf(own) === metadata['last-sequence-number'] - own['sequence-number'];
  const copy = isLast ? recordsIn(await listOf(own)) : undefined;
  if (copy) return copy.record;
  const message = `The table property ${STORED.ledger} of ${location}, which holds its offsets, is not as Weir left it`;
  throw new WeirError('stop', 'damaged_log', message, {
    hint: `Set ${STORED.ledger} and ${STORED.digest} as the table's last sound metadata file has them.`,
  });
}
