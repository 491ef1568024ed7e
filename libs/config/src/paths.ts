import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export function resolvePath(path: string, folder: string): string {
  return resolve(folder, path.startsWith('~/') ? join(homedir(), path.slice(2)) : path);
}

export const LOCATION_FORMS = 's3://bucket/prefix, s3a://bucket/prefix or a path';

const S3_LOCATION = /^s3a?:\/\/([a-z0-9{][\w.{}-]*(?:\/.*)?)$/i;

/** `s3://bucket/prefix` or an absolute path; undefined if the text is neither. */
export function resolveLocation(location: string, folder: string): string | undefined {
  const bucketAndPrefix = S3_LOCATION.exec(location)?.[1];
  if (bucketAndPrefix) return `s3://${bucketAndPrefix.replace(/(?<!\/)\/+$/, '')}`;
  if (/^file:\//i.test(location)) return pathOfFileUrl(location);
  // `s3:/lake` and `gs://lake` must not become local folders. One letter is a Windows drive.
  if (/^[a-z][a-z0-9+.-]+:[/\\]|^s3a?(:|\/\/)/i.test(location) || location.trim() === '') return undefined;
  return resolvePath(location, folder);
}

function pathOfFileUrl(url: string): string | undefined {
  try {
    return resolve(fileURLToPath(url));
  } catch {
    return undefined;
  }
}
