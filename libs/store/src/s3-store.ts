import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { addAbortSignal, type Readable } from 'node:stream';
import { type Deadline, withDeadline } from './deadline.ts';
import type { ByteRange, DeleteFailure, ObjectInfo, ObjectStore } from './object-store.ts';
import type { PartUpload } from './part-upload.ts';
import { connectS3, type S3Connection, type S3Options, type SdkClient } from './s3-client.ts';
import { explainS3Error, nameOf, statusOf } from './s3-error.ts';
import { type ListedPage, plainPageOf } from './s3-listing.ts';
import { textOf } from './s3-shortcut.ts';
import { startS3Upload } from './s3-upload.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_KEYS_PER_DELETE = 1000;
/** What a request meets on a pooled socket that the server has just closed. */
const STALE_SOCKET = new Set(['ECONNRESET', 'EPIPE']);
const answered = new WeakSet<S3Connection>();

type Request<T, Connection = S3Connection> = (connection: Connection, deadline: Deadline) => Promise<T>;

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
    return this.send('read', key, async ({ shortcut, withSdk }, deadline) => {
      const { signal } = deadline;
      const input = { ...this.address(key), Range: range && `bytes=${range.start}-${range.end - 1}` };
      const short = await shortcut.send(input, { method: 'GET', headers: { Range: input.Range }, signal });
      if (short === 'absent') return undefined;
      if (typeof short === 'object') return readBody(short, lengthOf(short), deadline);
      const { sdk, client } = await withSdk();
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
    return this.send('read', key, async ({ shortcut, withSdk }, { signal }) => {
      const address = this.address(key);
      const short = await shortcut.send(address, { method: 'HEAD', signal });
      if (short === 'absent') return undefined;
      if (typeof short === 'object') {
        const modifiedMs = Date.parse(short.headers['last-modified'] ?? '');
        return infoOf(
          key,
          lengthOf(short),
          modifiedMs ? new Date(modifiedMs) : undefined,
          short.headers.etag,
        );
      }
      const { sdk, client } = await withSdk();
      try {
        const reply = await client.send(new sdk.HeadObjectCommand(address), { abortSignal: signal });
        return infoOf(key, reply.ContentLength, reply.LastModified, reply.ETag);
      } catch (error) {
        if (statusOf(error) === 404) return undefined;
        throw error;
      }
    });
  }

  put(key: string, bytes: Uint8Array, sha256?: Uint8Array): Promise<void> {
    return this.send('write', key, async ({ shortcut, withSdk }, deadline) => {
      deadline.allowFor(bytes.length);
      const { signal } = deadline;
      const address = this.address(key);
      const short = await shortcut.send(address, { method: 'PUT', body: bytes, sha256, signal });
      if (typeof short === 'object') return;
      const { sdk, client } = await withSdk();
      await client.send(new sdk.PutObjectCommand({ ...address, Body: bytes }), { abortSignal: signal });
    });
  }

  startUpload(key: string): Promise<PartUpload> {
    return startS3Upload(this.address(key), (request) => this.sendBySdk('write', key, request));
  }

  create(key: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    return this.send('write', key, async ({ shortcut, withSdk }, deadline) => {
      deadline.allowFor(bytes.length);
      const { signal } = deadline;
      const input = { ...this.address(key), Body: bytes, IfNoneMatch: '*' };
      const headers = { 'If-None-Match': input.IfNoneMatch };
      const short = await shortcut.send(input, { method: 'PUT', headers, body: bytes, signal });
      if (short === 'exists') return 'exists';
      if (typeof short === 'object') return 'created';
      const { sdk, client } = await withSdk();
      try {
        await client.send(new sdk.PutObjectCommand(input), { abortSignal: signal });
        return 'created';
      } catch (error) {
        if (statusOf(error) === 412) return 'exists';
        throw error;
      }
    });
  }

  async *list(prefix: string, startAfter?: string): AsyncIterable<ObjectInfo> {
    const after = startAfter ? this.keyPrefix + startAfter : undefined;
    let token: string | undefined;
    do {
      // MinIO refuses a start that lies outside the prefix.
      const page = await this.listPage(prefix, startAfter?.startsWith(prefix) ? after : undefined, token);
      for (const { Key = '', Size, LastModified, ETag } of page.Contents ?? []) {
        // A key that ends in a slash is a folder marker made by a console or by Hadoop.
        if (Key.endsWith('/') || (after !== undefined && Key <= after)) continue;
        yield infoOf(Key.slice(this.keyPrefix.length), Size, LastModified, ETag);
      }
      token = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (token !== undefined);
  }

  async folders(): Promise<string[]> {
    const names: string[] = [];
    let token: string | undefined;
    do {
      const input = { Bucket: this.bucket, Prefix: this.keyPrefix, Delimiter: '/', ContinuationToken: token };
      const page = await this.sendBySdk('list', '', ({ sdk, client }, { signal }) =>
        client.send(new sdk.ListObjectsV2Command(input), { abortSignal: signal }),
      );
      for (const { Prefix = '' } of page.CommonPrefixes ?? [])
        names.push(Prefix.slice(this.keyPrefix.length).replace(/\/$/, ''));
      token = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (token !== undefined);
    return names.sort();
  }

  async delete(keys: readonly string[]): Promise<DeleteFailure[]> {
    const failures: DeleteFailure[] = [];
    for (let start = 0; start < keys.length; start += MAX_KEYS_PER_DELETE) {
      failures.push(...(await this.deletePage(keys.slice(start, start + MAX_KEYS_PER_DELETE))));
    }
    return failures;
  }

  child(folder: string): S3Store {
    return new S3Store(this.bucket, this.keyPrefix + folder.replace(/\/+$/, ''), this.options);
  }

  private listPage(
    prefix: string,
    after: string | undefined,
    token: string | undefined,
  ): Promise<ListedPage> {
    return this.send('list', prefix, async ({ shortcut, withSdk }, { signal }) => {
      const [Bucket, Prefix] = [this.bucket, this.keyPrefix + prefix];
      const query = { 'continuation-token': token, 'list-type': '2', prefix: Prefix, 'start-after': after };
      const short = await shortcut.send({ Bucket, Key: '' }, { method: 'GET', query, signal });
      const page = typeof short === 'object' && plainPageOf((await textOf(short)) ?? '');
      if (page) return page;
      const { sdk, client } = await withSdk();
      const input = { Bucket, Prefix, StartAfter: after, ContinuationToken: token };
      return client.send(new sdk.ListObjectsV2Command(input), { abortSignal: signal });
    });
  }

  private deletePage(keys: readonly string[]): Promise<DeleteFailure[]> {
    return this.send('delete from', '', async ({ shortcut, withSdk }, { signal }) => {
      // An empty key would name the bucket.
      const only = keys.length === 1 && keys[0];
      if (only && (await shortcut.send(this.address(only), { method: 'DELETE', signal }))) return [];
      const { sdk, client } = await withSdk();
      const command = new sdk.DeleteObjectsCommand({
        Bucket: this.bucket,
        Delete: { Quiet: true, Objects: keys.map((key) => ({ Key: this.keyPrefix + key })) },
      });
      // The SDK sends a CRC-32 here, but many compatible stores insist on the older header.
      command.middlewareStack.add(
        (next) => (args) => {
          const request = args.request as { headers: Record<string, string>; body: string };
          request.headers['content-md5'] = createHash('md5').update(request.body).digest('base64');
          return next(args);
        },
        { step: 'build' },
      );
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

  private sendBySdk<T>(verb: string, key: string, request: Request<T, SdkClient>): Promise<T> {
    return this.send(verb, key, async ({ withSdk }, deadline) => request(await withSdk(), deadline));
  }

  private async send<T>(verb: string, key: string, request: Request<T>): Promise<T> {
    const connection = connectS3(this.options);
    const attempt = (): Promise<T> =>
      withDeadline(this.options.requestTimeoutMs ?? DEFAULT_TIMEOUT_MS, (deadline) =>
        request(connection, deadline),
      );
    try {
      const result = await attempt().catch((error: unknown) => {
        if (STALE_SOCKET.has(nameOf(error))) return attempt();
        throw error;
      });
      answered.add(connection);
      return result;
    } catch (error) {
      throw explainS3Error(error, `${verb} ${this.location}/${key}`, answered.has(connection));
    }
  }
}

/** An object of unknown age counts as new for ever, so that nothing deletes it for being old. */
function infoOf(
  key: string,
  sizeBytes: number | undefined,
  modified: Date | undefined,
  etag: string | undefined,
): ObjectInfo {
  return { key, sizeBytes: sizeBytes ?? 0, modifiedMs: modified?.getTime() ?? Number.MAX_SAFE_INTEGER, etag };
}

function lengthOf({ headers }: IncomingMessage): number | undefined {
  return headers['content-length'] === undefined ? undefined : Number(headers['content-length']);
}

async function readBody(body: Readable, length: number | undefined, deadline: Deadline): Promise<Uint8Array> {
  addAbortSignal(deadline.signal, body);
  if (length === undefined) return new Uint8Array(Buffer.concat(await body.toArray()));
  const bytes = new Uint8Array(length);
  let filled = 0;
  for await (const chunk of body as AsyncIterable<Uint8Array>) {
    bytes.set(chunk, filled);
    filled += chunk.length;
    deadline.allowFor(chunk.length);
  }
  if (filled < length) throw new Error(`the reply ended after ${filled} of ${length} bytes`);
  return bytes;
}
