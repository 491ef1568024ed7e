/** The ways into Azure's containers and Google's buckets. There is one client for each address and secret. */
import { type AzureOptions, findAzureAccount } from './azure-account.ts';
import type { Bucket } from './bucket.ts';
import type { BucketAccess } from './bucket-store.ts';

/** Each token that a catalog vends makes a client, so the oldest are dropped. */
const MAX_CLIENTS = 256;

export interface GcsOptions {
  readonly endpoint?: string | undefined;
  /** An access token to use in place of the environment's credentials, as when a catalog vends one. */
  readonly token?: string | undefined;
  readonly requestTimeoutMs?: number | undefined;
}

const clients = new Map<string, Promise<Bucket>>();

/** `dfsHost` is that of an `abfss://` location. An `az://` one has none. */
export function azureAccess(
  container: string,
  dfsHost: string | undefined,
  options: AzureOptions,
): BucketAccess {
  return {
    location: dfsHost === undefined ? `az://${container}` : `abfss://${container}@${dfsHost}`,
    url: () => `abfss://${container}@${dfsHost ?? findAzureAccount(dfsHost, options).dfsHost}`,
    connect: async (): Promise<Bucket> => {
      const account = findAzureAccount(dfsHost, options);
      return clientFor([account, container], async () =>
        (await import('./azure-bucket.ts')).openAzureBucket(account, container),
      );
    },
    requestTimeoutMs: options.requestTimeoutMs,
  };
}

export function gcsAccess(bucket: string, { endpoint, token, requestTimeoutMs }: GcsOptions): BucketAccess {
  const location = `gs://${bucket}`;
  // Google's other clients take this variable, with or without a scheme.
  const emulator = process.env.STORAGE_EMULATOR_HOST?.replace(/^(?!https?:\/\/)(?=.)/, 'http://');
  const url = endpoint || emulator || 'https://storage.googleapis.com';
  return {
    location,
    url: () => location,
    connect: () =>
      clientFor([location, url, token], async () =>
        (await import('./gcs-bucket.ts')).openGcsBucket(bucket, url, token),
      ),
    requestTimeoutMs,
  };
}

function clientFor(identity: unknown, open: () => Promise<Bucket>): Promise<Bucket> {
  const id = JSON.stringify(identity);
  const client = clients.get(id) ?? open();
  clients.delete(id);
  clients.set(id, client);
  if (clients.size > MAX_CLIENTS) clients.delete(clients.keys().next().value!);
  return client;
}
