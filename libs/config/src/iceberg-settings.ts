/** A pipeline's `iceberg` setting: its shape in the file, and what the other libs get. */
import * as z from 'zod';
import { credential, flag, httpUrl, matching, region, section, text } from './schema-parts.ts';

export interface OAuth2Config {
  readonly clientId: string;
  readonly clientSecret: string;
  /** By default the catalog's own `/v1/oauth/tokens`. */
  readonly tokenUrl?: string | undefined;
  readonly scope?: string | undefined;
}

export interface SigV4Config {
  readonly region: string;
  /** The name that requests are signed for, by default `execute-api`. */
  readonly service?: string | undefined;
}

/** It has at most one of `token`, `oauth2` and `sigv4`. */
export interface IcebergCatalogConfig {
  readonly uri: string;
  readonly warehouse?: string | undefined;
  readonly token?: string | undefined;
  readonly oauth2?: OAuth2Config | undefined;
  readonly sigv4?: SigV4Config | undefined;
}

export interface IcebergConfig {
  readonly catalog: IcebergCatalogConfig | undefined;
  /** `namespace.name` in the catalog. It may hold `{topic}`. */
  readonly table: string | undefined;
}

export const qualifiedName: z.ZodType<string, string> = matching('namespace.name', /^[^.]+(\.[^.]+)+$/);

/** Those of a REST catalog, but for its address. */
export const restSettings = {
  warehouse: text('the name or location of a warehouse').optional(),
  token: credential.optional(),
  oauth2: section({
    clientId: credential,
    clientSecret: credential,
    tokenUrl: httpUrl.optional(),
    scope: text('an OAuth2 scope, like catalog').optional(),
  }).optional(),
  sigv4: section({ region, service: text('a signing name, like glue').optional() }).optional(),
};

const iceberg = section({
  catalog: section({ uri: httpUrl, ...restSettings }).optional(),
  table: qualifiedName.optional(),
});

const EXPECTED = 'true, false, or a map of catalog and table';
export const icebergSetting = z.union([flag(EXPECTED), iceberg], { error: EXPECTED });

export function resolveIceberg(iceberg: z.output<typeof icebergSetting> | undefined): IcebergConfig | false {
  if (!iceberg) return false;
  const { catalog, table } = iceberg === true ? {} : iceberg;
  return { catalog, table };
}
