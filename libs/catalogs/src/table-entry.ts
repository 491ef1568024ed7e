/** The rules for one table's entry, whatever the catalog. */
import { unescape as percentDecode } from 'node:querystring';
import type { TableConfig } from '@weir/config';
import { WeirError } from '@weir/runtime';
import { keyOfUrl, type ObjectStore, urlOf } from '@weir/store';
import type { Snapshot } from '@weir/table';
import { type Catalog, type Entry, isNewerThan, type Listing, unavailable } from './catalog.ts';
import { GlueCatalog } from './glue-catalog.ts';
import { UnityCatalog } from './unity-catalog.ts';

/** Each turn that is lost means that another instance has done the work. */
const MAX_TURNS = 4;

type Place = Pick<ObjectStore, 'location' | 'url'>;

export interface CatalogStatus {
  /** Such as `shop.orders in Glue`. */
  readonly entry: string;
  readonly state: 'registered' | 'not registered' | 'columns differ' | 'unusable' | 'not known';
  readonly problem: Pick<WeirError, 'code' | 'message' | 'hint'> | null;
}

export class TableEntry {
  constructor(
    readonly catalog: Catalog,
    private readonly store: Place,
  ) {}

  /** Undefined unless it is a Delta table with a catalog. */
  static of({ name, catalog }: TableConfig, store: Place): TableEntry | undefined {
    if (catalog?.type === 'glue') return new TableEntry(new GlueCatalog(catalog, name!), store);
    return catalog?.type === 'unity' ? new TableEntry(new UnityCatalog(catalog, name!), store) : undefined;
  }

  /** Throws `catalog_managed` or `catalog_name_taken` for an entry that is not this table's to change. */
  async find(): Promise<Entry | undefined> {
    const entry = await this.catalog.find();
    if (entry === undefined) return undefined;
    const { label } = this.catalog;
    if (entry.isManaged) {
      throw new WeirError(
        'stop',
        'catalog_managed',
        `${label} is a managed table, so only its catalog may commit to it`,
        {
          hint: 'Give table.name and table.location of an external table, or of one that does not exist yet.',
        },
      );
    }
    const spellings = entry.url === undefined ? [] : [entry.url, percentDecode(entry.url)];
    const isHere = spellings.some((url) => keyOfUrl(this.store, url.replace(/\/*$/, '/')) === '');
    if (isHere && entry.isDelta) return entry;
    const what =
      isHere || !entry.url ? 'is not a Delta table' : `points to ${entry.url}, not to ${urlOf(this.store)}`;
    throw new WeirError('failed', 'catalog_name_taken', `${label} ${what}, so Weir leaves it alone`, {
      hint: 'Choose another table.name, or drop that entry.',
    });
  }

  /** Creates the entry, or gives it the snapshot's columns. False if it keeps older ones, since the catalog cannot change them. */
  async register(snapshot: Snapshot): Promise<boolean> {
    const listing = this.listingOf(snapshot);
    for (let turn = 0; turn < MAX_TURNS; turn++) {
      const entry = await this.find();
      if (entry === undefined) {
        // The next turn shows whether another got there first, and with what.
        await this.catalog.create(listing);
        continue;
      }
      if (isCurrent(entry, listing)) return true;
      const outcome = await entry.setColumns(listing);
      if (outcome !== 'raced') return outcome === 'done';
    }
    throw unavailable(`register ${this.catalog.label}`, 'the entry keeps changing');
  }

  /** It only reads. A fault of the catalog is part of the answer. */
  async status(snapshot: Snapshot | undefined): Promise<CatalogStatus> {
    const { label: entry } = this.catalog;
    try {
      const found = await this.find();
      if (found === undefined) return { entry, state: 'not registered', problem: null };
      const isBehind = snapshot !== undefined && !isCurrent(found, this.listingOf(snapshot));
      return { entry, state: isBehind ? 'columns differ' : 'registered', problem: null };
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      const { code, message, hint } = error;
      const isUnusable = code === 'catalog_managed' || code === 'catalog_name_taken';
      return { entry, state: isUnusable ? 'unusable' : 'not known', problem: { code, message, hint } };
    }
  }

  /** Throws whatever would keep the table from being registered. Returns what was found. */
  async check(): Promise<string> {
    const entry = await this.find();
    await this.catalog.tryPermissions(urlOf(this.store));
    return `${this.catalog.label} ${entry ? 'points to the table' : 'is not there yet; the first run creates it'}`;
  }

  private listingOf({ id, version, fields, partitionColumns }: Snapshot): Listing {
    return { url: urlOf(this.store), id, version, fields, partitionColumns };
  }
}

function isCurrent(entry: Entry, listing: Listing): boolean {
  return entry.hasColumnsOf(listing) || isNewerThan(entry, listing);
}
