import { CreateBucketCommand, paginateListObjectsV2, type S3Client } from '@aws-sdk/client-s3';
import { BUCKET, s3ClientFor } from '../../tools/stack/minio.ts';
import { cleanUpLater } from './clean-up.ts';
import { s3Endpoint } from './needs.ts';
import { uniqueName } from './scratch.ts';

/** An unused `s3://lake/...` location on MinIO. */
export function s3Location(prefix = 'table'): string {
  return `s3://${BUCKET}/${uniqueName(prefix)}`;
}

export function s3Client(endpoint: string = s3Endpoint()): S3Client {
  const client = s3ClientFor(endpoint);
  cleanUpLater(() => client.destroy());
  return client;
}

/** Creates an empty bucket and returns its name. */
export async function createBucket(): Promise<string> {
  const name = uniqueName('bucket');
  await s3Client().send(new CreateBucketCommand({ Bucket: name }));
  return name;
}

/** The keys under an `s3://` location, relative to it. */
export async function listS3(location: string): Promise<string[]> {
  const [bucket, ...folders] = location
    .replace(/^s3a?:\/\//, '')
    .split('/')
    .filter(Boolean);
  const prefix = folders.map((folder) => `${folder}/`).join('');
  const keys: string[] = [];
  for await (const page of paginateListObjectsV2(
    { client: s3Client() },
    { Bucket: bucket, Prefix: prefix },
  )) {
    for (const object of page.Contents ?? []) keys.push(object.Key!.slice(prefix.length));
  }
  return keys;
}
