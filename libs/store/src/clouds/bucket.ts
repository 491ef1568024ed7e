import type { Deadline } from '../deadline.ts';
import type { ByteRange, ObjectInfo } from '../object-store.ts';

/** One cloud's requests, each sent once. Names count from the top of the bucket, and errors are the SDK's own. */
export interface Bucket {
  /** Undefined if there is no such object. */
  read(
    name: string,
    range: ByteRange | undefined,
    deadline: Deadline,
  ): Promise<Uint8Array | 'past-end' | undefined>;
  head(name: string, signal: AbortSignal): Promise<ObjectInfo | undefined>;
  write(
    name: string,
    bytes: Uint8Array,
    when: 'always' | 'if-absent',
    signal: AbortSignal,
  ): Promise<'created' | 'exists'>;
  startUpload(name: string, signal: AbortSignal): Promise<BucketUpload>;
  list(query: PageQuery, signal: AbortSignal): Promise<Page>;
  /** A missing object counts as deleted. */
  delete(name: string, signal: AbortSignal): Promise<void>;
  /** What an error of the SDK stands for. Undefined where trying again may help. */
  refusalOf(error: unknown): Refusal | undefined;
  readonly hints: Readonly<Record<Refusal, string>>;
}

export type Refusal = 'store_credentials' | 'store_denied' | 'no_such_bucket' | 'store_refused';

export interface BucketUpload {
  putPart(index: number, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  complete(signal: AbortSignal): Promise<void>;
  abort(signal: AbortSignal): Promise<void>;
}

export interface PageQuery {
  readonly prefix: string;
  /** Earlier names may be left out. */
  readonly from?: string | undefined;
  /** Gives the folders under the prefix in place of their objects. */
  readonly isShallow?: boolean;
  readonly token: string | undefined;
}

export interface Page {
  readonly objects: readonly ObjectInfo[];
  /** Each ends in a slash. */
  readonly folders: readonly string[];
  readonly nextToken: string | undefined;
}
