/** States of a table in which its offsets cannot be trusted. Each stops the pipeline. */
import { type PipelineConfig, readsTopic, selectorOf } from '@weir/config';
import { registeredPartitions } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';

export function assertOffsetsAreKept(snapshot: Snapshot, location: string): void {
  const { ledgerRetention } = snapshot.format.propertyNames;
  if (snapshot.properties[ledgerRetention] === undefined) return;
  throw new WeirError(
    'stop',
    'txn_retention',
    `${location} sets ${ledgerRetention}, which lets other engines drop the offsets that Weir keeps there`,
    { hint: `Remove the property: weir table set ${location} --unset ${ledgerRetention}` },
  );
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
