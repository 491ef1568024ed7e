/** States of a table in which its offsets cannot be trusted. Each stops the pipeline. */
import { type PipelineConfig, readsTopic, selectorOf } from '@weir/config';
import type { DeltaTable, Snapshot } from '@weir/delta';
import { WeirError } from '@weir/errors';
import { registeredPartitions } from '@weir/ledger';

const TXN_RETENTION = 'delta.setTransactionRetentionDuration';

export function assertOffsetsAreKept(snapshot: Snapshot, location: string): void {
  if (snapshot.metadata.configuration[TXN_RETENTION] === undefined) return;
  throw new WeirError(
    'stop',
    'txn_retention',
    `${location} sets ${TXN_RETENTION}, which lets other engines drop the offsets that Weir keeps there`,
    { hint: `Remove the property: weir table set ${location} --unset ${TXN_RETENTION}` },
  );
}

/**
 * Another engine's RESTORE rewinds the rows and leaves the offsets. No batch commits after one, so the log
 * is read back only as far as the pipeline's last entry.
 */
export async function assertNotRestored(
  table: DeltaTable,
  snapshot: Snapshot,
  pipeline: string,
): Promise<void> {
  if (registeredPartitions(snapshot.txns, pipeline).length === 0) return;
  for await (const commit of table.history(snapshot.version)) {
    if ([...commit.txns.keys()].some((appId) => appId.startsWith(`weir:${pipeline}:`))) return;
    if (!commit.isForeignRestore) continue;
    const { location } = table.store;
    throw new WeirError(
      'stop',
      'foreign_restore',
      `Another engine restored ${location} in version ${commit.version}, which left its offsets ahead of its rows`,
      {
        hint: `Rewind both together: weir table restore ${location} --version N, with the N that was restored.`,
      },
    );
  }
}

/** For a pipeline's first commit: starting from nothing must not repeat what the table already holds. */
export async function assertNoReingestion(snapshot: Snapshot, config: PipelineConfig): Promise<void> {
  const { name, source, table } = config;
  const registered = registeredPartitions(snapshot.txns);
  if (registered.some(({ pipeline }) => pipeline === name)) return;
  const earlier = registered.find(({ topic }) => source !== undefined && readsTopic(source, topic));
  if (earlier !== undefined) {
    throw new WeirError(
      'stop',
      'pipeline_renamed',
      `${table.location} holds offsets of topic ${earlier.topic} under pipeline ${earlier.pipeline}, and none under ${name}; reading it again would repeat rows`,
      {
        hint: `Name the pipeline ${earlier.pipeline} again, or run: weir offsets adopt -p ${selectorOf(config)} --from weir:${earlier.pipeline}`,
      },
    );
  }
  if (source?.startFrom !== undefined) return;
  for await (const _ of snapshot.liveFiles()) {
    throw new WeirError(
      'stop',
      'table_has_rows',
      `${table.location} already holds rows and has no offsets for pipeline ${name}; reading from the start could repeat them`,
      {
        hint: 'State source.startFrom (earliest, latest or a time), or take over a position with weir offsets adopt.',
      },
    );
  }
}
