import { type IcebergCatalogConfig, isManagedCatalog } from '@weir/config';
import { hasCode } from '@weir/runtime';
import type { TableOptions } from '@weir/table';
import { CatalogStore, type CatalogStoreOptions } from './catalog/catalog-store.ts';
import { RestCatalog, type RestOptions } from './catalog/rest-catalog.ts';
import { SideFiles } from './catalog/side-files.ts';
import { IcebergTable } from './iceberg-table.ts';

export interface CatalogTableOptions
  extends Omit<TableOptions, 'store'>,
    Pick<CatalogStoreOptions, 'location' | 'openStore'>,
    Pick<RestOptions, 'send'> {
  readonly config: IcebergCatalogConfig;
  /** `namespace.name` */
  readonly name: string;
  /** Where its files must be, as other engines spell it. Undefined leaves that to the catalog. */
  readonly url: string | undefined;
}

/** Opens a table of a REST catalog. Nothing is contacted until the first call. */
export function openInCatalog(options: CatalogTableOptions, holdsSideFiles: boolean = false): IcebergTable {
  const { config, name, url, location, clock, random, openStore } = options;
  const catalog = new RestCatalog(config, name, url, clock, { wantsCredentials: true, send: options.send });
  const openSideFiles = (): SideFiles => {
    const side = {
      name: `${name}_weir`,
      location: `${location}/_weir`,
      url: undefined,
      assertVacant: undefined,
    };
    return new SideFiles(openInCatalog({ ...options, ...side }, true), clock, random);
  };
  const assertVacant = async (): Promise<void> => {
    try {
      await options.assertVacant?.();
    } catch (error) {
      // Another process may just have made this very table.
      if (!hasCode(error, 'format_mismatch') || !(await catalog.load())) throw error;
    }
  };
  const store = new CatalogStore({
    catalog,
    location,
    isPlace: url !== undefined,
    isManaged: isManagedCatalog(config),
    openStore,
    assertVacant,
    openSideFiles: holdsSideFiles ? undefined : openSideFiles,
  });
  return new IcebergTable({ ...options, store, catalog, assertVacant });
}
