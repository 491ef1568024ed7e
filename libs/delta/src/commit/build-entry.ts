/** Turns a change into the entry for one version. Pure, and run again for each version that is tried. */

import type { CommitInfo } from '@weir/table';
import type { Action, LogDefinition, Metadata } from '../actions.ts';
import { featuresOf } from '../features.ts';
import { ENGINE_INFO, type LogEntry, logEntryOf } from '../log/log-entry.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { booleanProperty } from '../properties.ts';
import { assignRowIds, preservesRowIds, ROW_TRACKING_DOMAIN, tracksRows } from '../schema/row-tracking.ts';
import { isBlindAppend, isolationOf } from './conflicts.ts';
import { definitionAfter, type LogChange } from './log-change.ts';

export interface Attempt {
  readonly change: LogChange;
  readonly txnId: string;
  /** The version that the change was computed from. */
  readonly readVersion: number | undefined;
  /** The version before ours. */
  readonly previous: LogSnapshot | undefined;
  /** When that was committed. Needed only with in-commit timestamps. */
  readonly previousTimestampMs: number | undefined;
  readonly nowMs: number;
}

export function hasInCommitTimestamps({ protocol, metadata }: LogDefinition): boolean {
  return (
    featuresOf(protocol).includes('inCommitTimestamp') &&
    booleanProperty(metadata, 'delta.enableInCommitTimestamps') === true
  );
}

export function buildEntry(attempt: Attempt): LogEntry {
  const { change, previous, nowMs } = attempt;
  const version = (previous?.version ?? -1) + 1;
  const table = definitionAfter(previous, change);
  const inCommitTimestamp = hasInCommitTimestamps(table)
    ? Math.max(nowMs, (attempt.previousTimestampMs ?? 0) + 1)
    : undefined;
  const { adds = [], domainMetadata } = tracksRows(table)
    ? assignRowIds(change.adds ?? [], version, previous?.state.domains.get(ROW_TRACKING_DOMAIN))
    : { adds: change.adds, domainMetadata: undefined };

  const head: Action[] = [{ commitInfo: commitInfoOf(attempt, table, inCommitTimestamp) }];
  if (change.protocol) head.push({ protocol: change.protocol });
  if (change.metadata) {
    const startsTimestamps = inCommitTimestamp !== undefined && previous && !hasInCommitTimestamps(previous);
    head.push({
      metaData: startsTimestamps
        ? withEnablement(change.metadata, version, inCommitTimestamp)
        : change.metadata,
    });
  }
  if (domainMetadata) head.push({ domainMetadata });
  return logEntryOf(version, [
    ...head,
    ...Array.from(change.txns ?? [], ([appId, value]) => ({
      txn: { appId, version: value, lastUpdated: nowMs },
    })),
    ...(change.removes ?? []).map((remove) => ({ remove })),
    ...adds.map(({ generation: _, ...add }) => ({ add })),
    ...(change.changeFiles ?? []).map(({ path, partitionValues, size }) => ({
      cdc: { path, partitionValues, size, dataChange: false as const },
    })),
  ]);
}

function commitInfoOf(
  attempt: Attempt,
  table: LogDefinition,
  inCommitTimestamp: number | undefined,
): CommitInfo {
  const { change } = attempt;
  const metrics = Object.entries(change.metrics ?? {}).map(([name, value]) => [name, String(value)]);
  return {
    ...(inCommitTimestamp !== undefined && { inCommitTimestamp }),
    timestamp: inCommitTimestamp ?? attempt.nowMs,
    operation: change.operation,
    operationParameters: change.parameters ?? {},
    ...(attempt.readVersion !== undefined && { readVersion: attempt.readVersion }),
    isolationLevel: isolationOf(change, table),
    isBlindAppend: isBlindAppend(change),
    operationMetrics: Object.fromEntries(metrics),
    ...(tracksRows(table) && {
      tags: { 'delta.rowTracking.preserved': String(preservesRowIds(change, table)) },
    }),
    engineInfo: ENGINE_INFO,
    txnId: attempt.txnId,
    ...(change.notes && { weir: change.notes }),
  };
}

/** Readers need to know from which version on they may trust in-commit timestamps. */
function withEnablement(metadata: Metadata, version: number, timestampMs: number): Metadata {
  const enablement = {
    'delta.inCommitTimestampEnablementVersion': String(version),
    'delta.inCommitTimestampEnablementTimestamp': String(timestampMs),
  };
  return { ...metadata, configuration: { ...metadata.configuration, ...enablement } };
}
