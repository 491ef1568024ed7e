/** The absolute URLs by which a table's metadata names files. Nothing in them is escaped. */
import type { ObjectStore } from './object-store.ts';

type Place = Pick<ObjectStore, 'location' | 'url'>;

/** The store's location as Spark, Trino and catalogs understand it: `s3://`, `abfss://`, `gs://` or `file://`. */
export function urlOf({ location, url }: Place): string {
  return url ?? (location.startsWith('/') ? `file://${location}` : location);
}

/** The key of a file in the store, however an engine has spelled its URL. Undefined for one elsewhere. */
export function keyOfUrl(store: Place, url: string): string | undefined {
  const spelled = url
    .replace(/^s3[an]?:/i, 's3:')
    .replace(/^abfss?:/i, 'abfss:')
    .replace(/^file:(\/\/localhost)?\/+/i, '/');
  const root = [store.location, store.url].find((each) => each && spelled.startsWith(`${each}/`));
  return root && spelled.slice(root.length + 1);
}
