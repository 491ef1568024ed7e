/** The three ways to prove to a REST catalog who is asking. */
import { createHash } from 'node:crypto';
import type { SignatureV4 } from '@smithy/signature-v4';
import type { IcebergCatalogConfig, OAuth2Config, SigV4Config } from '@weir/config';
import { type Clock, messageOf, WeirError } from '@weir/runtime';
import * as z from 'zod';
import { type HttpRequest, send, unexpected } from './http.ts';

/** The headers to add. `isRenewal` says that the catalog has just refused the last ones. */
export type Authorize = (request: HttpRequest, isRenewal: boolean) => Promise<Record<string, string>>;

const DEFAULT_TOKEN_LIFE_S = 3600;
/** The share of its life after which a token is replaced. */
const RENEW_AFTER = 0.9;

const tokenReply = z.object({ access_token: z.string(), expires_in: z.coerce.number().optional() });

export function authorizerOf(config: IcebergCatalogConfig, root: string, clock: Clock): Authorize {
  if (config.oauth2) return withClientCredentials(config.oauth2, root, clock);
  if (config.sigv4) return withSignature(config.sigv4, clock);
  const headers = config.token === undefined ? {} : bearer(config.token);
  return async () => headers;
}

function bearer(token: string): Record<string, string> {
  return { authorization: `Bearer ${token.trim()}` };
}

function withClientCredentials(config: OAuth2Config, root: string, clock: Clock): Authorize {
  const url = new URL(config.tokenUrl ?? `${root}/oauth/tokens`);
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    client_id: config.clientId,
    client_secret: config.clientSecret,
    scope: config.scope ?? 'catalog',
  });
  let held: { readonly token: string; readonly renewAtMs: number } | undefined;
  return async (_, isRenewal) => {
    if (!held || isRenewal || clock.nowMs() >= held.renewAtMs) {
      const headers = { 'content-type': 'application/x-www-form-urlencoded' };
      const reply = await send({ method: 'POST', url, headers, body: form.toString() });
      const { data } = tokenReply.safeParse(reply.body);
      if (!data) throw unexpected(reply, url.origin, 'issue a token');
      const lifeMs = 1000 * (data.expires_in ?? DEFAULT_TOKEN_LIFE_S);
      held = { token: data.access_token, renewAtMs: clock.nowMs() + RENEW_AFTER * lifeMs };
    }
    return bearer(held.token);
  };
}

function withSignature(config: SigV4Config, clock: Clock): Authorize {
  let signer: SignatureV4 | undefined;
  return async ({ method, url, headers, body }) => {
    signer ??= await openSigner(config);
    const digest = createHash('sha256')
      .update(body ?? '')
      .digest('hex');
    const request = {
      method,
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
