import type { Long } from '../format/avro.ts';
import type { Layout } from '../format/layout.ts';
import type { IcebergSnapshot, TableMetadata } from '../format/metadata.ts';

export type Properties = Readonly<Record<string, string>>;

/** One atomic change to an Iceberg table. */
export interface Update {
  readonly layout: Layout;
  /** Those to set. */
  readonly properties: Properties;
  /** It becomes the current one. */
  readonly snapshot: IcebergSnapshot | undefined;
  readonly expired: readonly Long[];
}

/** Where one table's current metadata is decided. After a transient error, a change may have landed or may yet. */
export interface Catalog {
  /** For messages. It holds no credential. */
  readonly name: string;
  load(): Promise<TableMetadata | undefined>;
  /**
   * The table to make the first commit on, whose ids may differ from those of `layout`. Undefined if another
   * process was first.
   */
  create(layout: Layout, properties: Properties): Promise<TableMetadata | undefined>;
  /** Lands only if the table is still at `base`, which came from the latest `load` or `create`. */
  commit(base: TableMetadata, update: Update): Promise<'committed' | 'conflict'>;
  /** Finishes what a publisher that died after its commit left undone. */
  repair(): Promise<void>;
  /** Whether this is a metadata file of the catalog's that the table, as last loaded, has outgrown. */
  isObsolete(key: string): boolean;
}
