/** Reads a Confluent-compatible schema registry. Only the registry's own "schema not found" means that one is absent. */
import { readFileSync } from 'node:fs';
import type { ConfluentRegistryConfig, OAuthClientConfig } from '@weir/config';
import {
  AccessTokenCache,
  type HttpReply,
  type HttpRequest,
  isRefusal,
  messageOf,
  requestJson,
  systemClock,
  WeirError,
} from '@weir/runtime';
import * as z from 'zod';
import type { SchemaId } from './framing.ts';
import type { SchemaText } from './message-schema.ts';

export interface SchemaRegistry {
  /**
   * With all that it refers to. Undefined if there is no such schema. An outage throws a transient error.
   * An id is unique only within a context, which the registry finds from the subject.
   */
  schema(id: SchemaId, subject?: string): Promise<SchemaText | undefined>;
}

const SUBJECT_NOT_FOUND = 40401;
const SCHEMA_NOT_FOUND = 40403;
const DEFAULT_CONTEXT = '.';
/** The start of a qualified subject, as in `:.staging:orders-value`. */
const CONTEXT_PREFIX = /^:\.[^:]*:/;
/** A registry may list these as references and yet not hold them. */
const BUILT_IN_FILE = /^(google\/(protobuf|type)|confluent)\/.*\.proto$/;
const MAX_REFERENCES = 1000;
const DEFAULT_TIMEOUT_MS = 15_000;

const schemaReply = z.object({
  schema: z.string(),
  subject: z.string().nullish(),
  schemaType: z.enum(['AVRO', 'PROTOBUF', 'JSON']).nullish(),
  references: z.array(z.object({ name: z.string(), subject: z.string(), version: z.number() })).nullish(),
});
const errorReply = z.object({ error_code: z.number() });
type SchemaReply = z.output<typeof schemaReply>;

const FORMATS = { AVRO: 'avro', PROTOBUF: 'protobuf', JSON: 'json' } as const;

export class RegistryClient implements SchemaRegistry {
  /** Without any password that the URL holds. */
  private readonly name: string;

  constructor(
    private readonly config: ConfluentRegistryConfig,
    private readonly timeoutMs: number = DEFAULT_TIMEOUT_MS,
  ) {
    this.name = `The schema registry at ${new URL(config.url).origin}`;
  }

  async schema(id: SchemaId, subject?: string): Promise<SchemaText | undefined> {
    const label = `schema ${id}`;
    const { context } = this.config;
    const scope = context === undefined ? subject : context === DEFAULT_CONTEXT ? undefined : `:${context}:`;
    const reply = await this.find(id, scope);
    if (reply.status === 404 && errorCodeOf(reply) === SCHEMA_NOT_FOUND) return undefined;
    const found = this.schemaIn(reply, label);
    const references: { name: string; text: string }[] = [];
    const seen = new Set<string>();
    const addReferences = async (from: SchemaReply, parent: string | undefined): Promise<void> => {
      for (const { name, subject: stated, version } of from.references ?? []) {
        if (seen.has(name)) continue;
        if (seen.add(name).size > MAX_REFERENCES) {
          const message = `Cannot read ${label}: it has over ${MAX_REFERENCES} references`;
          throw new WeirError('stop', 'unreadable_schema', message);
        }
        const qualified = inContextOf(from.subject ?? parent, stated);
        // Old records may need a version that has since been soft-deleted.
        const path = `/subjects/${encodeURIComponent(qualified)}/versions/${version}?deleted=true`;
        const answer = await this.get(path);
        if (answer.status === 404 && errorCodeOf(answer) !== undefined && BUILT_IN_FILE.test(name)) continue;
        const referred = this.schemaIn(
          answer,
          `version ${version} of ${qualified}, which ${label} refers to`,
        );
        await addReferences(referred, qualified);
        references.push({ name, text: referred.schema });
      }
    };
    await addReferences(found, scope);
    return { format: FORMATS[found.schemaType ?? 'AVRO'], text: found.schema, references, label };
  }

  private async find(id: SchemaId, subject: string | undefined): Promise<HttpReply> {
    if (typeof id === 'string') return this.get(`/schemas/guids/${id}`);
    const path = `/schemas/ids/${id}`;
    if (subject === undefined) return this.get(path);
    const reply = await this.get(`${path}?subject=${encodeURIComponent(subject)}`);
    const code = errorCodeOf(reply);
    // A producer may name subjects after its records. Confluent's registry then takes the default context; not all do.
    const isElsewhere =
      (code === SCHEMA_NOT_FOUND || code === SUBJECT_NOT_FOUND) && !CONTEXT_PREFIX.test(subject);
    return isElsewhere ? this.get(path) : reply;
  }

  private async get(path: string): Promise<HttpReply> {
    const reply = await this.send(path);
    return reply.status === 401 && this.config.oauth ? this.send(path, true) : reply;
  }

  private async send(path: string, isRenewal = false): Promise<HttpReply> {
    const { config, timeoutMs } = this;
    const { username, password, oauth, logicalCluster, identityPoolId, ssl } = config;
    const token = oauth ? await tokensOf(oauth, timeoutMs).token(isRenewal) : config.token;
    const headers = {
      accept: 'application/vnd.schemaregistry.v1+json, application/json',
      ...(token && { authorization: `Bearer ${token.trim()}` }),
      ...(logicalCluster && { 'target-sr-cluster': logicalCluster }),
      ...(identityPoolId && { 'confluent-identity-pool-id': identityPoolId }),
    };
    const auth = username === undefined ? undefined : `${username}:${password}`;
    const url = new URL(config.url.replace(/\/+$/, '') + path);
    const tls = url.protocol === 'https:' ? tlsOptions(ssl) : undefined;
    return requestJson({ url, headers, auth, tls }, { timeoutMs }).catch((cause: unknown) => {
      const message = `${this.name} cannot be reached: ${messageOf(cause)}`;
      throw new WeirError('transient', 'registry_unavailable', message, {
        hint: 'Check schemaRegistry.url, and schemaRegistry.ssl if it uses TLS.',
        cause,
      });
    });
  }

  private schemaIn(reply: HttpReply, subject: string): SchemaReply {
    const { status } = reply;
    const parsed = schemaReply.safeParse(reply.body);
    if (status === 200 && parsed.success) return parsed.data;
    const answer = `${this.name} answered ${status} when asked for ${subject}`;
    if (status === 401 || status === 403) {
      throw new WeirError('stop', 'registry_refused', answer, {
        hint: "Check the credentials under schemaRegistry, and that the account may read the topic's subjects. If subjects are not named after topics, set schemaRegistry.context.",
      });
    }
    if (isRefusal(status) && errorCodeOf(reply) !== undefined) {
      throw new WeirError('stop', 'registry_refused', `${answer} (error code ${errorCodeOf(reply)})`, {
        hint: 'Check that schemaRegistry.url is the root of the API, and that the registry still holds that schema.',
      });
    }
    // A proxy in front of a registry that is restarting may say anything, even 404 or 200.
    throw new WeirError('transient', 'registry_unavailable', `${answer}, with no schema`, {
      hint: 'If this lasts, check schemaRegistry.url.',
    });
  }
}

/** By config, which outlives each client. */
const tokenCaches = new WeakMap<OAuthClientConfig, AccessTokenCache>();

function tokensOf(oauth: OAuthClientConfig, timeoutMs: number): AccessTokenCache {
  const hint = 'Check tokenUrl, username, password and scope under schemaRegistry.';
  const explain = (message: string, status: number): WeirError =>
    isRefusal(status)
      ? new WeirError('stop', 'registry_refused', message, { hint })
      : new WeirError('transient', 'registry_unavailable', message);
  const cache = tokenCaches.get(oauth) ?? new AccessTokenCache({ ...oauth, timeoutMs, explain }, systemClock);
  tokenCaches.set(oauth, cache);
  return cache;
}

/** Read for each request, so that a renewed certificate needs no restart. */
function tlsOptions(ssl: ConfluentRegistryConfig['ssl']): HttpRequest['tls'] {
  const read = (path: string | undefined): Buffer | undefined =>
    path === undefined ? undefined : readFileSync(path);
  try {
    return { ca: read(ssl?.caFile), cert: read(ssl?.certFile), key: read(ssl?.keyFile) };
  } catch (error) {
    const message = `Cannot read a file of schemaRegistry.ssl: ${messageOf(error)}`;
    throw new WeirError('usage', 'bad_tls_file', message);
  }
}

/** A reference that names no context is in that of the schema which makes it. */
function inContextOf(parent: string | undefined, subject: string): string {
  return CONTEXT_PREFIX.test(subject) ? subject : (CONTEXT_PREFIX.exec(parent ?? '')?.[0] ?? '') + subject;
}

function errorCodeOf({ body }: HttpReply): number | undefined {
  return errorReply.safeParse(body).data?.error_code;
}
