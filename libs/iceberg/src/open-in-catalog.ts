import { type IcebergCatalogConfig, isManagedCatalog } from '@weir/config';
import type { Ledger } from '@weir/ledger';
import { type Clock, hasCode, mapLimited } from '@weir/runtime';
import type { Retry, TableOptions } from '@weir/table';
import { CatalogStore, type CatalogStoreOptions } from './catalog/catalog-store.ts';
import { RestCatalog, type RestOptions } from './catalog/rest-catalog.ts';
import { SIDE_TABLE_SUFFIX, SideFiles } from './catalog/side-files.ts';
import { IcebergTable } from './iceberg-table.ts';
import { statedLedger } from './ledger-record.ts';

const LOADS_AT_ONCE = 8;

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
    const side = { name: name + SIDE_TABLE_SUFFIX, location: `${location}/${SIDE_TABLE_SUFFIX}` };
    const table = openInCatalog({ ...options, ...side, url: undefined, assertVacant: undefined }, true);
    return new SideFiles(table, clock, random);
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
    place: url,
    clock,
    isManaged: isManagedCatalog(config),
    openStore,
    assertVacant,
    openSideFiles: holdsSideFiles ? undefined : openSideFiles,
  });
  return new IcebergTable({ ...options, store, catalog, assertVacant, isManaged: () => store.isManaged });
}

/** By name, the ledger of each table in the namespace of `sibling` that `isWanted` takes. It reads no files. */
export async function ledgersInCatalog(
  config: IcebergCatalogConfig,
  sibling: string,
  isWanted: (name: string) => boolean,
  { clock, retry }: { readonly clock: Clock; readonly retry: Retry },
): Promise<[name: string, ledger: Ledger][]> {
  const catalog = new RestCatalog(config, sibling, undefined, clock);
  const names = await retry(() => catalog.siblings());
  return mapLimited(names.filter(isWanted), LOADS_AT_ONCE, async (name) => {
    const metadata = await retry(() => new RestCatalog(config, name, undefined, clock).load());
    return [name, statedLedger(metadata?.properties ?? {})];
  });
}
