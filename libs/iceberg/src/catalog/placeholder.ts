/**
 * A catalog service renumbers the columns of a table that it creates, may choose its location, and need not take a
 * snapshot with it. So it first gets a table of one column, which counts as no table. The first commit then brings the
 * real columns under the ids that its files have, together with the ledger.
 */
import { WeirError } from '@weir/runtime';
import {
  currentSchema,
  type IcebergSnapshot,
  type TableLayout,
  type TableMetadata,
} from '../format/metadata.ts';
import { PLACEHOLDER_ID } from '../redefine.ts';
import type { Catalog } from './catalog.ts';

const COLUMN = { id: PLACEHOLDER_ID, name: 'weir_placeholder', required: false, type: 'string' };

export function isPlaceholder(metadata: TableMetadata): boolean {
  const { fields = [] } = currentSchema(metadata) ?? {};
  return (
    fields.length === 1 && fields[0]!.name === COLUMN.name && metadata['last-column-id'] === PLACEHOLDER_ID
  );
}

/** A probe of the catalog leaves such a snapshot. */
export function isOfPlaceholder({ schemas }: TableMetadata, snapshot: IcebergSnapshot): boolean {
  return schemas.find((each) => each['schema-id'] === snapshot['schema-id'])?.fields[0]?.name === COLUMN.name;
}

/** The table, whoever has made it. It may be asked again after a transient error. */
export async function reserveTable(catalog: Catalog): Promise<TableMetadata> {
  const layout: TableLayout = {
    schema: { type: 'struct', 'schema-id': 0, fields: [COLUMN] },
    spec: { 'spec-id': 0, fields: [] },
    lastColumnId: PLACEHOLDER_ID,
  };
  const metadata = (await catalog.create(layout, {})) ?? (await catalog.load());
  if (metadata) return metadata;
  throw new WeirError(
    'transient',
    'catalog_unavailable',
    `The catalog will not create ${catalog.name}, and does not have it`,
  );
}
