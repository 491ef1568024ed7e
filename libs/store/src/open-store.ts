import { fileURLToPath } from 'node:url';
import { WeirError } from '@weir/runtime';
import { LocalStore } from './local-store.ts';
import type { ObjectStore } from './object-store.ts';
import type { S3Options } from './s3-client.ts';
import { S3Store } from './s3-store.ts';

export interface StoreOptions {
  readonly s3?: S3Options | undefined;
}

/** Opens `s3://`, `s3a://`, `file://` or a path. Nothing is contacted until the first call. */
export function openStore(location: string, options: StoreOptions = {}): ObjectStore {
  if (/^file:/i.test(location)) return new LocalStore(pathOfFileUrl(location));
  const [, scheme, rest = ''] = /^([a-z][a-z0-9+.-]+):\/\/(.*)$/is.exec(location) ?? [];
  if (scheme === undefined) {
    if (location === '' || /^s3a?:/i.test(location)) throw badLocation(location, 'it names no folder');
    return new LocalStore(location);
  }
  if (!/^s3a?$/i.test(scheme)) throw badLocation(`${scheme}://`, 'that kind of store is not supported');
  const [bucket = '', ...folders] = rest.split('/');
  // The location is not repeated here: what stands in the bucket's place may be a credential.
  if (!/^[\w.-]+$/.test(bucket)) throw badLocation(`${scheme}://`, 'a bucket name must follow');
  if (/--xa?-s3$/.test(bucket)) {
    const message = `Cannot use ${bucket}: it is an S3 Express directory bucket`;
    throw new WeirError('usage', 'bad_location', message, {
      hint: 'Use a general purpose bucket. A directory bucket cannot list a log from a given version on.',
    });
  }
  return new S3Store(bucket, folders.filter((folder) => folder !== '').join('/'), options.s3 ?? {});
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
    hint: 'Give s3://bucket/folder or the path of a local folder.',
  });
}
