/** Finds the storage account of a location, with its address and any secret for it. No SDK is needed for that. */
import { WeirError } from '@weir/runtime';

const PUBLIC_CLOUD = 'core.windows.net';
const DEVELOPMENT_ACCOUNT = 'devstoreaccount1';
/** Published by Microsoft, and the same in every emulator. */
const DEVELOPMENT_KEY =
  'Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==';
const SERVICE_HOST = /^([a-z0-9-]+)\.(?:privatelink\.)?(?:blob|dfs)\.(.+)$/;

export interface AzureOptions {
  readonly account?: string | undefined;
  /** The account's Blob endpoint. */
  readonly endpoint?: string | undefined;
  /** Used in place of the environment's credentials, as when a catalog vends one. */
  readonly sasToken?: string | undefined;
  readonly requestTimeoutMs?: number | undefined;
}

export interface AzureAccount {
  readonly name: string;
  /** As in `abfss://` URLs. */
  readonly dfsHost: string;
  readonly endpoint: string;
  /** With neither of these, the credential chain signs in. */
  readonly key?: string | undefined;
  readonly sasToken?: string | undefined;
}

/** What the settings, the connection string or the variables say of one account, which they may leave unnamed. */
interface Statement extends Pick<AzureAccount, 'key' | 'sasToken'> {
  readonly name: string | undefined;
  readonly endpoint?: string | undefined;
}

/** `dfsHost` is the location's, if it has one. What is stated for another account is never used for this one. */
export function findAzureAccount(
  dfsHost: string | undefined,
  options: AzureOptions,
  env: NodeJS.ProcessEnv = process.env,
): AzureAccount {
  const { account, endpoint: stated, sasToken } = options;
  const statements: Statement[] = [
    { name: account ?? accountAt(stated), endpoint: stated, sasToken },
    connectionStatement(env.AZURE_STORAGE_CONNECTION_STRING),
    {
      name: env.AZURE_STORAGE_ACCOUNT_NAME || env.AZURE_STORAGE_ACCOUNT || undefined,
      key: env.AZURE_STORAGE_ACCOUNT_KEY || env.AZURE_STORAGE_KEY || undefined,
      sasToken: env.AZURE_STORAGE_SAS_TOKEN || undefined,
    },
  ];
  const name = dfsHost?.split('.')[0] ?? statements.find((each) => each.name)?.name;
  if (name === undefined) {
    throw new WeirError('usage', 'bad_location', 'An az:// location needs a storage account', {
      hint: 'Set storage.azure.account or AZURE_STORAGE_CONNECTION_STRING, or write abfss://container@account.dfs.core.windows.net/folder.',
    });
  }
  const own = statements.filter((each) => (each.name ?? name) === name);
  const endpoint =
    own.find((each) => each.endpoint)?.endpoint ??
    `https://${dfsHost?.replace('.dfs.', '.blob.') ?? `${name}.blob.${PUBLIC_CLOUD}`}`;
  const url = new URL(endpoint);
  const [, , cloud = PUBLIC_CLOUD] = SERVICE_HOST.exec(url.hostname) ?? [];
  // The Blob API is not served under the Data Lake name.
  url.hostname = url.hostname.replace(/\.dfs\.(?=core\.|fabric\.)/, '.blob.');
  return {
    ...(sasToken ? { sasToken } : own.find((each) => each.key ?? each.sasToken)),
    name,
    dfsHost: dfsHost ?? `${name}.dfs.${cloud}`,
    endpoint: url.href,
  };
}

function connectionStatement(connectionString: string | undefined): Statement {
  if (!connectionString) return { name: undefined };
  const field = (name: string): string | undefined =>
    new RegExp(`(?:^|;)\\s*${name}=([^;]+)`).exec(connectionString)?.[1]?.trim();
  if (field('UseDevelopmentStorage')) {
    const endpoint = `http://127.0.0.1:10000/${DEVELOPMENT_ACCOUNT}`;
    return { name: DEVELOPMENT_ACCOUNT, endpoint, key: DEVELOPMENT_KEY };
  }
  const name = field('AccountName') ?? accountAt(field('BlobEndpoint'));
  const host = `${name}.blob.${field('EndpointSuffix') ?? PUBLIC_CLOUD}`;
  const endpoint =
    field('BlobEndpoint') ?? (name && `${field('DefaultEndpointsProtocol') ?? 'https'}://${host}`);
  if (endpoint === undefined || !URL.canParse(endpoint)) {
    const message = 'AZURE_STORAGE_CONNECTION_STRING has neither an AccountName nor a valid BlobEndpoint';
    throw new WeirError('usage', 'bad_endpoint', message);
  }
  return { name, endpoint, key: field('AccountKey'), sasToken: field('SharedAccessSignature') };
}

/** Azure has the account in the host, and an emulator in the path. A custom domain has it nowhere. */
function accountAt(endpoint: string | undefined): string | undefined {
  if (endpoint === undefined || !URL.canParse(endpoint)) return undefined;
  const { hostname, pathname } = new URL(endpoint);
  return SERVICE_HOST.exec(hostname)?.[1] ?? (pathname.split('/')[1] || undefined);
}
