/** The three ways to prove to a REST catalog who is asking. */
import { createHash } from 'node:crypto';
import type { SignatureV4 } from '@smithy/signature-v4';
import type { IcebergCatalogConfig, OAuth2Config, SigV4Config } from '@weir/config';
import { AccessTokenCache, type Clock, type HttpRequest, messageOf, WeirError } from '@weir/runtime';
import { CATALOG_TIMEOUT_MS, catalogError } from './requests.ts';

/** The headers to add. `isRenewal` says that the catalog has just refused the last ones. */
export type Authorize = (request: HttpRequest, isRenewal: boolean) => Promise<Record<string, string>>;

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
