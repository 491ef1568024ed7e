import type { Readable } from 'node:stream';
import type { ListObjectsV2CommandInput, ListObjectsV2Output } from '@aws-sdk/client-s3';
import { messageOf } from '@weir/runtime';
import { explainS3Error, nameOf } from './aws-errors.ts';
import { DEFAULT_TIMEOUT_MS, type Deadline, readBody } from './deadline.ts';
import {
  type ByteRange,
  type DeleteFailure,
  infoOf,
  type ObjectInfo,
  type ObjectStore,
  PART_BYTES,
  type PartUpload,
} from './object-store.ts';
import { connectS3, type S3Options, type SdkClient } from './s3-client.ts';
import { stateSha256 } from './s3-middleware.ts';
import { statusOf } from './sdk-errors.ts';

const MAX_KEYS_PER_DELETE = 1000;

type Request<T> = (client: SdkClient, deadline: Deadline) => Promise<T>;

export class S3Store implements ObjectStore {
  readonly location: string;
  private readonly keyPrefix: string;

  constructor(
    private readonly bucket: string,
    folder: string,
    private readonly options: S3Options,
  ) {
    this.location = folder === '' ? `s3://${bucket}` : `s3://${bucket}/${folder}`;
    this.keyPrefix = folder === '' ? '' : `${folder}/`;
  }

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    // HTTP has no empty range: servers answer one with the whole object.
    if (range && range.end <= range.start) return (await this.head(key)) && new Uint8Array();
    return this.send('read', key, async ({ sdk, client }, deadline) => {
      const { signal } = deadline;
      const input = { ...this.address(key), Range: range && `bytes=${range.start}-${range.end - 1}` };
      try {
        const reply = await client.send(new sdk.GetObjectCommand(input), { abortSignal: signal });
        return await readBody(reply.Body as Readable, reply.ContentLength, deadline);
      } catch (error) {
        if (nameOf(error) === 'NoSuchKey' || nameOf(error) === 'NotFound') return undefined;
        if (statusOf(error) === 416) return new Uint8Array();
        throw error;
      }
    });
  }

  head(key: string): Promise<ObjectInfo | undefined> {
    return this.send('read', key, async ({ sdk, client }, { signal }) => {
      const [address, options] = [this.address(key), { abortSignal: signal }];
      try {
        const reply = await client.send(new sdk.HeadObjectCommand(address), options);
        return infoOf(key, reply.ContentLength, reply.LastModified, reply.ETag);
      } catch (error) {
        if (statusOf(error) === 404) return undefined;
        if (statusOf(error) !== 400 && statusOf(error) !== 403) throw error;
        // The refusal of a HEAD has no body, so only a GET tells an expired token from a denial.
        const reply = await client.send(
          new sdk.GetObjectCommand({ ...address, Range: 'bytes=0-0' }),
          options,
        );
        (reply.Body as Readable).destroy();
        throw error;
      }
    });
  }

  put(key: string, bytes: Uint8Array, sha256?: Uint8Array): Promise<void> {
    return this.send('write', key, async ({ sdk, client }, deadline) => {
      deadline.allowFor(bytes.length);
      const command = new sdk.PutObjectCommand({ ...this.address(key), ...this.encryption, Body: bytes });
      if (sha256) stateSha256(command, sha256);
      await client.send(command, { abortSignal: deadline.signal });
    });
  }

  startUpload(key: string): Promise<PartUpload> {
    return startS3Upload(this.address(key), this.encryption, (request) => this.send('write', key, request));
  }

  create(key: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    return this.send('write', key, async ({ sdk, client }, deadline) => {
      deadline.allowFor(bytes.length);
      const input = { ...this.address(key), ...this.encryption, Body: bytes, IfNoneMatch: '*' };
      try {
        await client.send(new sdk.PutObjectCommand(input), { abortSignal: deadline.signal });
        return 'created';
      } catch (error) {
        if (statusOf(error) === 412) return 'exists';
        throw error;
      }
    });
  }

  async *list(prefix: string, startAfter?: string): AsyncIterable<ObjectInfo> {
    const after = startAfter ? this.keyPrefix + startAfter : undefined;
    // MinIO refuses a start that lies outside the prefix.
    for await (const page of this.pages(prefix, {
      StartAfter: startAfter?.startsWith(prefix) ? after : undefined,
    })) {
      for (const { Key = '', Size, LastModified, ETag } of page.Contents ?? []) {
        // A key that ends in a slash is a folder marker made by a console or by Hadoop.
        if (Key.endsWith('/') || (after !== undefined && Key <= after)) continue;
        yield infoOf(Key.slice(this.keyPrefix.length), Size, LastModified, ETag);
      }
    }
  }

  async folders(): Promise<string[]> {
    const names: string[] = [];
    for await (const page of this.pages('', { Delimiter: '/' })) {
      for (const { Prefix = '' } of page.CommonPrefixes ?? [])
        names.push(Prefix.slice(this.keyPrefix.length).replace(/\/$/, ''));
    }
    return names.sort();
  }

  async delete(keys: readonly string[]): Promise<DeleteFailure[]> {
    // An empty key would name the bucket.
    if (keys.length === 1 && keys[0]) return this.deleteOne(keys[0]);
    const failures: DeleteFailure[] = [];
    for (let start = 0; start < keys.length; start += MAX_KEYS_PER_DELETE) {
      failures.push(...(await this.deletePage(keys.slice(start, start + MAX_KEYS_PER_DELETE))));
    }
    return failures;
  }

  child(folder: string): S3Store {
    return new S3Store(this.bucket, this.keyPrefix + folder.replace(/\/+$/, ''), this.options);
  }

  private async *pages(
    prefix: string,
    query: Partial<ListObjectsV2CommandInput>,
  ): AsyncIterable<ListObjectsV2Output> {
    let token: string | undefined;
    do {
      const input = {
        ...query,
        Bucket: this.bucket,
        Prefix: this.keyPrefix + prefix,
        ContinuationToken: token,
      };
      const page = await this.send('list', prefix, async ({ sdk, client }, { signal }) => {
        const reply = await client.send(new sdk.ListObjectsV2Command(input), { abortSignal: signal });
        if (reply.IsTruncated && (!reply.NextContinuationToken || reply.NextContinuationToken === token))
          throw new Error('the listing is incomplete, and gives no token for the rest');
        return reply;
      });
      yield page;
      token = page.IsTruncated === false ? undefined : page.NextContinuationToken;
    } while (token);
  }

  /** Not every store has the bulk delete. */
  private deleteOne(key: string): Promise<DeleteFailure[]> {
    return this.send('delete', key, async ({ sdk, client }, { signal }) => {
      try {
        await client.send(new sdk.DeleteObjectCommand(this.address(key)), { abortSignal: signal });
      } catch (error) {
        if (nameOf(error) === 'AccessDenied') return [{ key, reason: `AccessDenied: ${messageOf(error)}` }];
        if (nameOf(error) !== 'NoSuchKey') throw error;
      }
      return [];
    });
  }

  private deletePage(keys: readonly string[]): Promise<DeleteFailure[]> {
    return this.send('delete from', '', async ({ sdk, client }, { signal }) => {
      const command = new sdk.DeleteObjectsCommand({
        Bucket: this.bucket,
        Delete: { Quiet: true, Objects: keys.map((key) => ({ Key: this.keyPrefix + key })) },
      });
      const reply = await client.send(command, { abortSignal: signal });
      return (reply.Errors ?? [])
        .filter(({ Code }) => Code !== 'NoSuchKey')
        .map(({ Key = '', Code, Message }) => ({
          key: Key.slice(this.keyPrefix.length),
          reason: `${Code}: ${Message}`,
        }));
    });
  }

  private address(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.keyPrefix + key };
  }

  private get encryption(): Encryption {
    const { serverSideEncryption, kmsKeyId } = this.options;
    return {
      ServerSideEncryption: serverSideEncryption ?? (kmsKeyId === undefined ? undefined : 'aws:kms'),
      SSEKMSKeyId: kmsKeyId,
    };
  }

  private async send<T>(verb: string, key: string, request: Request<T>): Promise<T> {
    const connection = connectS3(this.options);
    try {
      return await connection.send(this.options.requestTimeoutMs ?? DEFAULT_TIMEOUT_MS, request);
    } catch (error) {
      throw explainS3Error(error, `${verb} ${this.location}/${key}`, connection.hasAnswered);
    }
  }
}

type Send = <T>(request: Request<T>) => Promise<T>;

export interface Encryption {
  readonly ServerSideEncryption: S3Options['serverSideEncryption'];
  readonly SSEKMSKeyId: string | undefined;
}

async function startS3Upload(
  address: { Bucket: string; Key: string },
  encryption: Encryption,
  send: Send,
): Promise<PartUpload> {
  const { UploadId } = await send(({ sdk, client }, { signal }) =>
    client.send(new sdk.CreateMultipartUploadCommand({ ...address, ...encryption }), { abortSignal: signal }),
  );
  const upload = { ...address, UploadId };
  const parts: { PartNumber: number; ETag: string | undefined }[] = [];

  return {
    putPart: (index, bytes) =>
      send(async ({ sdk, client }, deadline) => {
        deadline.allowFor(bytes.length);
        const PartNumber = index + 1;
        const command = new sdk.UploadPartCommand({ ...upload, PartNumber, Body: bytes });
        const { ETag } = await client.send(command, { abortSignal: deadline.signal });
        parts[index] = { PartNumber, ETag };
      }),
    complete: () =>
      send(async ({ sdk, client }, deadline) => {
        deadline.allowFor(parts.length * PART_BYTES);
        const options = { abortSignal: deadline.signal };
        try {
          const input = { ...upload, MultipartUpload: { Parts: parts } };
          await client.send(new sdk.CompleteMultipartUploadCommand(input), options);
        } catch (error) {
          if (nameOf(error) !== 'NoSuchUpload') throw error;
          // An earlier attempt may have completed it and lost the reply.
          await client.send(new sdk.HeadObjectCommand(address), options);
        }
      }),
    abort: () =>
      send(async ({ sdk, client }, { signal }) => {
        await client.send(new sdk.AbortMultipartUploadCommand(upload), { abortSignal: signal });
      }),
  };
}
