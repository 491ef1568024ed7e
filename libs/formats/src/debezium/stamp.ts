/**
 * The `_position` of a row in a current-state table: `POSITION@MICROS:KIND:SERVER:TABLE[@GTID]`. Positions compare
 * only within one log, so the rest tells a new log, which starts lower, from a connector that repeats itself.
 */
import { hash } from 'node:crypto';

export interface Stamp {
  /** Empty if the event had none. */
  readonly position: string;
  /** When the database made the change. All of the rest is absent from a row that version 0.1 wrote. */
  readonly timeMicros?: number | undefined;
  /** Whether a snapshot read the row. */
  readonly isRead?: boolean | undefined;
  /** MySQL's and MariaDB's id of the server that made the change. */
  readonly server?: string | undefined;
  /** As `sourceIdOf` gives it. */
  readonly source?: string | undefined;
  /** MySQL's or MariaDB's transaction id, which is the same in a replica's log. */
  readonly gtid?: string | undefined;
}

/** A MySQL statement's time is that of its start, and it may have waited for a lock since. */
const MAX_LOCK_WAIT_MICROS = 600e6;
/** Postgres's snapshots, whose rows sort before all streamed changes. */
const SNAPSHOT_PREFIX = `${'0'.repeat(20)}-`;

/** `DOMAIN-SERVER-NUMBER` or `UUID:NUMBER`. The numbers rise within one domain or UUID. */
const GTID = /^(?:(\d{1,10})-\d{1,10}-|([\w:-]{36,70}):)(\d{1,20})$/;

let lastSource = { name: '', id: '' };

function sourceIdOf(name: string): string {
  if (lastSource.name !== name || lastSource.id === '')
    lastSource = { name, id: hash('sha256', name).slice(0, 8) };
  return lastSource.id;
}

export function stampOf(
  { text = '' }: Position,
  field: SourceField,
  isRead: boolean,
  source: string,
): string {
  const [micros, millis] = [field('ts_us'), field('ts_ms')].map((each) =>
    /^\d{1,16}$/.test(each ?? '') ? each : undefined,
  );
  const server = /^[1-9]\d{0,19}$/.exec(field('server_id') ?? '')?.[0] ?? '';
  const gtid = server && GTID.exec(field('gtid') ?? '')?.[0];
  const stamp = `${text}@${micros ?? (millis ? `${millis}000` : '')}:${isRead ? 'r' : 'c'}:${server}:${sourceIdOf(source)}`;
  return gtid ? `${stamp}@${gtid}` : stamp;
}

export function parseStamp(text: string | null): Stamp {
  const [position = '', rest, gtid] = text?.split('@') ?? [];
  if (rest === undefined) return { position, isRead: isOfSnapshot(position) };
  const [time, kind, server, source] = rest.split(':');
  return {
    position,
    timeMicros: time ? Number(time) : undefined,
    isRead: kind === 'r',
    server: server || undefined,
    source,
    gtid,
  };
}

/** A stamp that is later than this one, and earlier than any other that is. */
export function justAfter(stamp: string): string {
  // Whole stamps are compared as text too, so the mark must sort after the @.
  return stamp.startsWith('@') ? `0${stamp}` : stamp.replace(/@|$/, '~$&');
}

function isOfSnapshot(position: string): boolean {
  return position.startsWith(SNAPSHOT_PREFIX) && position.length === 2 * SNAPSHOT_PREFIX.length - 1;
}

function placeInLog({ position }: Stamp): string {
  return isOfSnapshot(position) ? position.slice(SNAPSHOT_PREFIX.length) : position;
}

/** Undefined where the positions are the better guide. */
function compareTransactions(a: Stamp, b: Stamp): number | undefined {
  if (a.gtid === undefined || b.gtid === undefined) return undefined;
  const [ours, theirs] = [GTID.exec(a.gtid), GTID.exec(b.gtid)];
  if (!ours || !theirs || ours[1] !== theirs[1] || ours[2] !== theirs[2]) return undefined;
  const difference = Number(BigInt(ours[3]!) - BigInt(theirs[3]!));
  // A transaction lies in one file of a log, so two files are of two logs, and their positions say nothing.
  return difference === 0 && a.position.split('-')[0] === b.position.split('-')[0] ? undefined : difference;
}

function compareText(a: string, b: string): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

function areOfTwoServers(a: Stamp, b: Stamp): boolean {
  return a.server !== undefined && b.server !== undefined && a.server !== b.server;
}

/** Whether a change is from a later log than another whose position is higher. */
function isOfLaterLog(
  change: Stamp,
  other: Stamp,
  otherMicros: number | undefined = other.timeMicros,
): boolean {
  if (change.timeMicros === undefined || otherMicros === undefined) return false;
  // MySQL may count in whole seconds.
  return areOfTwoServers(change, other) ? change.timeMicros >= otherMicros : change.timeMicros > otherMicros;
}

/**
 * Below zero if a change is older than what its key had before. `arrivedMicros` is when that reached Kafka, for
 * one that has no time of its own. A clock may step back, so in turn a higher position is always the newer.
 */
export function compareChange(
  change: Stamp,
  earlier: Stamp,
  {
    arrivedMicros,
    isOutOfTurn,
  }: { readonly arrivedMicros?: number | undefined; readonly isOutOfTurn: boolean },
): number {
  const order = compareTransactions(change, earlier) ?? compareText(change.position, earlier.position);
  if (order === 0) return 0;
  // A snapshot's row replaces what the log had before it. Another partition may have brought a later change first.
  if (order < 0 && !isOutOfTurn && isOfSnapshot(change.position) && placeInLog(earlier) < placeInLog(change))
    return 1;
  // MySQL's snapshots have no transaction id, and what follows one may have started before it.
  if (order < 0 && !isOutOfTurn && earlier.isRead && change.server !== undefined)
    return (change.timeMicros ?? 0) + MAX_LOCK_WAIT_MICROS >=
      (earlier.timeMicros ?? arrivedMicros ?? Infinity)
      ? 1
      : -1;
  if (order < 0) return isOfLaterLog(change, earlier, earlier.timeMicros ?? arrivedMicros) ? 1 : -1;
  return isOutOfTurn && isWellBefore(change, earlier) ? -1 : 1;
}

/** By the clock alone. */
function isWellBefore(row: Stamp, event: Stamp, rowMicros: number | undefined = row.timeMicros): boolean {
  const margin = row.server !== undefined && row.server === event.server ? MAX_LOCK_WAIT_MICROS : 0;
  return rowMicros !== undefined && event.timeMicros !== undefined && rowMicros + margin < event.timeMicros;
}

/** Whether a row was last written before an event that concerns its whole table: a truncate or a snapshot. */
export function isBeforeEvent(row: Stamp, event: Stamp, arrivedMicros?: number): boolean {
  if (row.source !== undefined && row.source !== event.source) return false;
  const [ours, theirs] = [placeInLog(row), placeInLog(event)];
  if (ours === '' || theirs === '')
    return (row.timeMicros ?? arrivedMicros ?? 0) <= (event.timeMicros ?? Infinity);
  const order = compareTransactions(row, event) ?? compareText(ours, theirs);
  // Oracle, say, gives the changes that follow in one transaction the same position.
  if (order === 0 && !event.isRead) return row.isRead ? !isOfLaterLog(row, event) : isWellBefore(row, event);
  return order <= 0 ? !isOfLaterLog(row, event) : isWellBefore(row, event, row.timeMicros ?? arrivedMicros);
}

// Where in the database's log a change was made, as text that sorts in that order.

export interface Position {
  readonly text: string | undefined;
  /** False if the position does not tell how new the row is, so that only the order of arrival can. */
  readonly isOrdered: boolean;
}

/** The text of one of the members of an event's `source`. Undefined for null. */
export type SourceField = (name: string) => string | undefined;

const NO_POSITION: Position = { text: undefined, isOrdered: false };
/** Any unsigned 64-bit number fits. */
const DIGITS = 20;
const NUMBER = /^\d{1,20}$/;
/** SQL Server's and Db2's log sequence numbers, which have a fixed width. */
const HEX_LSN = /^[\da-f]{4,16}(:[\da-f]{4,16}){2}$/i;

function numbers(...parts: (string | undefined)[]): string | undefined {
  const areValid = parts.every((part) => NUMBER.test(part ?? ''));
  return areValid ? parts.map((part) => part!.padStart(DIGITS, '0')).join('-') : undefined;
}

function sqlServer(field: SourceField): string | undefined {
  const [commit, change] = [field('commit_lsn') ?? '', field('change_lsn')];
  if (!HEX_LSN.test(commit)) return undefined;
  const serial = numbers(field('event_serial_no') ?? '0');
  return (change && HEX_LSN.test(change) ? `${commit}-${change}-${serial}` : commit).toLowerCase();
}

function mySql(field: SourceField): string | undefined {
  return numbers(/\.(\d+)$/.exec(field('file') ?? '')?.[1], field('pos'), field('row') ?? '0');
}

function oracle(field: SourceField): string | undefined {
  return numbers(field('commit_scn') ?? field('scn'), field('scn'));
}

export function positionOf(field: SourceField, isRead: boolean): Position {
  // Such a row is read beside the stream, and Debezium sends it only if no change has overtaken it.
  if (field('snapshot') === 'incremental') return NO_POSITION;
  const lsn = field('lsn');
  // A transaction that is open when a Postgres snapshot starts commits after it, but has lower positions.
  if (isRead && lsn && field('sequence')) {
    const text = numbers('0', lsn);
    // Only its time tells such a row from one of a new cluster.
    return { text, isOrdered: text !== undefined && NUMBER.test(field('ts_us') ?? field('ts_ms') ?? '') };
  }
  const text = numbers(lsn) ?? sqlServer(field) ?? mySql(field) ?? oracle(field);
  return text === undefined ? NO_POSITION : { text, isOrdered: true };
}
