import type { Field } from '@weir/columns';
import { WeirError } from '@weir/runtime';

/** What a catalog is told of a Delta table. */
export interface Listing {
  /** The table's root, as engines spell it. */
  readonly url: string;
  readonly id: string;
  readonly version: number;
  readonly fields: readonly Field[];
  readonly partitionColumns: readonly string[];
}

/** What a catalog has under a name. */
export interface Entry {
  /** The catalog owns its files, and may decide its commits. */
  readonly isManaged: boolean;
  readonly isDelta: boolean;
  readonly url: string | undefined;
  readonly properties: Readonly<Record<string, string>>;
  hasColumnsOf(listing: Listing): boolean;
  /** Keeps all else. `raced`: the entry changed meanwhile. `unsupported`: this catalog cannot change columns. */
  setColumns(listing: Listing): Promise<'done' | 'raced' | 'unsupported'>;
}

/** One name in one catalog. Each request is sent once, and has a deadline. */
export interface Catalog {
  /** For messages: `shop.orders in Glue`. */
  readonly label: string;
  /** The same for all names in one catalog. */
  readonly address: string;
  find(): Promise<Entry | undefined>;
  /** Creates its database or schema too. Does nothing if the name is taken. */
  create(listing: Listing): Promise<void>;
  /** Throws if a permission is missing that Weir would need. It leaves the catalog as it is. */
  tryPermissions(url: string): Promise<void>;
}

export const REQUEST_TIMEOUT_MS = 10_000;

const TABLE_ID = 'weir.tableId';
const COLUMNS_VERSION = 'weir.columnsVersion';

/** The properties that say which version of which table an entry's columns come from. */
export function originOf({ id, version }: Listing): Record<string, string> {
  return { [TABLE_ID]: id, [COLUMNS_VERSION]: String(version) };
}

/** An instance that is behind must not put older columns back. */
export function isNewerThan({ properties }: Entry, listing: Listing): boolean {
  return properties[TABLE_ID] === listing.id && Number(properties[COLUMNS_VERSION]) > listing.version;
}

export function unavailable(doing: string, reason: string, cause?: unknown): WeirError {
  return new WeirError('transient', 'catalog_unavailable', `Cannot ${doing}: ${reason}`, { cause });
}
