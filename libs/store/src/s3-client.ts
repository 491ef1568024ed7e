import { WeirError } from '@weir/runtime';
import type { Agents } from './s3-agents.ts';
import { checkReplies, sendContentMd5 } from './s3-middleware.ts';
import type * as Sdk from './s3-sdk.ts';

export interface S3Options {
  readonly endpoint?: string | undefined;
  readonly region?: string | undefined;
  /** True by default when there is an endpoint. */
  readonly forcePathStyle?: boolean | undefined;
  /** Certificates to trust in place of the system's. */
  readonly caPem?: string | undefined;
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

const connections = new Map<string, S3Connection>();

/** One socket pool and one credential cache for each set of options. */
export function connectS3(options: S3Options): S3Connection {
  const id = JSON.stringify([options.endpoint, options.region, options.forcePathStyle, options.caPem]);
  let connection = connections.get(id);
  if (connection === undefined) {
    connection = new S3Connection(options);
    connections.set(id, connection);
  }
  return connection;
}

export class S3Connection {
  /** Whether a request has ever succeeded. */
  hasAnswered = false;
  private readonly endpoint: string | undefined;
  private agents: Agents | undefined;
  private current: Promise<SdkClient> | undefined;

  constructor(private readonly options: S3Options) {
    const { env } = process;
    const endpoint = options.endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
    if (endpoint !== undefined && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
      throw new WeirError('usage', 'bad_endpoint', 'The S3 endpoint is not an http:// or https:// URL', {
        hint: 'Set storage.s3.endpoint to a URL such as http://localhost:9000.',
      });
    }
    this.endpoint = endpoint;
  }

  /** Loads the SDK on the first call. */
  client(): Promise<SdkClient> {
    this.current ??= this.open();
    return this.current;
  }

  /**
   * Looks for credentials afresh, and says whether they differ from the refused ones. A client keeps for ever
   * those that state no expiry, as a file's do.
   */
  async renewCredentials(refused: Promise<SdkClient>): Promise<boolean> {
    const { config } = (await refused).client;
    if (this.current === refused) this.current = this.open(config.systemClockOffset);
    const before = await config.credentials();
    const now = await (await this.client()).client.config.credentials();
    return (['accessKeyId', 'secretAccessKey', 'sessionToken'] as const).some(
      (part) => before[part] !== now[part],
    );
  }

  private async open(systemClockOffset = 0): Promise<SdkClient> {
    const { endpoint, options } = this;
    const { env } = process;
    // The notice is several lines of plain text, which would break a log of JSON lines.
    env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const [sdk, { openAgents }] = await Promise.all([import('./s3-sdk.ts'), import('./s3-agents.ts')]);
    this.agents ??= openAgents(options.caPem);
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
      requestHandler: this.agents,
      systemClockOffset,
      // For the credential providers, which would otherwise read each file once in a process.
      ...{ ignoreCache: true },
    });
    checkReplies(client);
    sendContentMd5(client);
    return { sdk, client };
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
