/** What `weir load` needs to know of files and of the servers that hold them. */
import type * as z from 'zod';
import { resolvePath } from './paths.ts';
import {
  choice,
  count,
  credential,
  matching,
  oneOrMany,
  SENSITIVE,
  section,
  text,
  value,
} from './schema-parts.ts';

/** Whatever is undefined is worked out from each file. */
export interface CsvConfig {
  readonly delimiter?: string | undefined;
  readonly decimal?: 'point' | 'comma' | undefined;
  readonly dateOrder?: 'dmy' | 'mdy' | 'ymd' | undefined;
  /** Lines above the header, or above the first row if there is none. */
  readonly skipLines?: number | undefined;
  /** The names of the fields, for files that have no header. */
  readonly fields?: readonly string[] | undefined;
  /** Cells that mean NULL, beside the empty one. */
  readonly nulls?: readonly string[] | undefined;
}

/** Unlike a topic's, these have no defaults: what is not stated means something else for a file. */
export interface FilesConfig {
  readonly format: string | undefined;
  readonly onBadRecord: string | undefined;
  readonly encoding: string | undefined;
  readonly csv: CsvConfig | undefined;
}

export interface SftpConfig {
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  /** A path, as is `knownHosts`. */
  readonly privateKey?: string | undefined;
  readonly passphrase?: string | undefined;
  /** Fingerprints or public keys. If stated, no known-hosts file is read. */
  readonly hostKey?: readonly string[] | undefined;
  readonly knownHosts?: string | undefined;
}

function parseDelimiter(input: string): string | undefined {
  if (input === 'tab' || input === '\\t') return '\t';
  return /^[^"\r\n]{1,4}$/.test(input) ? input : undefined;
}

/** The standard name for any label of an encoding. */
export function parseEncoding(label: string): string | undefined {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    return undefined;
  }
}

export const encodingSchema: z.ZodType<string, string> = value(
  'an encoding, like utf-8, windows-1252 or shift_jis',
  parseEncoding,
);

export const csvSchema: z.ZodType<CsvConfig> = section({
  delimiter: value('a separator in quotes, like ";", or tab', parseDelimiter).optional(),
  decimal: choice('point', 'comma').optional(),
  dateOrder: choice('dmy', 'mdy', 'ymd').optional(),
  skipLines: count(0).optional(),
  fields: oneOrMany(text('a field name'), 'a list of field names').optional(),
  nulls: oneOrMany(text('text that is not empty'), 'a list of texts').optional(),
});

const hostKey = matching(
  'a fingerprint like SHA256:..., or a public key like "ssh-ed25519 AAAA..."',
  /^(SHA256:[A-Za-z\d+/]{43}=?|(\S+ )?(ssh|ecdsa)-\S+ AAAA[A-Za-z\d+/]+=*( .*)?)\s*$/,
  SENSITIVE,
);

export const sftpSchema: z.ZodType<SftpConfig> = section({
  username: text('a user name').optional(),
  password: credential.optional(),
  privateKey: matching(
    'the path of a key file, not its contents',
    /^(?!.*-----BEGIN).+$/,
    SENSITIVE,
  ).optional(),
  passphrase: credential.optional(),
  hostKey: oneOrMany(hostKey, 'a host key, or a list of them').optional(),
  knownHosts: text('the path of a known_hosts file').optional(),
});

export function resolveSftp(sftp: SftpConfig, folder: string): SftpConfig {
  const { privateKey, knownHosts } = sftp;
  return {
    ...sftp,
    privateKey: privateKey && resolvePath(privateKey, folder),
    knownHosts: knownHosts && resolvePath(knownHosts, folder),
  };
}
