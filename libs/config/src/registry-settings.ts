/** The `schemaRegistry` section: its shape in the file, its rules, and what the other libs get. */

import type * as z from 'zod';
import type { OAuthClientConfig } from './config.ts';
import { type Mistakes, mistakeAt, together } from './mistake.ts';
import { choice, credential, httpUrl, matching, region, section, text } from './schema-parts.ts';
import type { Setting } from './setting.ts';
import { resolveTls, sslSchema, type TlsConfig } from './tls-settings.ts';

export type SchemaRegistryConfig =
  | ConfluentRegistryConfig
  | { readonly type: 'glue'; readonly region?: string | undefined; readonly endpoint?: string | undefined };

export interface ConfluentRegistryConfig {
  readonly type?: 'confluent' | undefined;
  readonly url: string;
  /** `.name`, or `.` for the default one. When not stated, the registry finds it from each topic's subject. */
  readonly context?: string | undefined;
  /** For basic authentication. */
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly token?: string | undefined;
  readonly oauth?: OAuthClientConfig | undefined;
  /** Confluent Cloud wants these beside a token. */
  readonly logicalCluster?: string | undefined;
  readonly identityPoolId?: string | undefined;
  readonly ssl: TlsConfig | undefined;
}

export const registrySchema = section({
  type: choice('confluent', 'glue').optional(),
  url: httpUrl.optional(),
  context: matching('a context, like .staging, or . for the default one', /^\.[\w.-]*$/).optional(),
  username: credential.optional(),
  password: credential.optional(),
  token: credential.optional(),
  tokenUrl: httpUrl.optional(),
  scope: text('an OAuth scope').optional(),
  logicalCluster: matching("a registry's id, like lsrc-a1b2c3", /^[\w-]+$/).optional(),
  identityPoolId: matching('the id of an identity pool, like pool-a1b2', /^[\w,-]+$/).optional(),
  ssl: sslSchema.optional(),
  region: region.optional(),
  endpoint: httpUrl.optional(),
});

export function resolveRegistry(
  {
    type,
    region,
    endpoint,
    url,
    username,
    password,
    tokenUrl,
    scope,
    ssl,
    ...rest
  }: z.output<typeof registrySchema>,
  folder: string,
): SchemaRegistryConfig {
  if (type === 'glue') return { type, region, endpoint };
  const common = { ...rest, url: url!, ssl: resolveTls(ssl, folder) };
  if (tokenUrl === undefined) return { ...common, username, password };
  const oauth = { tokenUrl, clientId: username!, clientSecret: password!, scope };
  return { ...common, username: undefined, password: undefined, oauth };
}

const GLUE_SETTINGS = ['region', 'endpoint'];

export function* registryRules(registry: Setting): Mistakes {
  const type = registry.at('type').text ?? 'confluent';
  if (type === 'confluent') yield* confluentRules(registry);
  if (type !== 'glue') return;
  for (const name of registry.entries.keys()) {
    if (name !== 'type' && !GLUE_SETTINGS.includes(name))
      yield mistakeAt(registry.at(name), 'not used by type glue, which takes region and endpoint');
  }
}

function* confluentRules(registry: Setting): Mistakes {
  const has = (name: string): boolean => registry.at(name).isStated;
  if (registry.isStated && !has('url')) yield mistakeAt(registry.at('url'), 'missing; or set type to glue');
  for (const name of GLUE_SETTINGS.filter(has))
    yield mistakeAt(registry.at(name), 'applies only to type glue');
  yield* together(registry.at('ssl'), 'cert', 'key');
  yield* together(registry, 'username', 'password');
  if (has('token') && (has('username') || has('tokenUrl')))
    yield mistakeAt(registry.at('token'), 'cannot stand beside username or tokenUrl');
  else if (has('tokenUrl') && !has('username'))
    yield mistakeAt(registry.at('tokenUrl'), 'needs the client id as username, and its secret as password');
  if (has('scope') && !has('tokenUrl')) yield mistakeAt(registry.at('scope'), 'needs tokenUrl beside it');
}

const FORMAT_SETTINGS = [
  ['format', 'schemaFile', 'messageName'],
  ['keyFormat', 'keySchemaFile', 'keyMessageName'],
] as const;

/** A binary format needs a schema from somewhere, and a schema needs a format that has one. */
export function* formatRules(source: Setting, hasRegistry: boolean): Mistakes {
  const valueFormat = source.at('format').text ?? 'json';
  for (const [formatName, fileName, messageName] of FORMAT_SETTINGS) {
    const stated = source.at(formatName);
    const format = stated.text ?? valueFormat;
    const file = source.at(fileName);
    if ((stated.text === 'avro' || stated.text === 'protobuf') && !hasRegistry && !file.isStated) {
      yield mistakeAt(stated, `${format} needs a schema; set schemaRegistry.url, or ${fileName}`);
    }
    if (file.isStated && !['json', 'avro', 'protobuf'].includes(format)) {
      yield mistakeAt(file, `applies only when ${formatName} is avro, protobuf or json`);
    } else if (format === 'json' && /\.(avsc|proto)$/i.test(file.text ?? '')) {
      yield mistakeAt(file, `is not a JSON Schema; set ${formatName} to avro or protobuf`);
    }
    if (source.at(messageName).isStated && !(file.isStated && format === 'protobuf')) {
      yield mistakeAt(source.at(messageName), `applies only with a Protobuf ${fileName}`);
    }
  }
  const envelope = source.at('envelope');
  if (envelope.text === 'connect' && (valueFormat !== 'json' || source.at('schemaFile').isStated)) {
    yield mistakeAt(
      envelope,
      'connect is JSON that holds its own schema, so it takes no other format and no schemaFile',
    );
  }
}
