import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export function resolvePath(path: string, folder: string): string {
  return resolve(folder, path.startsWith('~/') ? join(homedir(), path.slice(2)) : path);
}

export const LOCATION_FORMS =
  's3://bucket/prefix, gs://bucket/prefix, az://container/prefix, abfss://container@account.dfs.core.windows.net/prefix or a path';

const BUCKET_LOCATION = /^(s3|gs|az)(?:(?<=s3)a)?:\/\/([a-z0-9{][\w.{}-]*(?:\/.*)?)$/i;
const ADLS_LOCATION = /^abfss?:\/\/([a-z0-9{][\w.{}-]*@[\w-]+\.dfs\.[\w.-]+(?:\/.*)?)$/i;

/** A store's URL or an absolute path; undefined if the text is neither. */
export function resolveLocation(location: string, folder: string): string | undefined {
  const [, scheme = 'abfss', rest = ADLS_LOCATION.exec(location)?.[1]] = BUCKET_LOCATION.exec(location) ?? [];
  if (rest) return `${scheme.toLowerCase()}://${rest.replace(/(?<!\/)\/+$/, '')}`;
  if (/^file:\//i.test(location)) return pathOfFileUrl(location);
  // `s3:/lake` and `hdfs://lake` must not become local folders. One letter is a Windows drive.
  if (/^[a-z][a-z0-9+.-]+:[/\\]|^(s3a?|gs|az|abfss?)(:|\/\/)/i.test(location) || location.trim() === '')
    return undefined;
  return resolvePath(location, folder);
}

function pathOfFileUrl(url: string): string | undefined {
  try {
    return resolve(fileURLToPath(url));
  } catch {
    return undefined;
  }
}
