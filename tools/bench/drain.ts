/** One measured and checked run of a peer over a filled topic. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { BUCKET, run } from '../stack/index.ts';
import { type Bench, programPath, s3Environment } from './bench.ts';
import { formatNumber } from './comparison.ts';
import { checkTable, type Input } from './input.ts';
import { measure, type Usage } from './measure.ts';
import type { IngestJob, Peer } from './peers/peer.ts';
import { inspectTable, removeTable, type StoredTable } from './stored-table.ts';

export const JOB_SETTINGS = { compression: 'snappy', batchBytes: 64 * 2 ** 20 } as const;
/** So few that a run is nearly all start-up. */
export const START_UP_RECORDS = 100;

export type Drain = Usage & StoredTable & { readonly records: number };

let jobCount = 0;

export function newJob(input: Input): IngestJob {
  const name = `drain-${++jobCount}`;
  return { name, input, location: `s3://${BUCKET}/${name}`, ...JOB_SETTINGS };
}

export async function drain(bench: Bench, peer: Peer, input: Input): Promise<Drain> {
  const job = newJob(input);
  const usage = await measure(bench, await peer.ingestCommand(bench, job));
  if (peer.tableFormat === 'delta') await checkTable(bench, job.location, input);
  else await checkIcebergTable(bench, job);
  await peer.checkMore?.(bench, job);
  const stored = await inspectTable(bench, job.location);
  await removeTable(bench, job.location);
  console.error(
    `  ${formatNumber(usage.cpuSeconds, 2)} CPU seconds, ${formatNumber(usage.peakRssBytes / 2 ** 20)} MiB`,
  );
  return { ...usage, ...stored, records: input.records };
}

async function checkIcebergTable(bench: Bench, { name, location, input }: IngestJob): Promise<void> {
  const copy = join(bench.folder, `${name}-as-delta`);
  await run(bench.python, [programPath('iceberg_to_delta.py'), location, copy], {
    env: s3Environment(bench),
  });
  await checkTable(bench, copy, input);
  await rm(copy, { recursive: true });
}
