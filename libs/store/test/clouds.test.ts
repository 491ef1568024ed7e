/** What Azure and Google Cloud Storage may answer, and their emulators never do. */
import { describe, expect, test } from 'vitest';
import { findAzureAccount } from '../src/clouds/azure-account.ts';
import { assertAtomicCreate } from '../src/log-stores/probe.ts';
import { PART_BYTES } from '../src/object-store.ts';
import { openStore } from '../src/open-store.ts';
import { keyOfUrl, urlOf } from '../src/urls.ts';
import { serverAnswering, storeAnswering } from './answering.ts';
import { bytesOf, keysOf } from './store-contract.ts';

async function open(scheme, answer) {
  const { endpoint, requests } = await serverAnswering(answer);
  const azure = { endpoint: `${endpoint}/acme`, sasToken: 'sig=secret' };
  return { store: openStore(`${scheme}://lake/t`, { azure, gcs: { endpoint } }), requests, endpoint };
}

const JSON_TYPE = { 'content-type': 'application/json' };
const REFUSALS = {
  az: (status, code) => (response) => response.writeHead(status, { 'x-ms-error-code': code }).end(),
  gs: (status, message) => (response) =>
    response.writeHead(status, JSON_TYPE).end(JSON.stringify({ error: { code: status, message } })),
};

test.each([
  ['az', 503, 'ServerBusy', 'transient', 'store_unavailable'],
  ['az', 400, 'Md5Mismatch', 'transient', 'store_unavailable'],
  ['az', 403, 'AuthorizationPermissionMismatch', 'failed', 'store_denied'],
  ['az', 403, 'AuthenticationFailed', 'failed', 'store_credentials'],
  ['az', 409, 'ContainerBeingDeleted', 'failed', 'store_refused'],
  ['az', 412, 'LeaseIdMissing', 'failed', 'store_refused'],
  ['gs', 429, 'Too many changes to one object', 'transient', 'store_unavailable'],
  ['gs', 401, 'Invalid Credentials', 'failed', 'store_credentials'],
  ['gs', 403, 'No storage.objects.create access', 'failed', 'store_denied'],
  ['gs', 404, 'The specified bucket does not exist.', 'failed', 'no_such_bucket'],
])('%s: %i %s is %s, after one request', async (scheme, status, text, kind, code) => {
  const { store, requests } = await open(scheme, REFUSALS[scheme](status, text));
  await expect(store.create('f', bytesOf('x'))).rejects.toMatchObject({ kind, code });
  expect(requests).toHaveLength(1);
});

describe.each(['az', 'gs'])('%s', (scheme) => {
  test("a gateway's page is never a success", async () => {
    const { store } = await open(scheme, (response) =>
      response.writeHead(200, { 'content-type': 'text/html' }).end('<html><body>Sign in</body></html>'),
    );
    const calls = [
      store.get('f'),
      store.head('f'),
      store.create('f', bytesOf('x')),
      keysOf(store),
      store.folders(),
      store.delete(['f']),
    ];
    for (const outcome of await Promise.allSettled(calls))
      expect(outcome).toMatchObject({ reason: { kind: 'transient' } });
  });

  test('half a body and then a close is never taken for the object', async () => {
    const headers = { 'content-length': 8, etag: '"1"', 'x-goog-generation': '1' };
    const { store } = await open(scheme, (response) =>
      response.writeHead(200, headers).write('half', () => response.socket.end()),
    );
    await expect(store.get('f')).rejects.toMatchObject({
      kind: 'transient',
      message: expect.not.stringContaining('secret'),
    });
  });

  test('a key that may not be deleted is reported', async () => {
    const { store } = await open(scheme, REFUSALS[scheme](403, 'No'));
    expect(await store.delete(['a', 'b'])).toMatchObject([{ key: 'a' }, { key: 'b' }]);
  });
});

test('an Azure listing goes on past an empty page, and leaves out directories', async () => {
  const blob = (name, metadata = '') =>
    `<Blob><Name>t/log/${name}</Name><Properties/><Metadata>${metadata}</Metadata></Blob>`;
  const pages = [
    '<Blobs/><NextMarker>m</NextMarker>',
    `<Blobs>${blob('05.crc')}${blob('06', '<hdi_isfolder>true</hdi_isfolder>')}${blob('07')}</Blobs>`,
  ];
  const { store, requests } = await open('az', (response, count) =>
    response
      .writeHead(200, { 'content-type': 'application/xml' })
      .end(`<EnumerationResults>${pages[count - 1]}</EnumerationResults>`),
  );
  expect(await keysOf(store, 'log/', 'log/05.json')).toEqual(['log/07']);
  expect(Object.fromEntries(new URL(requests[1].url, 'http://a').searchParams)).toMatchObject({
    marker: 'm',
    startFrom: 't/log/05',
  });
});

test('a name that Azure would change is not written', async () => {
  const { store, requests } = await open('az', (response) => response.writeHead(201).end());
  await expect(store.put('firm=Inc./f', bytesOf('x'))).rejects.toMatchObject({ code: 'bad_key' });
  expect(requests).toEqual([]);
});

test('a Google listing follows its pages', async () => {
  const { store, requests } = await open('gs', (response, count) => {
    const page = {
      kind: 'storage#objects',
      items: [{ name: `t/${count}`, generation: '1' }],
      nextPageToken: count === 1 ? 'm' : undefined,
    };
    response.writeHead(200, JSON_TYPE).end(JSON.stringify(page));
  });
  expect(await keysOf(store)).toEqual(['1', '2']);
  expect(requests[1].url).toContain('pageToken=m');
});

test('a part that Google has stored only half of is to be sent again', async () => {
  const { store, endpoint } = await open('gs', (response, count) =>
    (count === 1
      ? response.writeHead(200, { location: `${endpoint}/session` })
      : response.writeHead(308, { range: 'bytes=0-262143' })
    ).end(),
  );
  const upload = await store.startUpload('f');
  await expect(upload.putPart(0, new Uint8Array(PART_BYTES))).rejects.toMatchObject({ kind: 'transient' });
});

test('the refusal of an S3 endpoint that ignores conditions points to gs://', async () => {
  const { store } = await storeAnswering((response) => response.end());
  await expect(assertAtomicCreate(store)).rejects.toMatchObject({
    hint: expect.stringContaining('gs://lake/t'),
  });
});

describe('an Azure account', () => {
  const env = {
    AZURE_STORAGE_CONNECTION_STRING: 'AccountName=acme;AccountKey=a2V5;EndpointSuffix=core.chinacloudapi.cn',
  };

  test('comes from the connection string, with its cloud', () => {
    expect(findAzureAccount(undefined, {}, env)).toMatchObject({
      endpoint: 'https://acme.blob.core.chinacloudapi.cn/',
      dfsHost: 'acme.dfs.core.chinacloudapi.cn',
      key: 'a2V5',
    });
  });

  test("that a location names gets neither another's endpoint nor another's key", () => {
    const options = { endpoint: 'https://acme.blob.core.windows.net' };
    const dfsHost = 'other.dfs.core.windows.net';
    expect(findAzureAccount(dfsHost, options, env)).toEqual({
      name: 'other',
      dfsHost,
      endpoint: 'https://other.blob.core.windows.net/',
    });
  });

  test('is needed for az://', () => {
    expect(() => findAzureAccount(undefined, {}, {})).toThrow('needs a storage account');
  });

  test('is in the URLs that other engines get', () => {
    const store = openStore('az://lake/t', { azure: { account: 'acme' } });
    expect(urlOf(store)).toBe('abfss://lake@acme.dfs.core.windows.net/t');
    const urls = [
      'abfs://lake@acme.dfs.core.windows.net/t/f',
      'az://lake/t/f',
      'abfss://lake@other.dfs.core.windows.net/t/f',
      'az://lake/t2/f',
    ];
    expect(urls.map((url) => keyOfUrl(store, url))).toEqual(['f', 'f', undefined, undefined]);
  });
});
