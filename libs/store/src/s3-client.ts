import { Readable } from 'node:stream';
import { WeirError } from '@weir/errors';
import { Agents } from './s3-agents.ts';
import { routeTaken, type SignedRequest, type StatedAccess, statedRoute } from './s3-routes.ts';
import type * as Sdk from './s3-sdk.ts';
import { type ObjectAddress, S3Shortcut } from './s3-shortcut.ts';

export interface S3Options {
  readonly endpoint?: string | undefined;
  readonly region?: string | undefined;
  /** True by default when there is an endpoint. */
  readonly forcePathStyle?: boolean | undefined;
  /** Certificates to trust in place of the system's. */
  readonly caPem?: string | undefined;
  /** How long a request with a small body may take, reply included. Large bodies get longer. */
  readonly requestTimeoutMs?: number | undefined;
}

export interface SdkClient {
  readonly sdk: typeof Sdk;
  readonly client: Sdk.S3Client;
}

export interface S3Connection {
  readonly shortcut: S3Shortcut;
  /** Loads the SDK on the first call. */
  withSdk(): Promise<SdkClient>;
}

interface RawResponse {
  readonly statusCode: number;
  body: unknown;
}

/** Only the SDK corrects for a wrong clock. */
const MAX_SKEW_MS = 60_000;

const connections = new Map<string, S3Connection>();

/** One socket pool and one credential cache for each set of options. */
export function connectS3(options: S3Options): S3Connection {
  const id = JSON.stringify([options.endpoint, options.region, options.forcePathStyle, options.caPem]);
  let connection = connections.get(id);
  if (connection === undefined) {
    connection = connect(options);
    connections.set(id, connection);
  }
  return connection;
}

function connect(options: S3Options): S3Connection {
  const { env } = process;
  const endpoint = options.endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new WeirError('usage', 'bad_endpoint', 'The S3 endpoint is not an http:// or https:// URL', {
      hint: 'Set storage.s3.endpoint to a URL such as http://localhost:9000.',
    });
  }
  const access = {
    endpoint,
    region: options.region || env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined,
    forcePathStyle: options.forcePathStyle ?? endpoint !== undefined,
  };
  const agents = new Agents(options.caPem);
  const shortcut = new S3Shortcut(agents, (bucket) => statedRoute(bucket, access, env));
  let loaded: Promise<SdkClient> | undefined;
  return {
    shortcut,
    withSdk: (): Promise<SdkClient> => {
      loaded ??= sdkClient(access, agents, shortcut);
      return loaded;
    },
  };
}

async function sdkClient(
  { endpoint, region, forcePathStyle }: StatedAccess,
  agents: Agents,
  shortcut: S3Shortcut,
): Promise<SdkClient> {
  // The notice is several lines of plain text, which would break a log of JSON lines.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const sdk = await import('./s3-sdk.ts');
  const client = new sdk.S3Client({
    endpoint,
    region: region ?? (await profileRegion(sdk)),
    followRegionRedirects: endpoint === undefined,
    forcePathStyle,
    // Callers own the retries: they log them, and a shutdown can end them.
    maxAttempts: 1,
    // The signature already holds the body's SHA-256, which the server checks. A second checksum would
    // cost another pass, and some compatible stores reject it.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    expectContinueHeader: false,
    requestHandler: { httpAgent: agents.httpAgent, httpsAgent: await agents.httpsAgent() },
  });
  client.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      const response = result.response as RawResponse;
      closeAfterFailedCondition(response);
      const { Bucket, Key } = args.input as Partial<ObjectAddress>;
      const isClockRight = Math.abs(client.config.systemClockOffset) < MAX_SKEW_MS;
      if (response.statusCode < 300 && Bucket && Key && isClockRight) {
        const route = routeTaken(Key, args.request as SignedRequest, () => client.config.credentials());
        if (route) shortcut.learn(Bucket, route);
      }
      return result;
    },
    { step: 'deserialize', priority: 'low' },
  );
  return { sdk, client };
}

/** After a 412 MinIO resets the next request on that connection, so it must not go back to the pool. */
function closeAfterFailedCondition(response: RawResponse): void {
  if (response.statusCode !== 412 || !(response.body instanceof Readable)) return;
  response.body.destroy();
  response.body = new Uint8Array();
}

/** Stores other than AWS take any region, and AWS redirects from the wrong one. */
async function profileRegion(sdk: typeof Sdk): Promise<string> {
  try {
    return await new sdk.S3Client({}).config.region();
  } catch {
    return 'us-east-1';
  }
}
