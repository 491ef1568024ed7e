/** Requests to a REST catalog: their credentials, and the errors that they end in. */

import { createHash } from 'node:crypto';
import type { SignatureV4 } from '@smithy/signature-v4';
import type { IcebergCatalogConfig, OAuth2Config, SigV4Config } from '@weir/config';
import {
  AccessTokenCache,
  type Clock,
  type HttpReply,
  type HttpRequest,
  isRefusal,
  messageOf,
  requestJson,
  WeirError,
} from '@weir/runtime';
import * as z from 'zod';
import { parseJson } from '../format/metadata.ts';

const CATALOG_TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 64 << 20;
const MAX_QUOTED_CHARACTERS = 300;

const errorReply = z.object({ error: z.union([z.string(), z.object({ message: z.string() })]) });

export async function send(request: HttpRequest): Promise<HttpReply> {
  const { url, headers } = request;
  if (url.username || url.password || Object.values(headers).some((text) => /[^ -~]/.test(text))) {
    const message = `The credentials for ${url.origin} are in its URL, or hold a character that no header can`;
    throw new WeirError('usage', 'catalog_refused', message, { hint: "Check the catalog's settings." });
  }
  const options = { timeoutMs: CATALOG_TIMEOUT_MS, maxBytes: MAX_REPLY_BYTES, parse: parseJson };
  return requestJson(request, options).catch((error: unknown) => {
    throw catalogError(`No answer from ${url.origin}: ${messageOf(error)}`, 0);
  });
}

/** The error for a reply other than those expected. */
export function unexpected({ status, body }: HttpReply, origin: string, wish: string): WeirError {
  const error = errorReply.safeParse(body).data?.error;
  const said = (typeof error === 'object' ? error.message : error)?.slice(0, MAX_QUOTED_CHARACTERS);
  return catalogError(`${origin} answered ${status} when asked to ${wish}${said ? `: ${said}` : ''}`, status);
}

/** The status is 0 if no reply came. A proxy before a restarting server may even say 200. */
function catalogError(message: string, status: number): WeirError {
  const isRedirect = status >= 300 && status < 400;
  if (!isRedirect && !isRefusal(status)) {
    const hint = status === 0 ? "If this lasts, check the catalog's settings." : undefined;
    return new WeirError('transient', 'catalog_unavailable', message, { hint });
  }
  return new WeirError('failed', 'catalog_refused', message, {
    hint: "Check the catalog's settings, and that the account may create and update this table at its location.",
  });
}

// The three ways to prove to a REST catalog who is asking.

/** The headers to add. `isRenewal` says that the catalog has just refused the last ones. */
export type Authorize = (request: HttpRequest, isRenewal: boolean) => Promise<Record<string, string>>;

export function authorizerOf(config: IcebergCatalogConfig, root: string, clock: Clock): Authorize {
  if (config.oauth2) return withClientCredentials(config.oauth2, root, clock);
  if (config.sigv4) return withSignature(config.sigv4, clock);
  const headers = config.token === undefined ? {} : bearer(config.token);
  return async () => headers;
}

export function bearer(token: string): Record<string, string> {
  return { authorization: `Bearer ${token.trim()}` };
}

function withClientCredentials(config: OAuth2Config, root: string, clock: Clock): Authorize {
  const tokens = new AccessTokenCache(
    {
      ...config,
      tokenUrl: config.tokenUrl ?? `${root}/oauth/tokens`,
      scope: config.scope ?? 'catalog',
      isSecretInForm: true,
      timeoutMs: CATALOG_TIMEOUT_MS,
      explain: catalogError,
    },
    clock,
  );
  return async (_, isRenewal) => bearer(await tokens.token(isRenewal));
}

function withSignature(config: SigV4Config, clock: Clock): Authorize {
  let signer: SignatureV4 | undefined;
  return async ({ url, headers, body }) => {
    signer ??= await openSigner(config);
    const digest = createHash('sha256')
      .update(body ?? '')
      .digest('hex');
    const request = {
      method: body === undefined ? 'GET' : 'POST',
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: { ...headers, host: url.host, 'x-amz-content-sha256': digest },
    };
    try {
      return (await signer.sign(request, { signingDate: new Date(clock.nowMs()) })).headers;
    } catch (error) {
      throw new WeirError('failed', 'no_credentials', `Cannot sign for ${url.origin}: ${messageOf(error)}`);
    }
  };
}

async function openSigner({ region, service = 'execute-api' }: SigV4Config): Promise<SignatureV4> {
  const [{ SignatureV4 }, { defaultProvider }, { Sha256 }] = await Promise.all([
    import('@smithy/signature-v4'),
    import('@aws-sdk/credential-provider-node'),
    import('@aws-crypto/sha256-js'),
  ]);
  return new SignatureV4({ region, service, credentials: defaultProvider(), sha256: Sha256 });
}
