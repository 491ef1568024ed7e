/** A bucket of Google Cloud Storage, through its JSON API. */
import { Readable } from 'node:stream';
import { auth, type MethodOptions, storage, type storage_v1 } from '@googleapis/storage';
import { crc32c } from '@node-rs/crc32';
import { isRefusal, messageOf } from '@weir/runtime';
import { type Deadline, readBody } from '../deadline.ts';
import { type ByteRange, infoOf, type ObjectInfo, PART_BYTES } from '../object-store.ts';
import { statusOf } from '../sdk-errors.ts';
import type { Bucket, BucketUpload, Page, PageQuery, Refusal } from './bucket.ts';
import { NoToken } from './faults.ts';

const SCOPE = 'https://www.googleapis.com/auth/devstorage.read_write';
const RESUME_INCOMPLETE = 308;
const CANCELLED = 499;

type AuthClient = Awaited<ReturnType<InstanceType<typeof auth.GoogleAuth>['getClient']>>;

type SignIn = () => Promise<AuthClient>;

export function openGcsBucket(bucket: string, endpoint: string, token: string | undefined): Bucket {
  return new GcsBucket(bucket, endpoint.replace(/\/*$/, '/'), signInFor(endpoint, token));
}

function signInFor(endpoint: string, token: string | undefined): SignIn {
  // Only an emulator speaks plain HTTP. It needs no token, and must not be shown one of the environment's.
  if (token !== undefined || /^http:/i.test(endpoint)) {
    const client = new auth.OAuth2();
    client.setCredentials({ access_token: token ?? 'emulator' });
    return async () => client;
  }
  // Objects need no project, and the library would ask gcloud and two services for one.
  const chain = new auth.GoogleAuth({ scopes: SCOPE, projectId: 'none' });
  return async () => {
    await chain.getAccessToken().catch(NoToken.from);
    return chain.getClient();
  };
}

class GcsBucket implements Bucket {
  readonly hints: Bucket['hints'] = {
    store_credentials:
      'Check GOOGLE_APPLICATION_CREDENTIALS or the workload identity. See docs/clouds.md#google-cloud-storage.',
    store_denied: 'The identity needs the role Storage Object User (roles/storage.objectUser) on the bucket.',
    no_such_bucket: 'Create the bucket, or correct the location.',
    store_refused: 'Check that storage.gcs.endpoint is the address of the JSON API, without a path.',
  };
  private readonly objects: storage_v1.Resource$Objects = storage('v1').objects;

  constructor(
    private readonly bucket: string,
    private readonly rootUrl: string,
    private readonly signIn: SignIn,
  ) {}

  async read(
    object: string,
    range: ByteRange | undefined,
    deadline: Deadline,
  ): Promise<Uint8Array | 'past-end' | undefined> {
    const options = {
      ...(await this.options(deadline.signal)),
      responseType: 'stream' as const,
      headers: range && { range: `bytes=${range.start}-${range.end - 1}` },
      // An object that was uploaded with a Content-Encoding is read as it is stored, so that ranges hold.
      compress: false,
    };
    try {
      const reply = await this.objects.get({ bucket: this.bucket, object, alt: 'media' }, options);
      const headers = new Headers(reply.headers as Record<string, string>);
      const length = headers.get('content-length');
      const bytes = await readBody(reply.data, length === null ? undefined : Number(length), deadline);
      if (!headers.has('x-goog-generation')) throw notGcs();
      return range && reply.status !== 206 ? bytes.subarray(range.start, range.end) : bytes;
    } catch (error) {
      return statusOf(error) === 416 ? 'past-end' : ifAbsent(error);
    }
  }

  async head(object: string, signal: AbortSignal): Promise<ObjectInfo | undefined> {
    const options = await this.options(signal);
    const reply = await this.objects.get({ bucket: this.bucket, object }, options).catch(ifAbsent);
    return reply && infoFrom(reply.data);
  }

  async write(
    name: string,
    bytes: Uint8Array,
    when: 'always' | 'if-absent',
    signal: AbortSignal,
  ): Promise<'created' | 'exists'> {
    const request = {
      bucket: this.bucket,
      ...(when === 'if-absent' && { ifGenerationMatch: '0' }),
      requestBody: { name, crc32c: encodeCrc(crc32c(bytes)) },
      media: { body: Readable.from([bytes], { objectMode: false }) },
    };
    try {
      infoFrom((await this.objects.insert(request, await this.options(signal))).data);
      return 'created';
    } catch (error) {
      if (when === 'if-absent' && statusOf(error) === 412) return 'exists';
      throw error;
    }
  }

  async startUpload(name: string, signal: AbortSignal): Promise<BucketUpload> {
    const { headers } = await (await this.signIn()).request({
      url: `${this.rootUrl}upload/storage/v1/b/${this.bucket}/o`,
      method: 'POST',
      params: { uploadType: 'resumable', name },
      data: { name },
      signal,
    });
    const session = headers.get('location');
    if (session === null) throw notGcs();
    return resumableUpload(session, this.signIn);
  }

  async list({ prefix, from, isShallow, token }: PageQuery, signal: AbortSignal): Promise<Page> {
    const query = { prefix, startOffset: from, pageToken: token, delimiter: isShallow ? '/' : undefined };
    const { data } = await this.objects.list({ bucket: this.bucket, ...query }, await this.options(signal));
    if (data.kind !== 'storage#objects') throw notGcs();
    return {
      objects: data.items?.map(infoFrom) ?? [],
      folders: data.prefixes ?? [],
      nextToken: data.nextPageToken ?? undefined,
    };
  }

  async delete(object: string, signal: AbortSignal): Promise<void> {
    const options = await this.options(signal);
    const reply = await this.objects.delete({ bucket: this.bucket, object }, options).catch(ifAbsent);
    if (/<html/i.test(String(reply?.data))) throw notGcs();
  }

  refusalOf(error: unknown): Refusal | undefined {
    const status = statusOf(error) ?? 0;
    // The last is the answer to a body that was damaged on its way.
    if (!isRefusal(status) || status === 409 || /Provided CRC32C/i.test(messageOf(error))) return undefined;
    if (status === 404) return 'no_such_bucket';
    if (status === 401) return 'store_credentials';
    return status === 403 ? 'store_denied' : 'store_refused';
  }

  /** Callers own the retries: they log them, and a shutdown can end them. */
  private async options(signal: AbortSignal): Promise<MethodOptions> {
    return { auth: await this.signIn(), rootUrl: this.rootUrl, retry: false, signal } as MethodOptions;
  }
}

/** Parts must come in order. The server skips bytes that it already has, so each request may be repeated. */
function resumableUpload(url: string, signIn: SignIn): BucketUpload {
  const crcsAfter: number[] = [];
  let sizeBytes = 0;
  // Only the request that ends an upload may have a size of its own choosing.
  let tail: Uint8Array = new Uint8Array();
  return {
    putPart: async (index, bytes, signal): Promise<void> => {
      const start = index * PART_BYTES;
      crcsAfter[index] = crc32c(bytes, crcsAfter[index - 1]);
      sizeBytes = start + bytes.length;
      if (bytes.length < PART_BYTES) {
        tail = bytes;
        return;
      }
      const { headers } = await (await signIn()).request({
        url,
        method: 'PUT',
        headers: { 'content-range': `bytes ${start}-${sizeBytes - 1}/*` },
        data: bytes,
        validateStatus: (status) => status === RESUME_INCOMPLETE,
        signal,
      });
      if (headers.get('range') !== `bytes=0-${sizeBytes - 1}`) throw new Error('a part was not stored whole');
    },
    complete: async (signal): Promise<void> => {
      const range = tail.length === 0 ? '*' : `${sizeBytes - tail.length}-${sizeBytes - 1}`;
      const headers = {
        'content-range': `bytes ${range}/${sizeBytes}`,
        'x-goog-hash': `crc32c=${encodeCrc(crcsAfter.at(-1) ?? 0)}`,
      };
      const client = await signIn();
      const reply = await client.request<storage_v1.Schema$Object>({
        url,
        method: 'PUT',
        headers,
        data: tail,
        signal,
      });
      const stored = infoFrom(reply.data).sizeBytes;
      if (stored !== sizeBytes) throw new Error(`${stored} of ${sizeBytes} bytes were stored`);
    },
    abort: async (signal): Promise<void> => {
      const validateStatus = (status: number): boolean => status < 300 || status === CANCELLED;
      await (await signIn()).request({ url, method: 'DELETE', validateStatus, signal });
    },
  };
}

function infoFrom({ name, size, updated, generation }: storage_v1.Schema$Object): ObjectInfo {
  if (!name || !generation) throw notGcs();
  return infoOf(name, Number(size ?? 0), updated ? new Date(updated) : undefined, generation);
}

/** Only its text tells a missing bucket from a missing object. */
function ifAbsent(error: unknown): undefined {
  if (statusOf(error) !== 404 || /specified bucket does not exist/i.test(messageOf(error))) throw error;
  return undefined;
}

/** The SDK takes any 200 for a success, so a gateway's page would be an empty listing or a commit. */
function notGcs(): Error {
  return new Error('the reply is not one of Cloud Storage');
}

function encodeCrc(crc: number): string {
  return Buffer.from(crc.toString(16).padStart(8, '0'), 'hex').toString('base64');
}
