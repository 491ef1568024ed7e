/** OAuth 2's client credentials grant. */

import type { OAuthClientConfig } from '@weir/config';
import { messageOf, systemClock, WeirError } from '@weir/runtime';
import * as z from 'zod';
import { isRefusal, requestJson } from './http.ts';

const DEFAULT_LIFE_S = 3600;
/** The share of its life after which a token is replaced. */
const RENEW_AFTER = 0.8;

const tokenReply = z.object({ access_token: z.string(), expires_in: z.coerce.number().optional() });

/** By config, which outlives each client. */
const held = new WeakMap<OAuthClientConfig, { readonly token: string; readonly renewAtMs: number }>();

export function forgetAccessToken(oauth: OAuthClientConfig): void {
  held.delete(oauth);
}

export async function accessToken(oauth: OAuthClientConfig, timeoutMs: number): Promise<string> {
  const last = held.get(oauth);
  if (last && systemClock.nowMs() < last.renewAtMs) return last.token;
  const { tokenUrl, clientId, clientSecret, scope } = oauth;
  const endpoint = `The token endpoint at ${new URL(tokenUrl).origin}`;
  const { status, body } = await requestJson(tokenUrl, {
    auth: [clientId, clientSecret].map(encodeURIComponent).join(':'),
    headers: { accept: 'application/json', 'content-type': 'application/x-www-form-urlencoded' },
    body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }).toString(),
    timeoutMs,
  }).catch((cause: unknown) => {
    const message = `${endpoint} cannot be reached: ${messageOf(cause)}`;
    throw new WeirError('transient', 'registry_unavailable', message, { cause });
  });
  const { data } = tokenReply.safeParse(body);
  if (status !== 200 || !data) {
    const message = `${endpoint} answered ${status} and gave no token`;
    if (!isRefusal(status)) throw new WeirError('transient', 'registry_unavailable', message);
    throw new WeirError('stop', 'registry_refused', message, {
      hint: 'Check tokenUrl, username, password and scope under schemaRegistry.',
    });
  }
  const lifeMs = 1000 * (data.expires_in ?? DEFAULT_LIFE_S);
  held.set(oauth, { token: data.access_token, renewAtMs: systemClock.nowMs() + RENEW_AFTER * lifeMs });
  return data.access_token;
}
