import { type Conflict, type ConflictName, comparablePath, type IsolationLevel } from '@weir/table';
import type { LogDefinition, Protocol } from '../actions.ts';
import { isSame } from '../delta-definition.ts';
import { featuresOf } from '../features.ts';
import { isForeignRestore, type LogEntry } from '../log/log-entry.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { isolationLevel } from '../properties.ts';
import type { LogChange } from './log-change.ts';

export function isBlindAppend({ read, removes = [], adds = [] }: LogChange): boolean {
  return read === undefined && removes.length === 0 && adds.every((add) => add.dataChange);
}

/** A change that only moves rows cannot conflict with new ones, even if it expects or writes a `txn`. */
export function isolationOf(change: LogChange, table: LogDefinition): IsolationLevel {
  const files = [...(change.adds ?? []), ...(change.removes ?? [])];
  if (files.length > 0 && !change.metadata && files.every((file) => !file.dataChange))
    return 'SnapshotIsolation';
  return change.isolationLevel ?? isolationLevel(table.metadata);
}

/** Checks one change against the commits after the snapshot that it was computed from. */
export class ConflictCheck {
  private readonly readPaths: ReadonlySet<string>;
  private readonly removedPaths: ReadonlySet<string>;
  private readonly level: IsolationLevel;

  constructor(
    private readonly change: LogChange,
    private readonly base: LogSnapshot,
  ) {
    this.readPaths = new Set(change.read?.files.map(({ path }) => comparablePath(path)));
    this.removedPaths = new Set(change.removes?.map(({ path }) => comparablePath(path)));
    this.level = isolationOf(change, base);
  }

  against(winner: LogEntry): Conflict | undefined {
    const conflict = (name: ConflictName, did: string): Conflict => {
      const { operation } = winner.commitInfo;
      return { name, message: `Version ${winner.version}${operation ? ` (${operation})` : ''} ${did}` };
    };
    const { actions } = winner;
    if (actions.some(({ protocol }) => protocol && this.conflictsWith(protocol))) {
      return conflict('ProtocolChangedException', 'changed the protocol');
    }
    if (actions.some(({ metaData }) => metaData)) {
      return conflict('MetadataChangedException', "changed the table's schema or properties");
    }
    if (isForeignRestore(winner.commitInfo)) {
      return conflict('ConcurrentTransactionException', 'took the rows back without their txn values');
    }
    if (this.change.read?.everyTxn && actions.some(({ txn }) => txn))
      return conflict('ConcurrentTransactionException', 'wrote a txn, and this change read them all');
    const added = this.addedWhereWeRead(winner);
    if (added)
      return conflict('ConcurrentAppendException', `added ${added} to a partition that this change read`);
    const removed = actions.flatMap(({ remove }) => (remove ? comparablePath(remove.path) : []));
    const read = removed.find((path) => this.change.read?.wholeTable || this.readPaths.has(path));
    if (read) return conflict('ConcurrentDeleteReadException', `removed ${read}, which this change read`);
    const twice = removed.find((path) => this.removedPaths.has(path));
    return twice
      ? conflict('ConcurrentDeleteDeleteException', `removed ${twice}, as this change does`)
      : undefined;
  }

  /** For when log clean-up has removed the commits in between. Only a blind append can do without them. */
  across(newest: LogDefinition): Conflict | undefined {
    const since = `since version ${this.base.version}`;
    if (!isSame(newest.protocol, this.base.protocol) && this.conflictsWith(newest.protocol)) {
      return { name: 'ProtocolChangedException', message: `The protocol has changed ${since}` };
    }
    if (!isSame(newest.metadata, this.base.metadata)) {
      return {
        name: 'MetadataChangedException',
        message: `The table's schema or properties have changed ${since}`,
      };
    }
    if (isBlindAppend(this.change)) return undefined;
    return {
      name: 'ConcurrentDeleteReadException',
      message: `The log no longer shows what was removed ${since}`,
    };
  }

  private conflictsWith(protocol: Protocol): boolean {
    const kept = featuresOf(protocol);
    return (
      this.change.protocol !== undefined ||
      featuresOf(this.base.protocol).some((name) => !kept.includes(name))
    );
  }

  private addedWhereWeRead({ actions, commitInfo }: LogEntry): string | undefined {
    const { read, metadata } = this.change;
    if (read === undefined || this.level === 'SnapshotIsolation') return undefined;
    if (this.level === 'WriteSerializable' && commitInfo.isBlindAppend === true && !metadata)
      return undefined;
    return actions.find(({ add }) => add && (read.wholeTable || read.partitions?.(add.partitionValues)))?.add
      ?.path;
  }
}
