/** An `ObjectStore` on Azure or Google Cloud Storage. Each gives a `Bucket`, whose SDK is loaded by the first call. */
import { mapLimited, WeirError } from '@weir/runtime';
import { DEFAULT_TIMEOUT_MS, type Deadline, withDeadline } from '../deadline.ts';
import {
  type ByteRange,
  type DeleteFailure,
  type ObjectInfo,
  type ObjectStore,
  PART_BYTES,
  type PartUpload,
} from '../object-store.ts';
import type { Bucket, Page, PageQuery } from './bucket.ts';
import { explainFault } from './faults.ts';

const DELETES_AT_ONCE = 16;

export interface BucketAccess {
  /** The location of the bucket's top. */
  readonly location: string;
  /** The same, as other engines spell it. */
  url(): string;
  connect(): Promise<Bucket>;
  readonly requestTimeoutMs?: number | undefined;
}

/** The buckets on which a request has succeeded. */
const answering = new WeakSet<Bucket>();

export class BucketStore implements ObjectStore {
  readonly location: string;
  private readonly keyPrefix: string;

  constructor(
    private readonly access: BucketAccess,
    folder: string,
  ) {
    this.keyPrefix = folder === '' ? '' : `${folder}/`;
    this.location = `${access.location}/${this.keyPrefix}`.slice(0, -1);
  }

  get url(): string {
    return `${this.access.url()}/${this.keyPrefix}`.slice(0, -1);
  }

  async get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    // HTTP has no empty range.
    const bytes =
      range && range.end <= range.start
        ? 'past-end'
        : await this.send('read', key, (bucket, deadline) =>
            bucket.read(this.keyPrefix + key, range, deadline),
          );
    return bytes === 'past-end' ? (await this.head(key)) && new Uint8Array() : bytes;
  }

  async head(key: string): Promise<ObjectInfo | undefined> {
    const name = this.keyPrefix + key;
    // An empty name would ask about the bucket.
    const info = name && (await this.send('read', key, (bucket, { signal }) => bucket.head(name, signal)));
    return info ? { ...info, key } : undefined;
  }

  async put(key: string, bytes: Uint8Array): Promise<void> {
    await this.write(key, bytes.length, (bucket, signal) =>
      bucket.write(this.keyPrefix + key, bytes, 'always', signal),
    );
  }

  create(key: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    return this.write(key, bytes.length, (bucket, signal) =>
      bucket.write(this.keyPrefix + key, bytes, 'if-absent', signal),
    );
  }

  async startUpload(key: string): Promise<PartUpload> {
    const upload = await this.write(key, 0, (bucket, signal) =>
      bucket.startUpload(this.keyPrefix + key, signal),
    );
    return {
      putPart: (index, bytes) =>
        this.write(key, bytes.length, (_, signal) => upload.putPart(index, bytes, signal)),
      complete: () => this.write(key, PART_BYTES, (_, signal) => upload.complete(signal)),
      abort: () => this.write(key, 0, (_, signal) => upload.abort(signal)),
    };
  }

  async *list(prefix: string, startAfter?: string): AsyncIterable<ObjectInfo> {
    const from = startAfter?.startsWith(prefix) ? this.keyPrefix + startAfter : undefined;
    for await (const { objects } of this.pages(prefix, { from })) {
      for (const object of objects) {
        const key = object.key.slice(this.keyPrefix.length);
        // A name that ends in a slash is a folder marker made by a console or by Hadoop.
        if (!object.key.endsWith('/') && key > (startAfter ?? '')) yield { ...object, key };
      }
    }
  }

  async folders(): Promise<string[]> {
    const names = new Set<string>();
    for await (const { folders } of this.pages('', { isShallow: true })) {
      for (const folder of folders) names.add(folder.slice(this.keyPrefix.length, -1));
    }
    return [...names].sort();
  }

  async delete(keys: readonly string[]): Promise<DeleteFailure[]> {
    const failures = await mapLimited(keys, DELETES_AT_ONCE, async (key) => {
      if (key === '') return [{ key, reason: 'it names no object' }];
      try {
        await this.send('delete', key, (bucket, { signal }) => bucket.delete(this.keyPrefix + key, signal));
        return [];
      } catch (error) {
        // A hold, a lease or a rule on one folder must not keep the other keys.
        if (error instanceof WeirError && /^store_(denied|refused)$/.test(error.code))
          return [{ key, reason: error.message }];
        throw error;
      }
    });
    return failures.flat();
  }

  child(folder: string): BucketStore {
    return new BucketStore(this.access, this.keyPrefix + folder.replace(/\/+$/, ''));
  }

  private async *pages(prefix: string, query: Pick<PageQuery, 'from' | 'isShallow'>): AsyncIterable<Page> {
    let token: string | undefined;
    do {
      const page = await this.send('list', prefix, async (bucket, { signal }) => {
        const reply = await bucket.list({ ...query, prefix: this.keyPrefix + prefix, token }, signal);
        if (reply.nextToken && reply.nextToken === token) throw new Error('the listing repeats a page');
        return reply;
      });
      yield page;
      token = page.nextToken;
    } while (token);
  }

  private write<T>(
    key: string,
    sizeBytes: number,
    request: (bucket: Bucket, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    return this.send('write', key, (bucket, deadline) => {
      deadline.allowFor(sizeBytes);
      return request(bucket, deadline.signal);
    });
  }

  private async send<T>(
    verb: string,
    key: string,
    request: (bucket: Bucket, deadline: Deadline) => Promise<T>,
  ): Promise<T> {
    const bucket = await this.access.connect();
    try {
      const timeoutMs = this.access.requestTimeoutMs ?? DEFAULT_TIMEOUT_MS;
      const result = await withDeadline(timeoutMs, (deadline) => request(bucket, deadline));
      answering.add(bucket);
      return result;
    } catch (error) {
      throw explainFault(error, bucket, `${verb} ${this.location}/${key}`, answering.has(bucket));
    }
  }
}
