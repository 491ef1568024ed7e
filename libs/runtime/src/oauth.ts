/** OAuth 2's client credentials grant. */
import type { Clock } from './clock.ts';
import { type HttpRequest, requestJson } from './http.ts';
import { messageOf, type WeirError } from './weir-error.ts';

const DEFAULT_LIFE_S = 3600;
/** The share of its life after which a token is replaced. */
const RENEW_AFTER = 0.8;
const MAX_QUOTED_CHARACTERS = 300;

export interface OAuthClient {
  readonly tokenUrl: string;
  readonly clientId: string;
  readonly clientSecret: string;
  readonly scope?: string | undefined;
  /** Sends the id and the secret as form fields, in place of Basic authentication. */
  readonly isSecretInForm?: boolean;
  readonly timeoutMs: number;
  /** The error for a failed request. The status is 0 if no reply came. */
  readonly explain: (message: string, status: number) => WeirError;
}

export async function requestAccessToken(client: OAuthClient): Promise<{ token: string; lifeMs: number }> {
  const request = tokenRequest(client);
  const endpoint = `The token endpoint at ${request.url.origin}`;
  const { status, body } = await requestJson(request, client).catch((error: unknown) => {
    throw client.explain(`${endpoint} cannot be reached: ${messageOf(error)}`, 0);
  });
  const { access_token: token, expires_in: lifeS, error } = Object(body);
  if (status < 300 && typeof token === 'string')
    return { token, lifeMs: 1000 * Number(lifeS ?? DEFAULT_LIFE_S) };
  const said = error?.message ?? error;
  const reason = typeof said === 'string' ? `: ${said.slice(0, MAX_QUOTED_CHARACTERS)}` : '';
  throw client.explain(`${endpoint} answered ${status} and gave no token${reason}`, status);
}

function tokenRequest({ tokenUrl, clientId, clientSecret, scope, isSecretInForm }: OAuthClient): HttpRequest {
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    ...(isSecretInForm && { client_id: clientId, client_secret: clientSecret }),
    ...(scope && { scope }),
  });
  return {
    url: new URL(tokenUrl),
    auth: isSecretInForm ? undefined : [clientId, clientSecret].map(encodeURIComponent).join(':'),
    headers: { accept: 'application/json', 'content-type': 'application/x-www-form-urlencoded' },
    body: form.toString(),
  };
}

/** Keeps a token until it is about to expire. */
export class AccessTokenCache {
  private held: { readonly token: string; readonly renewAtMs: number } | undefined;

  constructor(
    private readonly client: OAuthClient,
    private readonly clock: Clock,
  ) {}

  /** `isRenewal` says that the last one has just been refused: a token may be revoked before its time. */
  async token(isRenewal: boolean): Promise<string> {
    if (isRenewal) this.held = undefined;
    if (this.held && this.clock.nowMs() < this.held.renewAtMs) return this.held.token;
    const { token, lifeMs } = await requestAccessToken(this.client);
    this.held = { token, renewAtMs: this.clock.nowMs() + RENEW_AFTER * lifeMs };
    return token;
  }
}
