/** Where a bucket's requests go and how they are signed, for those that the SDK does not make. */

/** Other schemes, such as those of directory buckets and multi-region access points, stay with the SDK. */
const PLAIN_SIGNATURE = /^AWS4-HMAC-SHA256 Credential=[^/]+\/\d{8}\/([^/]+)\/s3\/aws4_request/;

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string | undefined;
}

export interface Route {
  readonly protocol: string;
  readonly hostname: string;
  readonly port: number | undefined;
  /** The `Host` header. */
  readonly host: string | undefined;
  readonly userAgent: string | undefined;
  /** What comes before a key. */
  readonly path: string;
  readonly region: string;
  credentials(): Promise<Credentials>;
  /** Whether the store has accepted a request that was sent this way. */
  isProven: boolean;
}

/** A request as the SDK has signed it. */
export interface SignedRequest {
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly headers: Readonly<Record<string, string | undefined>>;
}

export interface StatedAccess {
  readonly endpoint: string | undefined;
  readonly region: string | undefined;
  readonly forcePathStyle: boolean;
}

/** The route that the SDK took for a request that has succeeded. */
export function routeTaken(
  key: string,
  { protocol, hostname, port, path, headers }: SignedRequest,
  credentials: Route['credentials'],
): Route | undefined {
  const region = PLAIN_SIGNATURE.exec(headers.authorization ?? '')?.[1];
  if (!region || !path.endsWith(`/${escapeKey(key)}`)) return undefined;
  const address = { protocol, hostname, port, path: path.slice(0, -escapeKey(key).length) };
  return {
    ...address,
    host: headers.host,
    userAgent: headers['user-agent'],
    region,
    credentials,
    isProven: true,
  };
}

/** Undefined unless the settings leave the SDK nothing to work out. It would prefer a named profile to the keys. */
export function statedRoute(
  bucket: string,
  { endpoint, region, forcePathStyle }: StatedAccess,
  env: NodeJS.ProcessEnv,
): Route | undefined {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (!endpoint || !region || !forcePathStyle || !accessKeyId || !secretAccessKey || env.AWS_PROFILE)
    return undefined;
  const { protocol, hostname, port, host, origin, href } = new URL(endpoint);
  if (href !== `${origin}/`) return undefined;
  const keys = { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN || undefined };
  const address = { protocol, hostname, port: port ? Number(port) : undefined, path: `/${bucket}/` };
  return { ...address, host, userAgent: 'weir', region, credentials: async () => keys, isProven: false };
}

/** As the SDK does: all but letters, digits and `-._~`. */
export function escapeText(text: string): string {
  const escapeCharacter = (character: string): string =>
    `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text).replace(/[!'()*]/g, escapeCharacter);
}

export function escapeKey(key: string): string {
  return escapeText(key).replaceAll('%2F', '/');
}
