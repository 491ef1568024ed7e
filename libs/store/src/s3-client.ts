import http from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import { WeirError } from '@weir/errors';
import type * as Sdk from './s3-sdk.ts';
import { type ObjectAddress, S3Shortcut, type SignedRequest } from './s3-shortcut.ts';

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

export interface S3Connection {
  readonly sdk: typeof Sdk;
  readonly client: Sdk.S3Client;
  readonly shortcut: S3Shortcut;
}

interface RawResponse {
  readonly statusCode: number;
  body: unknown;
}

const MAX_SOCKETS = 64;
const connections = new Map<string, Promise<S3Connection>>();

/** One client, and so one socket pool and one credential cache, for each set of options. */
export function connectS3(options: S3Options): Promise<S3Connection> {
  const id = JSON.stringify([options.endpoint, options.region, options.forcePathStyle, options.caPem]);
  let connection = connections.get(id);
  if (connection === undefined) {
    connection = connect(options);
    connections.set(id, connection);
  }
  return connection;
}

async function connect(options: S3Options): Promise<S3Connection> {
  const { env } = process;
  const endpoint = options.endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new WeirError('usage', 'bad_endpoint', 'The S3 endpoint is not an http:// or https:// URL', {
      hint: 'Set storage.s3.endpoint to a URL such as http://localhost:9000.',
    });
  }
  // The notice is several lines of plain text, which would break a log of JSON lines.
  env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  // Loaded here because it takes a few hundred milliseconds, which a local table should not pay.
  const sdk = await import('./s3-sdk.ts');
  const agents = {
    httpAgent: new http.Agent({ keepAlive: true, maxSockets: MAX_SOCKETS }),
    httpsAgent: new https.Agent({ keepAlive: true, maxSockets: MAX_SOCKETS, ca: options.caPem }),
  };
  const client = new sdk.S3Client({
    endpoint,
    region: options.region || env.AWS_REGION || env.AWS_DEFAULT_REGION || (await profileRegion(sdk)),
    followRegionRedirects: endpoint === undefined,
    forcePathStyle: options.forcePathStyle ?? endpoint !== undefined,
    // Callers own the retries: they log them, and a shutdown can end them.
    maxAttempts: 1,
    // The signature already holds the body's SHA-256, which the server checks. A second checksum would
    // cost another pass, and some compatible stores reject it.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    expectContinueHeader: false,
    requestHandler: agents,
  });
  const shortcut = new S3Shortcut(client, agents);
  client.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      const response = result.response as RawResponse;
      closeAfterFailedCondition(response);
      if (response.statusCode < 300)
        shortcut.learn(args.input as Partial<ObjectAddress>, args.request as SignedRequest);
      return result;
    },
    { step: 'deserialize', priority: 'low' },
  );
  return { sdk, client, shortcut };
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
