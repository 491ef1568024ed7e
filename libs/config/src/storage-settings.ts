/** The `storage` section: its shape in the file, its rules, and what the other libs get. */

import type * as z from 'zod';
import { resolveSftp, type SftpConfig, sftpSchema } from './file-settings.ts';
import { type Mistakes, mistakeAt } from './mistake.ts';
import { choice, flag, httpUrl, matching, region, SENSITIVE, section, text, url } from './schema-parts.ts';
import type { Setting } from './setting.ts';
import { pemFile, resolveTls } from './tls-settings.ts';

export interface S3Config {
  readonly endpoint: string | undefined;
  readonly region: string | undefined;
  /** Undefined when neither it nor `endpoint` is stated: the endpoint may still come from `AWS_*`. */
  readonly forcePathStyle: boolean | undefined;
  readonly serverSideEncryption?: 'AES256' | 'aws:kms' | 'aws:kms:dsse' | undefined;
  readonly kmsKeyId?: string | undefined;
  readonly caFile: string | undefined;
}

export type LogStoreConfig =
  | { readonly type: 'conditional-put' }
  | {
      readonly type: 'dynamodb';
      readonly table: string;
      /** How the table's location is spelled in its items. */
      readonly scheme: 's3' | 's3a';
      readonly endpoint: string | undefined;
      readonly region: string | undefined;
    }
  | { readonly type: 'redis'; readonly url: string; readonly acceptLostCommits?: boolean | undefined };

export interface StorageConfig {
  readonly s3: S3Config;
  readonly azure?:
    | { readonly account?: string | undefined; readonly endpoint?: string | undefined }
    | undefined;
  readonly gcs?: { readonly endpoint?: string | undefined } | undefined;
  readonly logStore: LogStoreConfig;
  readonly sftp?: SftpConfig | undefined;
}

export const storageSchema = section({
  s3: section({
    endpoint: httpUrl.optional(),
    region: region.optional(),
    forcePathStyle: flag().optional(),
    serverSideEncryption: choice('AES256', 'aws:kms', 'aws:kms:dsse').optional(),
    kmsKeyId: text('the id or ARN of a KMS key').optional(),
    ssl: section({ ca: pemFile.optional() }).optional(),
  }).prefault({}),
  azure: section({
    account: matching(
      'the name of a storage account, in lower-case letters and digits',
      /^[a-z0-9]{3,24}$/,
      SENSITIVE,
    ).optional(),
    endpoint: httpUrl.optional(),
  }).optional(),
  gcs: section({ endpoint: httpUrl.optional() }).optional(),
  logStore: section({
    type: choice('conditional-put', 'dynamodb', 'redis').prefault('conditional-put'),
    table: text('the name of a DynamoDB table').optional(),
    scheme: choice('s3', 's3a').optional(),
    endpoint: httpUrl.optional(),
    region: region.optional(),
    url: url('redis', 'rediss').optional(),
    acceptLostCommits: flag().optional(),
  }).prefault({}),
  sftp: sftpSchema.optional(),
});

type StorageSettings = z.output<typeof storageSchema>;

/** `locations` are the tables', as the file spells them. */
export function resolveStorage(
  storage: StorageSettings,
  locations: readonly string[],
  folder: string,
): StorageConfig {
  return {
    s3: {
      endpoint: storage.s3.endpoint,
      region: storage.s3.region,
      forcePathStyle: storage.s3.forcePathStyle ?? (storage.s3.endpoint ? true : undefined),
      serverSideEncryption: storage.s3.serverSideEncryption,
      kmsKeyId: storage.s3.kmsKeyId,
      caFile: resolveTls(storage.s3.ssl, folder)?.caFile,
    },
    azure: storage.azure,
    gcs: storage.gcs,
    logStore: resolveLogStore(storage, locations),
    sftp: storage.sftp && resolveSftp(storage.sftp, folder),
  };
}

function resolveLogStore(storage: StorageSettings, locations: readonly string[]): LogStoreConfig {
  const { type, table, endpoint, region = storage.s3.region, url, acceptLostCommits } = storage.logStore;
  const spelled = locations.some((location) => /^s3a:/i.test(location)) ? 's3a' : 's3';
  const scheme = storage.logStore.scheme ?? spelled;
  if (type === 'dynamodb') return { type, table: table!, scheme, endpoint, region };
  return type === 'redis' ? { type, url: url!, acceptLostCommits } : { type };
}

const LOG_STORE_SETTINGS = new Map([
  ['conditional-put', []],
  ['dynamodb', ['table', 'endpoint', 'region', 'scheme']],
  ['redis', ['url', 'acceptLostCommits']],
]);

export function* storageRules(storage: Setting): Mistakes {
  yield* encryptionRules(storage.at('s3'));
  yield* logStoreRules(storage.at('logStore'));
}

function* encryptionRules(s3: Setting): Mistakes {
  if (s3.at('kmsKeyId').isStated && s3.at('serverSideEncryption').text === 'AES256')
    yield mistakeAt(s3.at('kmsKeyId'), 'needs serverSideEncryption to be aws:kms or aws:kms:dsse');
}

function* logStoreRules(logStore: Setting): Mistakes {
  const type = logStore.at('type').text ?? 'conditional-put';
  if (!LOG_STORE_SETTINGS.has(type)) return;
  for (const [owner, names] of LOG_STORE_SETTINGS) {
    const settings = names.map((name) => logStore.at(name));
    if (owner === type) {
      if (settings[0]?.isStated === false) yield mistakeAt(settings[0], `missing; type ${type} needs it`);
      continue;
    }
    for (const setting of settings) {
      if (setting.isStated)
        yield mistakeAt(setting, `applies only to type ${owner}, and the type is ${type}`);
    }
  }
}
