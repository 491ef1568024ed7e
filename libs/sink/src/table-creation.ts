/** The table that a pipeline creates where there is none. */

import { type PipelineConfig, readsKafka } from '@weir/config';
import { CREATED_ENTRY, FORMAT_VERSION } from '@weir/ledger';
import { newTableFields } from '@weir/rows';
import { type Change, isDraft, type NewTable, type Snapshot, type TableFormat } from '@weir/table';

export function draftTable(
  config: PipelineConfig,
  format: TableFormat,
  origin: Pick<NewTable, 'id' | 'nowMs'>,
): Snapshot {
  return format.draft({
    fields: newTableFields(config, { fromFiles: !readsKafka(config) }),
    partitionColumns: config.table.partitionBy,
    properties: config.table.properties,
    prefersDeletionVectors: config.write.mode !== 'append',
    ...origin,
  });
}

/** The commit that creates a draft with no rows. */
export function tableCreation({ partitionColumns, properties }: Snapshot): Change {
  return {
    operation: 'CREATE TABLE',
    parameters: { partitionBy: JSON.stringify(partitionColumns), properties: JSON.stringify(properties) },
  };
}

/** A table's first commit records the version of the stored format. */
export function markCreation(base: Snapshot, change: Change): Change {
  return isDraft(base)
    ? { ...change, txns: new Map([...(change.txns ?? []), [CREATED_ENTRY, FORMAT_VERSION]]) }
    : change;
}
