import {
  type _Object,
  DeleteObjectsCommand,
  GetObjectCommand,
  paginateListObjectsV2,
} from '@aws-sdk/client-s3';
import { WeirError } from '@weir/runtime';
import { BUCKET, s3ClientFor } from '../stack/index.ts';
import type { Bench } from './bench.ts';

const DELTA_COMMIT = /^_delta_log\/\d{20}\.json$/;
const ICEBERG_SNAPSHOT = /^metadata\/(manifests\/)?snap-/;

export interface StoredTable {
  /** Data files and log together. */
  readonly storedBytes: number;
  /** Commits that add rows. */
  readonly commits: number;
  /** When MinIO stored the first of them. */
  readonly firstCommitAtMs: number;
}

/** Looks at a table's objects after a run, so that nothing polls the store while a peer is measured. */
export async function inspectTable(bench: Bench, location: string): Promise<StoredTable> {
  const client = s3ClientFor(bench.s3Endpoint);
  const prefix = prefixOf(location);
  const objects: _Object[] = [];
  for await (const page of paginateListObjectsV2({ client }, { Bucket: BUCKET, Prefix: prefix })) {
    objects.push(...(page.Contents ?? []));
  }
  const commitTimes: number[] = [];
  for (const { Key, LastModified } of objects) {
    const name = Key!.slice(prefix.length);
    if (ICEBERG_SNAPSHOT.test(name)) commitTimes.push(LastModified!.getTime());
    if (!DELTA_COMMIT.test(name)) continue;
    const { Body } = await client.send(new GetObjectCommand({ Bucket: BUCKET, Key }));
    const actions = (await Body!.transformToString()).split('\n').filter(Boolean);
    if (actions.some((action) => 'add' in JSON.parse(action))) commitTimes.push(LastModified!.getTime());
  }
  client.destroy();
  if (commitTimes.length === 0) throw new WeirError('failed', 'wrong_table', `${location} has no rows`);
  return {
    storedBytes: objects.reduce((sum, { Size }) => sum + Size!, 0),
    commits: commitTimes.length,
    firstCommitAtMs: Math.min(...commitTimes),
  };
}

/** A full run would otherwise keep some 25 GB of checked tables. */
export async function removeTable(bench: Bench, location: string): Promise<void> {
  const client = s3ClientFor(bench.s3Endpoint);
  for await (const page of paginateListObjectsV2(
    { client },
    { Bucket: BUCKET, Prefix: prefixOf(location) },
  )) {
    const Objects = (page.Contents ?? []).map(({ Key }) => ({ Key }));
    if (Objects.length > 0)
      await client.send(new DeleteObjectsCommand({ Bucket: BUCKET, Delete: { Objects } }));
  }
  client.destroy();
}

function prefixOf(location: string): string {
  return `${location.slice(`s3://${BUCKET}/`.length)}/`;
}
