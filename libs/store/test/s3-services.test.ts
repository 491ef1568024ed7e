import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DynamoDbRegistry } from '../src/log-stores/dynamodb-registry.ts';
import { assertAtomicCreate } from '../src/log-stores/probe.ts';
import { openStore } from '../src/open-store.ts';
import { refusal, storeAnswering } from './answering.ts';
import { bytesOf, keysOf } from './store-contract.ts';

const listing = (keys, rest = '<IsTruncated>false</IsTruncated>') =>
  `<?xml version="1.0"?>\n<ListBucketResult xmlns="x">${rest}${keys.map((key) => `<Contents><Key>${key}</Key><Size>7</Size></Contents>`).join('')}</ListBucketResult>`;

function accept(response, _count, { method, url }) {
  const root = url.includes('uploadId') ? 'Complete' : 'Initiate';
  const xml = `<${root}MultipartUploadResult><UploadId>u</UploadId></${root}MultipartUploadResult>`;
  response.end(method === 'POST' ? xml : '');
}

async function writeEachWay(store) {
  await store.put('a', bytesOf('rows'));
  await store.create('b', bytesOf('rows'));
  const upload = await store.startUpload('c');
  await upload.putPart(0, bytesOf('rows'));
  await upload.complete();
}

test.each([
  ['empty', ''],
  ['a page', '<html><body>Sign in</body></html>'],
  ['a list of buckets', '<ListAllMyBucketsResult><Buckets></Buckets></ListAllMyBucketsResult>'],
  ['cut short', listing(['t/a', 't/b']).split('<Contents><Key>t/b')[0]],
  ['truncated, with no token', listing(['t/a'], '<IsTruncated>true</IsTruncated>')],
])('a 200 that is %s is no listing', async (_, body) => {
  const { store } = await storeAnswering((response) => response.end(body));
  await expect(keysOf(store)).rejects.toMatchObject({ kind: 'transient' });
  await expect(store.folders()).rejects.toMatchObject({ kind: 'transient' });
});

test('a listing keeps the spaces and escapes of its keys', async () => {
  const { store } = await storeAnswering((response) => response.end(listing(['t/ b ', 't/a&amp;b'])));
  expect(await keysOf(store)).toEqual([' b ', 'a&b']);
});

test.each([
  ['create', (store) => store.create('f', bytesOf('x'))],
  ['put', (store) => store.put('f', bytesOf('x'))],
  ['get', (store) => store.get('f')],
  ['head', (store) => store.head('f')],
  ['delete', (store) => store.delete(['f'])],
  ['bulk delete', (store) => store.delete(['f', 'g'])],
  ['upload', (store) => store.startUpload('f')],
])("a gateway's page is no successful %s", async (_, call) => {
  const { store } = await storeAnswering((response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end('<html><body>Sign in</body></html>'),
  );
  await expect(call(store)).rejects.toMatchObject({ kind: 'transient' });
});

test('an error in the body of a 200 is no success, and a 201 is one', async () => {
  const { store } = await storeAnswering((response, count) =>
    count === 1 ? refusal(200, 'InternalError')(response) : response.writeHead(201).end(),
  );
  await expect(store.create('f', bytesOf('x'))).rejects.toMatchObject({ code: 'store_unavailable' });
  expect(await store.create('f', bytesOf('x'))).toBe('created');
});

test('a missing bucket is not taken for a missing object', async () => {
  const { store } = await storeAnswering(refusal(404, 'NoSuchBucket'));
  await expect(store.get('f')).rejects.toMatchObject({ code: 'no_such_bucket' });
});

/** Returns a function that replaces the file's key. */
function credentialsFile() {
  const folder = mkdtempSync(join(tmpdir(), 'weir-credentials-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  vi.stubEnv('AWS_ACCESS_KEY_ID', undefined);
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', undefined);
  vi.stubEnv('AWS_CONFIG_FILE', join(folder, 'config'));
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', join(folder, 'credentials'));
  return (key) =>
    writeFileSync(
      join(folder, 'credentials'),
      `[default]\naws_access_key_id=${key}\naws_secret_access_key=dummy\n`,
    );
}

test.each([
  ['get', 400, 'ExpiredToken'],
  ['head', 400, 'ExpiredToken'],
  ['get', 403, 'InvalidAccessKeyId'],
])('a %s that meets %i %s reads the credentials file again', async (method, status, name) => {
  const rotate = credentialsFile();
  let valid: string;
  const { store } = await storeAnswering((response, _, { headers }) =>
    headers.authorization.includes(`=${valid}/`) ? response.end('x') : refusal(status, name)(response),
  );
  for (valid of ['first', 'second']) {
    rotate(valid);
    expect(await Promise.all([store[method]('f'), store[method]('g')])).not.toContain(undefined);
  }
});

test.each(['ExpiredTokenException', 'UnrecognizedClientException', 'InvalidSignatureException'])(
  'a DynamoDB query that meets %s reads the credentials file again',
  async (name) => {
    const rotate = credentialsFile();
    let valid: string;
    const server = createServer(({ headers }, response) => {
      const isValid = headers.authorization.includes(`=${valid}/`);
      response.writeHead(isValid ? 200 : 400).end(JSON.stringify(isValid ? { Items: [] } : { __type: name }));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const registry = new DynamoDbRegistry({
      table: 'log',
      endpoint: `http://127.0.0.1:${server.address().port}`,
    });
    for (valid of ['first', 'second']) {
      rotate(valid);
      expect(await registry.newest('s3://lake/t')).toBeUndefined();
    }
    valid = 'third';
    await expect(registry.newest('s3://lake/t')).rejects.toThrow('Cannot use the DynamoDB table log');
  },
);

test("a denial keeps the store's message", async () => {
  const { store } = await storeAnswering(refusal(403, 'AccessDenied', 'kms:Decrypt is not allowed'));
  const denial = { code: 'store_denied', message: expect.stringContaining('kms:Decrypt is not allowed') };
  await expect(store.put('f', bytesOf('x'))).rejects.toMatchObject(denial);
  await expect(store.head('f')).rejects.toMatchObject(denial);
  expect(await store.delete(['f'])).toEqual([
    { key: 'f', reason: 'AccessDenied: kms:Decrypt is not allowed' },
  ]);
});

test.each([
  [{ serverSideEncryption: 'AES256' }, ['AES256', undefined]],
  [{ kmsKeyId: 'alias/lake' }, ['aws:kms', 'alias/lake']],
])('each new object asks for %o', async (options, expected) => {
  const { store, requests } = await storeAnswering(accept, options);
  await writeEachWay(store.child('part'));
  const asked = requests.map(({ headers }) =>
    ['', '-aws-kms-key-id'].map((suffix) => headers[`x-amz-server-side-encryption${suffix}`]),
  );
  expect(asked).toEqual([expected, expected, expected, [undefined, undefined], [undefined, undefined]]);
});

test('a bucket with Object Lock gets a checksum with each upload, once it has asked', async () => {
  const demand = 'Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests';
  const md5 = createHash('md5').update('rows').digest('base64');
  const { store, requests } = await storeAnswering((response, count, request) =>
    request.method === 'PUT' && request.headers['content-md5'] !== md5
      ? refusal(400, 'InvalidRequest', demand)(response)
      : accept(response, count, request),
  );
  await writeEachWay(store);
  expect(requests).toHaveLength(6);
});

test('a store that takes one write a second to a key passes the probe, and is left empty', async () => {
  const writtenMs = new Map();
  const { store } = await storeAnswering((response, _, { method, url }) => {
    const key = url.split('?')[0];
    if (Date.now() - writtenMs.get(key) < 1000) return refusal(429, 'TooManyRequests')(response);
    if (method === 'DELETE') writtenMs.delete(key);
    else if (writtenMs.has(key)) return refusal(412, 'PreconditionFailed')(response);
    else writtenMs.set(key, Date.now());
    response.end();
  });
  await assertAtomicCreate(store);
  expect(writtenMs.size).toBe(0);
});

test('a directory bucket is refused by name', () => {
  expect(() => openStore('s3://lake--use1-az4--x-s3/t')).toThrow('S3 Express directory bucket');
});
