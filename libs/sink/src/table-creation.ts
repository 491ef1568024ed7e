/** The table that a pipeline creates where there is none. */
import { type PipelineConfig, readsKafka } from '@weir/config';
import { type Change, newTable, parseSchema, type Snapshot, textProperty } from '@weir/delta';
import { CREATED_ENTRY, FORMAT_VERSION } from '@weir/ledger';
import { newTableFields } from '@weir/rows';
import type { Environment } from './environment.ts';

const DELETION_VECTORS = 'delta.enableDeletionVectors';
const DRAFT_VERSION = -1;

interface Creator {
  readonly config: PipelineConfig;
  readonly env: Pick<Environment, 'clock' | 'random'>;
}

export type TableCreation = Change & Pick<Snapshot, 'protocol' | 'metadata' | 'txns'>;

/** A keyed table gets deletion vectors, unless the config says otherwise. */
export function newTableProperties({ table, write }: PipelineConfig): Record<string, string> {
  const isStated = textProperty({ configuration: table.properties }, DELETION_VECTORS) !== undefined;
  const wantsVectors = write.mode !== 'append' && !isStated;
  return { ...table.properties, ...(wantsVectors && { [DELETION_VECTORS]: 'true' }) };
}

export function tableCreation({ config, env }: Creator): TableCreation {
  const { partitionBy } = config.table;
  const properties = newTableProperties(config);
  const fields = newTableFields(config, { fromFiles: !readsKafka(config) });
  const definition = { fields, partitionColumns: partitionBy, properties };
  return {
    operation: 'CREATE TABLE',
    parameters: { partitionBy: JSON.stringify(partitionBy), properties: JSON.stringify(properties) },
    ...newTable({ ...definition, id: env.random.uuid(), nowMs: env.clock.nowMs() }),
    txns: new Map([[CREATED_ENTRY, FORMAT_VERSION]]),
  };
}

/** Stands for a table that does not exist yet, so that its first commit can bring rows too. */
export function draftTable(creator: Creator): Snapshot {
  const { protocol, metadata } = tableCreation(creator);
  return {
    version: DRAFT_VERSION,
    protocol,
    metadata,
    fields: parseSchema(metadata.schemaString),
    txns: new Map(),
    foreignRestoreVersion: undefined,
    liveFiles: noFiles,
    tombstones: noFiles,
  };
}

export function isDraft({ version }: Snapshot): boolean {
  return version === DRAFT_VERSION;
}

/** The change as the first commit of a table. Without a draft, it must define the table itself. */
export function creating(draft: Snapshot | undefined, change: Change): Change {
  return {
    ...change,
    protocol: change.protocol ?? draft?.protocol,
    metadata: change.metadata ?? draft?.metadata,
    txns: new Map([...(change.txns ?? []), [CREATED_ENTRY, FORMAT_VERSION]]),
  };
}

async function* noFiles(): AsyncIterable<never> {}
