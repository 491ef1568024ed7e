import { WeirError } from '@weir/runtime';
import { parseStats } from '@weir/table';
import type { AddFile, DomainMetadata } from '../actions.ts';
import { featuresOf } from '../features.ts';
import { booleanProperty } from '../properties.ts';
import { rowTrackingFields } from '../schema/row-ids.ts';
import type { LogChange } from './log-change.ts';
import type { LogDefinition } from './table-rules.ts';

export const ROW_TRACKING_DOMAIN = 'delta.rowTracking';

export function tracksRows({ protocol, metadata }: LogDefinition): boolean {
  return (
    featuresOf(protocol).includes('rowTracking') && !booleanProperty(metadata, 'delta.rowTrackingSuspended')
  );
}

/** A change that only moves rows stores their ids in the hidden columns, if the table keeps ids. No other does. */
export function preservesRowIds(change: LogChange, { metadata }: LogDefinition): boolean {
  const { adds = [], removes = [], copiesRowIds } = change;
  if (removes.length === 0 || adds.every((add) => add.baseRowId !== undefined)) return true;
  const onlyMoves = [...adds, ...removes].every((file) => !file.dataChange);
  return (copiesRowIds || onlyMoves) && rowTrackingFields(metadata).length > 0;
}

/** Gives each new file the next run of row ids. A file that is added again keeps its own. */
export function assignRowIds(
  files: readonly AddFile[],
  version: number,
  domain: DomainMetadata | undefined,
): { adds: AddFile[]; domainMetadata: DomainMetadata | undefined } {
  const markBefore = highWaterMarkOf(domain);
  let mark = markBefore;
  const adds = files.map((add) => {
    if (add.baseRowId !== undefined)
      return { ...add, defaultRowCommitVersion: add.defaultRowCommitVersion ?? version };
    const rowCount = parseStats(add)?.numRecords;
    if (rowCount === undefined) {
      throw new WeirError(
        'stop',
        'unsupported_table',
        `The feature rowTracking needs the row count of ${add.path}`,
      );
    }
    const baseRowId = mark + 1n;
    mark += BigInt(rowCount);
    return { ...add, baseRowId, defaultRowCommitVersion: version };
  });
  const configuration = `{"rowIdHighWaterMark":${mark}}`;
  return {
    adds,
    domainMetadata:
      mark === markBefore ? undefined : { domain: ROW_TRACKING_DOMAIN, configuration, removed: false },
  };
}

function highWaterMarkOf(domain: DomainMetadata | undefined): bigint {
  if (domain === undefined) return -1n;
  const mark = /"rowIdHighWaterMark"\s*:\s*(-?\d+)/.exec(domain.configuration)?.[1];
  if (mark !== undefined) return BigInt(mark);
  throw new WeirError('stop', 'damaged_log', `The domain ${ROW_TRACKING_DOMAIN} has no rowIdHighWaterMark`);
}
