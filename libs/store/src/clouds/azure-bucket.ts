/** A container of Azure Storage, through the Blob API, which also serves accounts with a hierarchical namespace. */
import { createHash, randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import type { TokenCredential } from '@azure/identity';
import {
  AnonymousCredential,
  BlobServiceClient,
  type BlockBlobClient,
  type ContainerClient,
  type ContainerListBlobHierarchySegmentResponse,
  StorageSharedKeyCredential,
} from '@azure/storage-blob';
import { isRefusal, WeirError } from '@weir/runtime';
import { type Deadline, readBody } from '../deadline.ts';
import { type ByteRange, infoOf, type ObjectInfo } from '../object-store.ts';
import { statusOf } from '../sdk-errors.ts';
import type { AzureAccount } from './azure-account.ts';
import type { Bucket, BucketUpload, Page, PageQuery, Refusal } from './bucket.ts';
import { NoToken } from './faults.ts';

const ABSENT = new Set(['BlobNotFound', 'PathNotFound']);
const TAKEN = new Set(['BlobAlreadyExists', 'ConditionNotMet', 'PathAlreadyExists']);
const BAD_CREDENTIALS = new Set(['AuthenticationFailed', 'InvalidAuthenticationInfo']);
/** Sent with a 400, yet the next attempt can succeed. */
const PASSING = new Set(['Md5Mismatch', 'OperationTimedOut']);
/** Callers own the retries: they log them, and a shutdown can end them. */
const NO_RETRIES = { retryOptions: { maxTries: 1 } };

export async function openAzureBucket(account: AzureAccount, container: string): Promise<Bucket> {
  const { name, endpoint, key, sasToken } = account;
  const url = new URL(endpoint);
  if (sasToken && !key) url.search = sasToken;
  const credential = key
    ? new StorageSharedKeyCredential(name, key)
    : url.search
      ? new AnonymousCredential()
      : await credentialChain(url);
  const client = new BlobServiceClient(url.href, credential, NO_RETRIES).getContainerClient(container);
  // OneLake has left blobs out of listings that start from a name.
  return new AzureBucket(client, name !== 'onelake');
}

async function credentialChain(endpoint: URL): Promise<TokenCredential> {
  if (endpoint.protocol !== 'https:') {
    throw new WeirError('usage', 'bad_endpoint', `No account key or SAS token is set for ${endpoint.href}`, {
      hint: 'Set AZURE_STORAGE_CONNECTION_STRING. Tokens of Microsoft Entra ID are sent only over HTTPS.',
    });
  }
  const { DefaultAzureCredential } = await import('./azure-identity.ts');
  const chain = new DefaultAzureCredential();
  return { getToken: (scopes, options) => chain.getToken(scopes, options).catch(NoToken.from) };
}

class AzureBucket implements Bucket {
  readonly hints: Bucket['hints'] = {
    store_credentials:
      'Check AZURE_STORAGE_CONNECTION_STRING or the workload identity. See docs/clouds.md#azure.',
    store_denied:
      "The identity needs the role Storage Blob Data Contributor on the container, and the account's firewall must admit this address.",
    no_such_bucket: 'Create the container, or correct the location.',
    store_refused: "Check that storage.azure.endpoint is the account's Blob endpoint.",
  };

  constructor(
    private readonly container: ContainerClient,
    private readonly canListFrom: boolean,
  ) {}

  async read(
    name: string,
    range: ByteRange | undefined,
    deadline: Deadline,
  ): Promise<Uint8Array | 'past-end' | undefined> {
    const options = { abortSignal: deadline.signal, maxRetryRequests: 0 };
    try {
      const reply = await this.blob(name).download(range?.start, range && range.end - range.start, options);
      const bytes = await readBody(reply.readableStreamBody as Readable, reply.contentLength, deadline);
      return isDirectory(reply) ? undefined : bytes;
    } catch (error) {
      return statusOf(error) === 416 ? 'past-end' : ifAbsent(error);
    }
  }

  async head(name: string, abortSignal: AbortSignal): Promise<ObjectInfo | undefined> {
    const reply = await this.blob(name).getProperties({ abortSignal }).catch(ifAbsent);
    if (reply === undefined || isDirectory(reply)) return undefined;
    if (reply.etag === undefined) throw new Error('the reply is not one of Azure Storage');
    return infoOf(name, reply.contentLength, reply.lastModified, reply.etag);
  }

  async write(
    name: string,
    bytes: Uint8Array,
    when: 'always' | 'if-absent',
    abortSignal: AbortSignal,
  ): Promise<'created' | 'exists'> {
    const conditions = when === 'if-absent' ? { ifNoneMatch: '*' } : {};
    const options = { abortSignal, conditions, blobHTTPHeaders: { blobContentMD5: md5Of(bytes) } };
    try {
      await this.newBlob(name).upload(bytes, bytes.length, options);
      return 'created';
    } catch (error) {
      if (when === 'if-absent' && TAKEN.has(codeOf(error))) return 'exists';
      throw error;
    }
  }

  async startUpload(name: string): Promise<BucketUpload> {
    const blob = this.newBlob(name);
    const uploadId = randomUUID();
    const blockIds: string[] = [];
    return {
      putPart: async (index, bytes, abortSignal): Promise<void> => {
        // All ids of a blob must be of one length.
        const id = btoa(uploadId + String(index).padStart(6, '0'));
        await blob.stageBlock(id, bytes, bytes.length, {
          abortSignal,
          transactionalContentMD5: md5Of(bytes),
        });
        blockIds[index] = id;
      },
      complete: async (abortSignal): Promise<void> => {
        await blob.commitBlockList(blockIds, { abortSignal });
      },
      // Azure has no such request. It discards uncommitted blocks after a week.
      abort: async (): Promise<void> => {},
    };
  }

  async list({ prefix, from, isShallow, token }: PageQuery, abortSignal: AbortSignal): Promise<Page> {
    // A hierarchical namespace sorts `/` first, so the start ends before any character that usually precedes it.
    const startFrom =
      from && this.canListFrom ? prefix + /^[/-z]*/.exec(from.slice(prefix.length))![0] : undefined;
    const options = { prefix, startFrom, includeMetadata: true, abortSignal };
    const blobs = isShallow
      ? this.container.listBlobsByHierarchy('/', options)
      : this.container.listBlobsFlat(options);
    const { value: page } = await blobs.byPage({ continuationToken: token }).next();
    const { segment, continuationToken } = page as ContainerListBlobHierarchySegmentResponse;
    return {
      objects: segment.blobItems
        .filter((blob) => !isDirectory(blob))
        .map(({ name, properties }) =>
          infoOf(name, properties.contentLength, properties.lastModified, properties.etag),
        ),
      folders: segment.blobPrefixes?.map(({ name }) => name) ?? [],
      nextToken: continuationToken,
    };
  }

  async delete(name: string, abortSignal: AbortSignal): Promise<void> {
    await this.blob(name).delete({ abortSignal }).catch(ifAbsent);
  }

  refusalOf(error: unknown): Refusal | undefined {
    const [status = 0, code] = [statusOf(error), codeOf(error)];
    if (!isRefusal(status) || PASSING.has(code) || (status === 409 && code === '')) return undefined;
    if (code === 'ContainerNotFound') return 'no_such_bucket';
    if (status === 401 || BAD_CREDENTIALS.has(code)) return 'store_credentials';
    return status === 403 ? 'store_denied' : 'store_refused';
  }

  private blob(name: string): BlockBlobClient {
    return this.container.getBlockBlobClient(name);
  }

  /** Azure would list such a blob under another name, and VACUUM would take it for a stray. */
  private newBlob(name: string): BlockBlobClient {
    if (!/\.(\/|$)|\\/.test(name)) return this.blob(name);
    const message = `Cannot write ${name}: Azure changes a name that has a backslash, or a part that ends in a dot`;
    throw new WeirError('failed', 'bad_key', message);
  }
}

/** Empty for an error that is not Azure's own. The header has the code even where the reply has no body. */
function codeOf(error: unknown): string {
  const { response } = error as { response?: { headers: Pick<Headers, 'get'> } };
  return response?.headers.get('x-ms-error-code') ?? '';
}

function ifAbsent(error: unknown): undefined {
  if (!ABSENT.has(codeOf(error))) throw error;
  return undefined;
}

/** In a hierarchical namespace each directory is also an empty blob. */
function isDirectory({ metadata }: { readonly metadata?: Record<string, string> | undefined }): boolean {
  return metadata?.hdi_isfolder === 'true';
}

function md5Of(bytes: Uint8Array): Uint8Array {
  return createHash('md5').update(bytes).digest();
}
