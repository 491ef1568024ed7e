/** Every part but the last has this size: S3 wants at least 5 MiB, and some stores want them all equal. */
export const PART_BYTES: number = 8 << 20;

export interface ObjectInfo {
  readonly key: string;
  readonly sizeBytes: number;
  readonly modifiedMs: number;
  /** Tells this object from another that once had the same key. Compare only those from listings. */
  readonly etag?: string | undefined;
}

export interface ByteRange {
  readonly start: number;
  /** Exclusive. */
  readonly end: number;
}

export interface DeleteFailure {
  readonly key: string;
  readonly reason: string;
}

/**
 * The objects under one location. Keys are relative to it, separated by `/`, and not URI-encoded.
 *
 * A reader sees an object whole or not at all, and a write that has returned is durable. Every call has a
 * deadline. A `transient` WeirError proves nothing: the write may have landed, or may land later.
 */
export interface ObjectStore {
  /** A URL such as `s3://bucket/prefix`, or an absolute path, with no trailing slash. */
  readonly location: string;
  /** Where other engines may need another spelling than `location`. Ask `urlOf`. */
  readonly url?: string | undefined;
  /** Undefined if there is no such object. */
  get(key: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  head(key: string): Promise<ObjectInfo | undefined>;
  /** A caller that has the bytes' SHA-256 makes the request cheaper by giving it. */
  put(key: string, bytes: Uint8Array, sha256?: Uint8Array): Promise<void>;
  /** `put` for an object too large to hold in memory. A store that is itself in memory has no need of it. */
  startUpload?(key: string): Promise<PartUpload>;
  /** Atomic create-if-absent. What `exists` may be the caller's own earlier attempt. */
  create(key: string, bytes: Uint8Array): Promise<'created' | 'exists'>;
  /**
   * Every key that starts with `prefix` and sorts after `startAfter`, at any depth. Rely on no order.
   * `startAfter` should name no object: rclone would then go by age, and leave out the older keys.
   */
  list(prefix: string, startAfter?: string): AsyncIterable<ObjectInfo>;
  /** The names of the folders directly under this one, sorted. A local one may be empty. */
  folders(): Promise<string[]>;
  /** A missing key counts as deleted. */
  delete(keys: readonly string[]): Promise<DeleteFailure[]>;
  /** The store for a folder of this one. */
  child(folder: string): ObjectStore;
}

/** An object that is written in parts and appears whole on `complete`. Each call may be repeated. */
export interface PartUpload {
  /** `index` counts from 0, and parts come in order. */
  putPart(index: number, bytes: Uint8Array): Promise<void>;
  complete(): Promise<void>;
  /** Discards the parts. It never removes a completed object. */
  abort(): Promise<void>;
}

/** An object of unknown age counts as new for ever, so that nothing deletes it for being old. */
export function infoOf(
  key: string,
  sizeBytes: number | undefined,
  modified: Date | undefined,
  etag: string | undefined,
): ObjectInfo {
  return { key, sizeBytes: sizeBytes ?? 0, modifiedMs: modified?.getTime() ?? Number.MAX_SAFE_INTEGER, etag };
}
