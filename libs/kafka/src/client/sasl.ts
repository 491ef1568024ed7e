import type { MskIamConfig, OAuthConfig, SaslConfig } from '@weir/config';
import { isRefusal, messageOf, requestAccessToken, WeirError } from '@weir/runtime';
import type { AuthenticationProviderArgs, Mechanism, SASLOptions } from 'kafkajs';
import { credentialsRefused } from './client-errors.ts';

const SEPARATOR = '\u0001';
const LENGTH_BYTES = 4;

const TOKEN_TIMEOUT_MS = 8000;
const MSK_REGION = /\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?$/;

/** A broker makes a long-lived connection log in again, so each login takes the secret that is `current` then. */
export function kafkajsSasl(first: SaslConfig, current: () => SaslConfig | undefined): SASLOptions {
  const latest = <T extends SaslConfig>(known: T): T => {
    const sasl = current();
    return sasl?.mechanism === known.mechanism ? (sasl as T) : known;
  };
  if ('password' in first) {
    return {
      ...first,
      get password(): string {
        return latest(first).password;
      },
    } as SASLOptions;
  }
  const mechanism: Mechanism = {
    mechanism: 'OAUTHBEARER',
    authenticationProvider: (broker) => ({
      authenticate: (): Promise<void> => presentToken(latest(first), broker),
    }),
  };
  return mechanism as unknown as SASLOptions;
}

/** RFC 7628. kafkajs has its own, but takes the broker's refusal for success. */
async function presentToken(
  sasl: OAuthConfig | MskIamConfig,
  broker: AuthenticationProviderArgs,
): Promise<void> {
  const extensions = sasl.mechanism === 'oauthbearer' ? Object.entries(sasl.extensions) : [];
  const pairs = [
    `auth=Bearer ${await bearerToken(sasl, broker.host)}`,
    ...extensions.map((pair) => pair.join('=')),
  ];
  const message = Buffer.from(['n,,', ...pairs, '', ''].join(SEPARATOR));
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeInt32BE(message.length);
  const reply = await broker.saslAuthenticate({
    request: { encode: () => Buffer.concat([length, message]) },
    response: { decode: (bytes) => bytes, parse: (bytes) => bytes.toString('utf8', LENGTH_BYTES) },
  });
  if (reply?.includes('"status"')) throw credentialsRefused(`${broker.host}:${broker.port}`);
}

/** Not cached: each connection asks anew, and so does each re-authentication. */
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
