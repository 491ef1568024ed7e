import { fileURLToPath } from 'node:url';
import { WeirError } from '@weir/runtime';
import { azureAccess, type GcsOptions, gcsAccess } from './clouds/access.ts';
import type { AzureOptions } from './clouds/azure-account.ts';
import { BucketStore } from './clouds/bucket-store.ts';
import { LocalStore } from './local-store.ts';
import type { ObjectStore } from './object-store.ts';
import type { S3Options } from './s3-client.ts';
import { S3Store } from './s3-store.ts';

export interface StoreOptions {
  readonly s3?: S3Options | undefined;
  readonly azure?: AzureOptions | undefined;
  readonly gcs?: GcsOptions | undefined;
}

const STORE_SCHEME = /^(s3a?|gs|az|abfss?)$/i;
const BUCKET = /^[\w.-]+$/;
const CONTAINER_AT_HOST = /^([\w.-]+)@([\w-]+\.dfs\.[\w.-]+)$/i;

/** Whether URLs of this scheme name objects in a cloud's store. */
export function isStoreScheme(scheme: string): boolean {
  return STORE_SCHEME.test(scheme);
}

/** Opens a URL of such a scheme, `file://` or a path. Nothing is contacted until the first call. */
export function openStore(location: string, options: StoreOptions = {}): ObjectStore {
  if (/^file:/i.test(location)) return new LocalStore(pathOfFileUrl(location));
  const [, spelled, rest = ''] = /^([a-z][a-z0-9+.-]+):\/\/(.*)$/is.exec(location) ?? [];
  if (spelled === undefined) {
    if (location === '' || isStoreScheme(/^(\w+):/.exec(location)?.[1] ?? ''))
      throw badLocation(location, 'it names no folder');
    return new LocalStore(location);
  }
  // The location is not repeated from here on: what stands in the bucket's place may be a credential.
  const refused = (reason: string): WeirError => badLocation(`${spelled}://`, reason);
  if (!isStoreScheme(spelled)) throw refused('that kind of store is not supported');
  const scheme = spelled.toLowerCase();
  const [bucket = '', ...folders] = rest.split('/');
  const folder = folders.filter((name) => name !== '').join('/');
  if (scheme.startsWith('abfs')) {
    const [, container, host] = CONTAINER_AT_HOST.exec(bucket) ?? [];
    if (!container || !host) throw refused('container@account.dfs.core.windows.net must follow');
    return new BucketStore(azureAccess(container, host.toLowerCase(), options.azure ?? {}), folder);
  }
  if (!BUCKET.test(bucket)) throw refused('the name of a bucket or container must follow');
  if (scheme === 'az') return new BucketStore(azureAccess(bucket, undefined, options.azure ?? {}), folder);
  if (scheme === 'gs') return new BucketStore(gcsAccess(bucket, options.gcs ?? {}), folder);
  if (/--xa?-s3$/.test(bucket)) {
    const message = `Cannot use ${bucket}: it is an S3 Express directory bucket`;
    throw new WeirError('usage', 'bad_location', message, {
      hint: 'Use a general purpose bucket. A directory bucket cannot list a log from a given version on.',
    });
  }
  return new S3Store(bucket, folder, options.s3 ?? {});
}

function pathOfFileUrl(location: string): string {
  try {
    return fileURLToPath(location);
  } catch {
    throw badLocation(location, 'a file URL needs an absolute path, as in file:///lake/clicks');
  }
}

function badLocation(location: string, reason: string): WeirError {
  return new WeirError('usage', 'bad_location', `Cannot use the location "${location}": ${reason}`, {
    hint: 'Give s3://bucket/folder, gs://bucket/folder, az://container/folder, abfss://container@account.dfs.core.windows.net/folder or a path.',
  });
}
