/** `table.catalog`: its shape in the file, its rules, and what the other libs get. */

import type * as z from 'zod';
import { type IcebergCatalogConfig, restSettings } from './iceberg-settings.ts';
import { type Mistakes, mistakeAt, together } from './mistake.ts';
import { LOCATION_FORMS } from './paths.ts';
import { choice, httpUrl, region, section } from './schema-parts.ts';
import type { Setting } from './setting.ts';

export type CatalogConfig =
  | ({ readonly type: 'rest' } & IcebergCatalogConfig)
  | { readonly type: 'glue'; readonly region?: string | undefined; readonly endpoint?: string | undefined }
  | { readonly type: 'unity'; readonly uri: string; readonly token?: string | undefined };

export const catalogSchema = section({
  type: choice('rest', 'glue', 'unity').prefault('rest'),
  uri: httpUrl.optional(),
  ...restSettings,
  region: region.optional(),
  endpoint: httpUrl.optional(),
});

export function resolveCatalog(catalog: z.output<typeof catalogSchema>): CatalogConfig {
  return catalog as CatalogConfig;
}

const CATALOG_SCHEME = 'catalog://';

/** Stands for the location of a table that leaves it to its catalog. */
export function catalogLocation(name: string): string {
  return CATALOG_SCHEME + name;
}

export function isCatalogLocation(location: string): boolean {
  return location.startsWith(CATALOG_SCHEME);
}

/** Amazon S3 Tables, directly or through Glue. It keeps its storage to itself, and maintains its tables. */
export function isManagedCatalog({
  warehouse = '',
  sigv4,
}: {
  readonly warehouse?: string | undefined;
  readonly sigv4?: { readonly service?: string | undefined } | undefined;
}): boolean {
  return sigv4?.service === 's3tables' || /^arn:[\w-]+:s3tables:|\bs3tablescatalog\//.test(warehouse);
}

const TYPES = new Map([
  ['rest', { format: 'iceberg', takes: ['uri', ...Object.keys(restSettings)] }],
  ['glue', { format: 'delta', takes: ['region', 'endpoint'], name: 'database.table' }],
  ['unity', { format: 'delta', takes: ['uri', 'token'], name: 'catalog.schema.table' }],
]);
const SETTINGS = new Set([...TYPES.values()].flatMap(({ takes }) => takes));

export function* catalogRules(table: Setting): Mistakes {
  const catalog = table.at('catalog');
  yield* together(table, 'name', 'catalog');
  const type = catalog.at('type').text ?? 'rest';
  const use = TYPES.get(type);
  if (table.isStated && !table.at('location').isStated && !(catalog.isStated && type === 'rest'))
    yield mistakeAt(table.at('location'), `missing; expected ${LOCATION_FORMS}`);
  if (!catalog.isStated || use === undefined) return;
  if (use.format !== (table.at('format').text ?? 'delta')) {
    const advice = 'a Delta table takes glue or unity, and one with format iceberg takes rest';
    yield mistakeAt(catalog.at('type'), `${type} is not for this table's format: ${advice}`);
    return;
  }
  const parts = table.at('name').text?.split('.').length;
  if (use.name && parts && parts !== use.name.split('.').length)
    yield mistakeAt(table.at('name'), `expected ${use.name} for type ${type}`);
  if (use.takes.includes('uri') && !catalog.at('uri').isStated)
    yield mistakeAt(catalog.at('uri'), `missing; type ${type} needs it`);
  for (const name of SETTINGS) {
    if (catalog.at(name).isStated && !use.takes.includes(name))
      yield mistakeAt(catalog.at(name), `not used by type ${type}, which takes ${use.takes.join(', ')}`);
  }
  yield* oneSignIn(catalog);
  const [warehouse, service] = [catalog.at('warehouse').text, catalog.at('sigv4', 'service').text];
  if (table.at('location').isStated && isManagedCatalog({ warehouse, sigv4: { service } }))
    yield mistakeAt(table.at('location'), 'S3 Tables chooses the location; leave it out');
}

export function* oneSignIn(catalog: Setting): Mistakes {
  const [first, ...others] = ['token', 'oauth2', 'sigv4'].filter((name) => catalog.at(name).isStated);
  for (const other of others)
    yield mistakeAt(catalog.at(other), `cannot be used with ${first}; keep one of token, oauth2 and sigv4`);
}
