/** Where the tokens for SASL OAUTHBEARER come from. Each connection asks anew, and so does each re-authentication. */
import type { MskIamConfig, OAuthClientConfig, OAuthConfig } from '@weir/config';
import { messageOf, WeirError } from '@weir/runtime';

const TOKEN_TIMEOUT_MS = 8000;
const MSK_REGION = /\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$/;

export async function bearerToken(sasl: OAuthConfig | MskIamConfig, brokerHost: string): Promise<string> {
  if (sasl.mechanism === 'aws-msk-iam') return mskToken(sasl.region ?? regionOf(brokerHost));
  return 'token' in sasl.source ? sasl.source.token : requestToken(sasl.source);
}

/** OAuth 2's client credentials grant. */
async function requestToken({ tokenUrl, clientId, clientSecret, scope }: OAuthClientConfig): Promise<string> {
  const endpoint = `The token endpoint at ${new URL(tokenUrl).host}`;
  const basic = Buffer.from(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`).toString(
    'base64',
  );
  let response: Response;
  let body: { access_token?: unknown } | undefined;
  try {
    response = await fetch(tokenUrl, {
      method: 'POST',
      headers: { authorization: `Basic ${basic}`, accept: 'application/json' },
      body: new URLSearchParams({
        grant_type: 'client_credentials',
        ...(scope === undefined ? {} : { scope }),
      }),
      redirect: 'error',
      signal: AbortSignal.timeout(TOKEN_TIMEOUT_MS),
    });
    body = (await response.json().catch(() => undefined)) as typeof body;
  } catch (error) {
    const why = messageOf((error as Error).cause ?? error);
    throw new WeirError('transient', 'kafka_token', `${endpoint} cannot be reached: ${why}`);
  }
  if (response.ok && typeof body?.access_token === 'string') return body.access_token;
  const isRefusal = response.status >= 400 && response.status < 500 && ![408, 429].includes(response.status);
  throw new WeirError(
    isRefusal ? 'failed' : 'transient',
    'kafka_token',
    `${endpoint} answered ${response.status} and gave no token`,
    {
      hint: isRefusal ? 'Check tokenUrl, username, password and scope under kafka.sasl.' : undefined,
    },
  );
}

function regionOf(brokerHost: string): string {
  const region = MSK_REGION.exec(brokerHost)?.[1] ?? process.env.AWS_REGION ?? process.env.AWS_DEFAULT_REGION;
  if (region) return region;
  throw new WeirError('usage', 'kafka_msk_region', `Cannot tell the AWS region of ${brokerHost}`, {
    hint: 'Set kafka.sasl.region.',
  });
}

async function mskToken(region: string): Promise<string> {
  const { generateAuthToken } = await import('aws-msk-iam-sasl-signer-js');
  try {
    return (await generateAuthToken({ region })).token;
  } catch (error) {
    throw new WeirError('failed', 'kafka_token', `Cannot sign an MSK IAM token: ${messageOf(error)}`, {
      hint: 'Give the process AWS credentials: AWS_* variables, a profile or a role.',
    });
  }
}
