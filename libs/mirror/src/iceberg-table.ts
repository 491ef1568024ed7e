/** The Iceberg side of one Delta table: where it is, and whether it is this table's. */

import { FileCatalog, RestCatalog, type TableMetadata } from '@weir/iceberg';
import { type Clock, type Random, WeirError } from '@weir/runtime';
import { ICEBERG_FOLDER, ICEBERG_MARKER, type Table } from '@weir/table';
import { IcebergFolder, START_AGAIN } from './folder.ts';

export interface IcebergOptions {
  readonly clock: Clock;
  readonly random: Random;
}

/** What the marker holds for a table without a catalog. */
const NO_CATALOG = 'metadata/version-hint.text';

export class IcebergTable {
  readonly folder: IcebergFolder;
  readonly catalog: FileCatalog | RestCatalog;
  /** The marker's text: where this process publishes. */
  private readonly destination: string;
  private isMarked = false;

  constructor(
    readonly delta: Table,
    { clock, random }: IcebergOptions,
  ) {
    const { catalog, table } = delta.iceberg ?? {};
    this.folder = new IcebergFolder(delta.store, random);
    this.catalog = catalog
      ? new RestCatalog(catalog, table!, this.folder.uri, clock)
      : new FileCatalog(this.folder, clock, random);
    this.destination = catalog ? this.catalog.name : NO_CATALOG;
  }

  /** Undefined if nothing has been published. */
  async load(): Promise<TableMetadata | undefined> {
    if (!this.delta.iceberg?.catalog && !this.isMarked) await this.assertNoCatalog();
    const metadata = await this.catalog.load();
    return metadata && this.located(metadata);
  }

  /** Refuses a table that was copied from elsewhere, or that a catalog has put in storage of its own. */
  located(metadata: TableMetadata): TableMetadata {
    if (this.folder.keyOf(metadata.location.replace(/\/+$/, '')) === ICEBERG_FOLDER) return metadata;
    const message = `The Iceberg table ${this.catalog.name} is located at ${metadata.location}, not at ${this.folder.uri}`;
    throw new WeirError('stop', 'iceberg_elsewhere', message, {
      hint: `If it is another table, give this one a name of its own in iceberg.table. ${START_AGAIN}`,
    });
  }

  /** False once the folder has been deleted, unless this process's own config asks for publishing. */
  async isWanted(): Promise<boolean> {
    return this.delta.iceberg !== undefined || (await this.readMarker()) !== undefined;
  }

  /** Precedes publishing. The marker tells processes without the setting to publish too, and VACUUM to spare. */
  async mark(isNewTable: boolean): Promise<void> {
    this.assertSafeStore();
    if (!this.delta.iceberg || (this.isMarked && !isNewTable)) return;
    if ((await this.readMarker()) !== this.destination)
      await this.delta.store.put(ICEBERG_MARKER, Buffer.from(`${this.destination}\n`));
    this.isMarked = true;
  }

  assertSafeStore(): void {
    const { iceberg, logStoreType } = this.delta;
    if (iceberg?.catalog || logStoreType === 'conditional-put') return;
    const message = `Iceberg metadata needs a catalog on a store that uses the ${logStoreType} log store`;
    throw new WeirError('usage', 'iceberg_needs_catalog', message, {
      hint: 'Without an atomic create, two publishers could overwrite each other. Set iceberg.catalog.',
    });
  }

  /** The marker only names a catalog. Its address and credentials must come from this process's own config. */
  private async assertNoCatalog(): Promise<void> {
    const marked = await this.readMarker();
    if (marked === undefined || marked === NO_CATALOG) return;
    const message = `${this.delta.store.location} is published to Iceberg as ${marked}, and this process has no settings for that catalog`;
    throw new WeirError('usage', 'iceberg_catalog_unknown', message, {
      hint: `Give the pipeline's config with -c. If the catalog is no longer used, delete the table's ${ICEBERG_FOLDER} folder.`,
    });
  }

  private async readMarker(): Promise<string | undefined> {
    const bytes = await this.delta.store.get(ICEBERG_MARKER);
    return bytes && Buffer.from(bytes).toString().trim();
  }
}
