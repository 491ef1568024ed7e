import { readFileSync } from 'node:fs';
import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect, type PeerCertificate } from 'node:tls';
import { messageOf, WeirError } from '@weir/runtime';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { getProxyForUrl } from 'proxy-from-env';
import { AwsConnection } from './aws-connection.ts';
import { checkReplies, sendContentMd5 } from './s3-middleware.ts';
import type * as Sdk from './s3-sdk.ts';

/** What a request meets on a pooled socket that the server has just closed. */
const STALE_SOCKET = new Set(['ECONNRESET', 'EPIPE']);
const POOL = { keepAlive: true, maxSockets: 64 };

export interface S3Options {
  readonly endpoint?: string | undefined;
  readonly region?: string | undefined;
  /** True by default when there is an endpoint. */
  readonly forcePathStyle?: boolean | undefined;
  /** In place of the usual chain. It is asked again when they near their end, and when they are refused. */
  readonly credentials?:
    | (() => Promise<{
        accessKeyId: string;
        secretAccessKey: string;
        sessionToken?: string;
        expiration?: Date;
      }>)
    | undefined;
  /** A PEM file of certificates to trust in place of the system's. */
  readonly caFile?: string | undefined;
  /** Asked for with each write. Without it, the bucket's default applies. */
  readonly serverSideEncryption?: 'AES256' | 'aws:kms' | 'aws:kms:dsse' | undefined;
  readonly kmsKeyId?: string | undefined;
  /** How long a request with a small body may take, reply included. Large bodies get longer. */
  readonly requestTimeoutMs?: number | undefined;
}

export interface SdkClient {
  readonly sdk: typeof Sdk;
  readonly client: Sdk.S3Client;
}

const connections = new Map<string, AwsConnection<SdkClient>>();
const lentConnections = new WeakMap<object, typeof connections>();

/** One socket pool and one credential cache for each set of options. */
export function connectS3(options: S3Options): AwsConnection<SdkClient> {
  // By its contents, so that a renewed certificate gets a new pool.
  const caPem = options.caFile === undefined ? undefined : readCaFile(options.caFile);
  const id = JSON.stringify([options.endpoint, options.region, options.forcePathStyle, caPem]);
  const { credentials } = options;
  if (credentials && !lentConnections.has(credentials)) lentConnections.set(credentials, new Map());
  const known = credentials ? lentConnections.get(credentials)! : connections;
  let connection = known.get(id);
  if (connection === undefined) {
    connection = newConnection(options, caPem);
    known.set(id, connection);
  }
  return connection;
}

function newConnection(options: S3Options, caPem: string | undefined): AwsConnection<SdkClient> {
  const { env } = process;
  const endpoint = options.endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
  if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new WeirError('usage', 'bad_endpoint', 'The S3 endpoint is not an http:// or https:// URL', {
      hint: 'Set storage.s3.endpoint to a URL such as http://localhost:9000.',
    });
  }
  let agents: Agents | undefined;
  return new AwsConnection(async (shared) => {
    const sdk = await import('./s3-sdk.ts');
    agents ??= openAgents(caPem);
    const client = new sdk.S3Client({
      ...shared,
      credentials: options.credentials,
      endpoint,
      region: options.region || env.AWS_REGION || env.AWS_DEFAULT_REGION || (await profileRegion(sdk)),
      followRegionRedirects: endpoint === undefined,
      forcePathStyle: options.forcePathStyle ?? endpoint !== undefined,
      // The signature already holds the body's SHA-256, which the server checks. A second checksum would
      // cost another pass, and some compatible stores reject it.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      expectContinueHeader: false,
      requestHandler: agents,
    });
    checkReplies(client);
    sendContentMd5(client);
    return { sdk, client };
  }, STALE_SOCKET);
}

function readCaFile(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new WeirError('usage', 'bad_ca_file', `Cannot read storage.s3.ssl.ca: ${messageOf(error)}`);
  }
}

/** Stores other than AWS take any region, and AWS redirects from the wrong one. */
async function profileRegion(sdk: typeof Sdk): Promise<string> {
  try {
    return await new sdk.S3Client({}).config.region();
  } catch {
    return 'us-east-1';
  }
}

interface Agents {
  readonly httpAgent: HttpAgent;
  readonly httpsAgent: HttpAgent;
}

/** The socket pools of one connection. */
function openAgents(caPem: string | undefined): Agents {
  const proxy = process.env.https_proxy || process.env.HTTPS_PROXY;
  return {
    httpAgent: new HttpAgent(POOL),
    httpsAgent: proxy ? new TunnelAgent(proxyUrl(proxy), caPem) : new HttpsAgent({ ...POOL, ca: caPem }),
  };
}

/** With no scheme it is plain HTTP, as for curl. The error leaves out the value, which may hold a password. */
function proxyUrl(stated: string): string {
  const url = stated.includes('://') ? stated : `http://${stated}`;
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  throw new WeirError('usage', 'bad_proxy', 'HTTPS_PROXY is not an http:// or https:// URL', {
    hint: 'Set it to a URL such as http://proxy.example.com:3128, or unset it.',
  });
}

/** Goes through the proxy, but straight to the hosts of `NO_PROXY`. */
class TunnelAgent extends HttpsProxyAgent<string> {
  constructor(
    proxy: string,
    private readonly caPem: string | undefined,
  ) {
    // No limit on sockets: a tunnel that the proxy never answers would keep its place in the pool.
    super(proxy, { keepAlive: true });
  }

  override async connect(
    ...[request, target]: Parameters<HttpsProxyAgent<string>['connect']>
  ): Promise<Socket> {
    const options = {
      ...target,
      ca: this.caPem,
      // A tunnel to an IP address has no server name, and Node would check the certificate against the proxy's.
      checkServerIdentity: (_: string, certificate: PeerCertificate): Error | undefined =>
        checkServerIdentity(target.host ?? '', certificate),
    };
    return getProxyForUrl(`https://${request.getHeader('host')}`)
      ? super.connect(request, options)
      : connect(options as ConnectionOptions);
  }
}
