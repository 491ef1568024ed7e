/** Where the tokens for SASL OAUTHBEARER come from. Each connection asks anew, and so does each re-authentication. */
import type { MskIamConfig, OAuthConfig } from '@weir/config';
import { isRefusal, messageOf, requestAccessToken, WeirError } from '@weir/runtime';

const TOKEN_TIMEOUT_MS = 8000;
const MSK_REGION = /\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$/;

export async function bearerToken(sasl: OAuthConfig | MskIamConfig, brokerHost: string): Promise<string> {
  if (sasl.mechanism === 'aws-msk-iam') return mskToken(sasl.region ?? regionOf(brokerHost));
  if ('token' in sasl.source) return sasl.source.token;
  return (await requestAccessToken({ ...sasl.source, timeoutMs: TOKEN_TIMEOUT_MS, explain })).token;
}

function explain(message: string, status: number): WeirError {
  if (!isRefusal(status)) return new WeirError('transient', 'kafka_token', message);
  return new WeirError('failed', 'kafka_token', message, {
    hint: 'Check tokenUrl, username, password and scope under kafka.sasl.',
  });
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
