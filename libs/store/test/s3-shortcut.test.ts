import { describe, expect, test } from 'vitest';
import { plainPageOf } from '../src/s3-listing.ts';
import { statedRoute } from '../src/s3-routes.ts';
import { refusal, storeAnswering } from './answering.ts';
import { bytesOf, keysOf } from './store-contract.ts';

const senders = (requests) =>
  requests.map(({ method, headers }) => `${method} ${headers['user-agent'] === 'weir' ? 'short' : 'sdk'}`);

/** Its first request, a read that finds nothing, has shown that the shortcut works. */
async function provenStore(answer) {
  const served = await storeAnswering((response, count) =>
    count === 1 ? refusal(404, 'NoSuchKey')(response) : answer(response, count - 1),
  );
  expect(await served.store.get('absent')).toBeUndefined();
  return served;
}

test('the first write is left to the SDK, unless a read has succeeded', async () => {
  const fresh = await storeAnswering((response) => response.end());
  await fresh.store.create('f', bytesOf('x'));
  expect(senders(fresh.requests)).toEqual(['PUT sdk']);

  const { store, requests } = await provenStore((response) => response.end());
  expect(await store.create('f', bytesOf('x'))).toBe('created');
  expect(senders(requests)).toEqual(['GET short', 'PUT short']);
  expect(requests[1].headers['if-none-match']).toBe('*');
  expect(requests[1].headers.authorization).toContain('if-none-match');
});

test.each([
  [409, 'ConditionalRequestConflict', 'store_unavailable'],
  [503, 'SlowDown', 'store_unavailable'],
  [403, 'AccessDenied', 'store_denied'],
  [404, 'NoSuchBucket', 'no_such_bucket'],
])('after a %i %s, requests go to the SDK alone until one succeeds', async (status, name, code) => {
  const { store, requests } = await provenStore(refusal(status, name));
  for (const _ of [1, 2]) await expect(store.create('f', bytesOf('x'))).rejects.toMatchObject({ code });
  expect(senders(requests).slice(1)).toEqual(['PUT short', 'PUT sdk', 'PUT sdk']);
});

test('a create that is answered with 201 is ours', async () => {
  const { store, requests } = await provenStore((response) => response.writeHead(201).end());
  expect([await store.create('f', bytesOf('x')), requests.length]).toEqual(['created', 2]);
});

test('with a wrong clock, requests stay with the SDK', async () => {
  const date = new Date(Date.now() + 3_600_000).toUTCString();
  const { store, requests } = await storeAnswering((response, count) => {
    response.setHeader('date', date);
    if (count <= 2) refusal(403, 'RequestTimeTooSkewed')(response);
    else response.end('x');
  });
  await expect(store.get('f')).rejects.toMatchObject({ kind: 'transient' });
  for (const _ of [1, 2]) await store.get('f');
  const isLate = ({ headers }) =>
    headers['x-amz-date'].slice(0, 13) > requests[0].headers['x-amz-date'].slice(0, 13);
  expect(requests.slice(2).map(isLate)).toEqual([true, true]);
});

test('an error in the body of a 200 is no success', async () => {
  const { store } = await provenStore(refusal(200, 'InternalError'));
  await expect(store.create('f', bytesOf('x'))).rejects.toMatchObject({ code: 'store_unavailable' });
});

test('a missing bucket is not taken for a missing object', async () => {
  const { store } = await provenStore(refusal(404, 'NoSuchBucket'));
  await expect(store.get('f')).rejects.toMatchObject({ code: 'no_such_bucket' });
});

test('a single key that cannot be deleted is reported', async () => {
  const error = '<Error><Key>t/a</Key><Code>AccessDenied</Code><Message>no</Message></Error>';
  const { store } = await provenStore((response, count) =>
    count === 1
      ? refusal(403, 'AccessDenied')(response)
      : response.end(`<DeleteResult>${error}</DeleteResult>`),
  );
  expect(await store.delete(['a'])).toEqual([{ key: 'a', reason: 'AccessDenied: no' }]);
});

describe('a listing', () => {
  const item = (key) =>
    `<Contents><Key>${key}</Key><LastModified>2026-03-01T10:00:00.250Z</LastModified><ETag>&quot;e&#34;</ETag><Size>7</Size></Contents>`;
  const page = (items, rest = `<KeyCount>${items.length}</KeyCount><IsTruncated>false</IsTruncated>`) =>
    `<?xml version="1.0"?>\n<ListBucketResult xmlns="x"><Name>lake</Name>${rest}${items.join('')}</ListBucketResult>`;
  const whole = page([item('t/a'), item('t/ b ')]);

  test('in the plain form is read as it stands', () => {
    const object = { Size: 7, LastModified: new Date('2026-03-01T10:00:00.250Z'), ETag: '"e"' };
    expect(plainPageOf(whole)).toEqual({
      Contents: ['t/a', 't/ b '].map((Key) => ({ Key, ...object })),
      IsTruncated: false,
    });
  });

  test.each([
    ['cut short', whole.slice(0, -5)],
    ['with an escape', page([item('t/a&amp;b')])],
    ['with CDATA', page([item('<![CDATA[t/a]]>')])],
    ['with encoded keys', whole.replace('<Name>', '<EncodingType>url</EncodingType><Name>')],
    ['with an object in another form', whole.replace('<Contents>', '<Contents >')],
    ['with no size', whole.replace('<Size>7</Size>', '')],
    ['with a time in no zone', whole.replace('250Z', '250')],
    ['with no count', page([], '<IsTruncated>false</IsTruncated>')],
    ['that may go on', page([], '<KeyCount>0</KeyCount>')],
    ['that goes on, with no token', whole.replace('>false<', '>true<')],
    ["that is a proxy's page", '<html>Sign in</html>'],
  ])('%s is not', (_, xml) => expect(plainPageOf(xml)).toBeUndefined());

  test('in another form is read by the SDK', async () => {
    const { store, requests } = await provenStore((response) => response.end(page([item('t/a&amp;b')])));
    expect(await keysOf(store)).toEqual(['a&b']);
    expect(senders(requests).slice(1)).toEqual(['GET short', 'GET sdk']);
  });
});

describe('the settings', () => {
  const access = { endpoint: 'https://store.example:443', region: 'r', forcePathStyle: true };
  const env = { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret', AWS_SESSION_TOKEN: 'token' };

  test('give a route where they state everything', async () => {
    const route = statedRoute('lake', access, env);
    expect(route).toMatchObject({ host: 'store.example', port: undefined, path: '/lake/', isProven: false });
    expect(await route.credentials()).toEqual({
      accessKeyId: 'id',
      secretAccessKey: 'secret',
      sessionToken: 'token',
    });
  });

  test.each([
    [{ endpoint: undefined }, {}],
    [{ endpoint: 'https://store.example/s3' }, {}],
    [{ region: undefined }, {}],
    [{ forcePathStyle: false }, {}],
    [{}, { AWS_PROFILE: 'other' }],
    [{}, { AWS_SECRET_ACCESS_KEY: '' }],
  ])('leave it to the SDK with %o %o', (stated, variables) =>
    expect(statedRoute('lake', { ...access, ...stated }, { ...env, ...variables })).toBeUndefined(),
  );
});
