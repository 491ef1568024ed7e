/** Requests to AWS Glue, for tables and for schemas. The SDK is loaded by the first. */
import { isRefusal, messageOf } from '@weir/runtime';
import { AwsConnection, nameOf, refusesCredentials, statusOf } from '@weir/store';
import { REQUEST_TIMEOUT_MS } from './catalog.ts';
import type * as Sdk from './glue-sdk.ts';

export interface GlueAddress {
  readonly region?: string | undefined;
  readonly endpoint?: string | undefined;
}

interface LoadedGlue {
  readonly sdk: typeof Sdk;
  readonly client: Sdk.GlueClient;
}

export type GlueRequest<T> = (glue: LoadedGlue, options: { abortSignal: AbortSignal }) => Promise<T>;

/** Sent with a 400, yet the next attempt can succeed. */
const PASSING =
  /Throttl|OperationTimeout|InternalService|ConcurrentModification|ExpiredToken|ResourceNotReady/;

const connections = new Map<string, AwsConnection<LoadedGlue>>();

export class Glue {
  private readonly connection: AwsConnection<LoadedGlue>;

  constructor({ region, endpoint }: GlueAddress) {
    const id = JSON.stringify([region, endpoint]);
    this.connection =
      connections.get(id) ??
      new AwsConnection(async (shared) => {
        const sdk = await import('./glue-sdk.ts');
        const stated = region || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION;
        return { sdk, client: new sdk.GlueClient({ ...shared, endpoint, region: stated }) };
      });
    connections.set(id, this.connection);
  }

  /** Rejects with the SDK's own error. */
  send<T>(request: GlueRequest<T>): Promise<T> {
    return this.connection.send(REQUEST_TIMEOUT_MS, (glue, { signal }) =>
      request(glue, { abortSignal: signal }),
    );
  }

  /** Why `action` failed. There is a hint only where trying again will not help. `section` holds Glue's settings. */
  explain(error: unknown, action: string, section: string): { reason: string; hint?: string } {
    const [name, status] = [nameOf(error), statusOf(error)];
    const detail = messageOf(error).split('\n')[0]!.slice(0, 600) || name;
    const reason = status === undefined ? detail : `HTTP ${status} (${name}: ${detail})`;
    if (/^Region is missing/.test(detail)) return { reason, hint: `Set ${section}.region, or AWS_REGION.` };
    if (PASSING.test(name)) return { reason };
    if (refusesCredentials(error) || (name === 'CredentialsProviderError' && !this.connection.hasAnswered))
      return { reason, hint: 'Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or the role.' };
    if (status === 403 || name.startsWith('AccessDenied'))
      return {
        reason: `glue:${action} is denied (${detail})`,
        hint: `Allow glue:${action}. See docs/clouds.md#aws.`,
      };
    // A proxy in front of Glue may answer anything. Glue's own errors have names.
    return isRefusal(status ?? 0) && name.endsWith('Exception')
      ? { reason, hint: `Check the settings under ${section}.` }
      : { reason };
  }
}
