import * as z from 'zod';
import { resolvePath } from './paths.ts';
import { flag, matching, SENSITIVE, section } from './schema-parts.ts';

/** Paths of PEM files. With none, the system's certificate authorities are trusted. */
export interface TlsConfig {
  readonly caFile: string | undefined;
  readonly certFile: string | undefined;
  readonly keyFile: string | undefined;
}

export const pemFile: z.ZodType<string, string> = matching(
  'the path of a PEM file, not its contents',
  /^(?!.*-----BEGIN).+$/,
  SENSITIVE,
);

export const sslSchema = z.union(
  [
    flag('true, false, or a map of ca, cert and key'),
    section({ ca: pemFile.optional(), cert: pemFile.optional(), key: pemFile.optional() }),
  ],
  { error: 'true, false, or a map of ca, cert and key' },
);

export function resolveTls(
  ssl: z.output<typeof sslSchema> | undefined,
  folder: string,
): TlsConfig | undefined {
  if (!ssl) return undefined;
  const { ca, cert, key } = ssl === true ? {} : ssl;
  return {
    caFile: ca && resolvePath(ca, folder),
    certFile: cert && resolvePath(cert, folder),
    keyFile: key && resolvePath(key, folder),
  };
}
