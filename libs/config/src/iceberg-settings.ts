/** A pipeline's `iceberg` setting: its shape in the file, and what the other libs get. */
import * as z from 'zod';
import { flag, matching, section, text } from './schema-parts.ts';
import { credential, httpUrl } from './service-parts.ts';

export interface IcebergConfig {
  readonly catalog:
    | { readonly uri: string; readonly warehouse: string | undefined; readonly token: string | undefined }
    | undefined;
  /** `namespace.name` in the catalog. */
  readonly table: string | undefined;
}

const iceberg = section({
  catalog: section({
    uri: httpUrl,
    warehouse: text('the name or location of a warehouse').optional(),
    token: credential.optional(),
  }).optional(),
  table: matching('namespace.name', /^[^.]+(\.[^.]+)+$/).optional(),
});

const EXPECTED = 'true, false, or a map of catalog and table';
export const icebergSetting = z.union([flag(EXPECTED), iceberg], { error: EXPECTED });

export function resolveIceberg(iceberg: z.output<typeof icebergSetting> | undefined): IcebergConfig | false {
  if (!iceberg) return false;
  const { catalog, table } = iceberg === true ? {} : iceberg;
  return {
    catalog: catalog && { uri: catalog.uri, warehouse: catalog.warehouse, token: catalog.token },
    table,
  };
}
