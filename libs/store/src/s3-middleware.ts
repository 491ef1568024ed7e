/** What Weir adds to the SDK's requests, and asks of their replies. */
import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { messageOf, readReply } from '@weir/runtime';
import type * as Sdk from './s3-sdk.ts';

interface RawRequest {
  readonly headers: Record<string, string>;
  readonly body?: string | Uint8Array;
}

interface RawResponse {
  readonly statusCode: number;
  readonly headers: Readonly<Record<string, string | undefined>>;
  body: Readable | Uint8Array;
}

const MAX_XML_BYTES = 16 << 20;
const CHECKED_END_BYTES = 256;
const EMPTY = /^\s*$/;
/** How the body of each command's success ends. */
const ENDINGS: Readonly<Record<string, RegExp>> = {
  PutObjectCommand: EMPTY,
  UploadPartCommand: EMPTY,
  DeleteObjectCommand: EMPTY,
  DeleteObjectsCommand: /^\s*$|(<\/Delete\w+>|<Delete\w+[^<]*\/>)\s*$/,
  ListObjectsV2Command: /<\/(\w+:)?List(Bucket|Objects)(V2)?(Result|Output|Response)>\s*$/,
  CreateMultipartUploadCommand: /<\/(\w+:)?(Initiate|Create)MultipartUpload\w+>\s*$/,
  CompleteMultipartUploadCommand: /<\/(\w+:)?CompleteMultipartUpload\w+>\s*$/,
};

/** The SDK takes any 200 for a success, so a gateway's page would be an empty listing or a commit. */
export function checkReplies(client: Sdk.S3Client): void {
  client.middlewareStack.add(
    (next, { commandName = '' }) =>
      async (args) => {
        const result = await next(args);
        const response = result.response as RawResponse;
        const { statusCode, headers } = response;
        const body = response.body as Readable;
        const ending = ENDINGS[commandName];
        const notS3 = (): Error => new Error(`the reply has status ${statusCode}, but is not an S3 reply`);
        if (statusCode === 412) {
          // MinIO resets the next request on this connection, so it must not go back to the pool.
          body.destroy();
          response.body = new Uint8Array();
        } else if (statusCode < 300 && ending) {
          const bytes = await readReply(body, MAX_XML_BYTES);
          if (!ending.test(bytes.subarray(-CHECKED_END_BYTES).toString())) throw notS3();
          response.body = bytes;
        } else if (statusCode < 300 && headers['content-type']?.startsWith('text/html') && !headers.etag) {
          body.destroy();
          throw notS3();
        }
        return result;
      },
    { step: 'deserialize', priority: 'low' },
  );
}

/**
 * Many compatible stores insist on Content-MD5 for a bulk delete, and a bucket with Object Lock does for each
 * upload. It costs a pass over the bytes, so uploads carry it only to the buckets that have asked.
 */
export function sendContentMd5(client: Sdk.S3Client): void {
  const askingBuckets = new Set<unknown>();
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        const { headers, body } = args.request as RawRequest;
        if (body === undefined) return next(args);
        const { Bucket } = args.input as { Bucket?: string };
        if (commandName !== 'DeleteObjectsCommand' && !askingBuckets.has(Bucket)) {
          try {
            return await next(args);
          } catch (error) {
            if (!/Content-MD5/i.test(messageOf(error))) throw error;
            askingBuckets.add(Bucket);
          }
        }
        headers['content-md5'] = createHash('md5').update(body).digest('base64');
        return next(args);
      },
    { step: 'build', priority: 'low' },
  );
}

/** Saves the signer a pass over the body. */
export function stateSha256(command: Sdk.PutObjectCommand, sha256: Uint8Array): void {
  command.middlewareStack.add(
    (next) => (args) => {
      (args.request as RawRequest).headers['x-amz-content-sha256'] = Buffer.from(sha256).toString('hex');
      return next(args);
    },
    { step: 'build' },
  );
}
