import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { refusal, storeAnswering } from './answering.ts';
import { bytesOf } from './store-contract.ts';

test.each([
  [409, 'ConditionalRequestConflict', 'transient', 'store_unavailable'],
  [500, 'InternalError', 'transient', 'store_unavailable'],
  [503, 'SlowDown', 'transient', 'store_unavailable'],
  [400, 'RequestTimeout', 'transient', 'store_unavailable'],
  [403, 'AccessDenied', 'failed', 'store_denied'],
  [403, 'SignatureDoesNotMatch', 'failed', 'store_credentials'],
  [404, 'NoSuchBucket', 'failed', 'no_such_bucket'],
  [501, 'NotImplemented', 'failed', 'store_refused'],
])('%i %s is %s, after one request', async (status, name, kind, code) => {
  const { store, requests } = await storeAnswering(refusal(status, name));
  await expect(store.create('f', bytesOf('x'))).rejects.toMatchObject({ kind, code });
  expect(requests).toHaveLength(1);
});

test("a proxy's HTML 503 is transient", async () => {
  const { store } = await storeAnswering((response) => response.writeHead(503).end('<html><p>down'));
  await expect(store.get('f')).rejects.toMatchObject({ kind: 'transient' });
});

test('half a body and then silence meets the deadline', async () => {
  const half = (response) => response.writeHead(200, { 'content-length': 8 }).write('half');
  const { store } = await storeAnswering(half, { requestTimeoutMs: 300 });
  await expect(store.get('f')).rejects.toMatchObject({ kind: 'transient' });
});

test('half a body and then a close is never taken for the object', async () => {
  const { store } = await storeAnswering((response) =>
    response.writeHead(200, { 'content-length': 8 }).write('half', () => response.socket.end()),
  );
  await expect(store.get('f')).rejects.toMatchObject({ kind: 'transient' });
});

test('a dropped connection is resent once, and may then meet its own object', async () => {
  const { store } = await storeAnswering((response, count) =>
    count === 1 ? response.socket.destroy() : refusal(412, 'PreconditionFailed')(response),
  );
  expect(await store.create('f', bytesOf('x'))).toBe('exists');
});

test('a create carries its condition and the hash of its body', async () => {
  const { store, requests } = await storeAnswering((response) => response.end());
  await store.create('f', bytesOf('rows'));
  expect(requests[0].headers).toMatchObject({
    'if-none-match': '*',
    'x-amz-content-sha256': createHash('sha256').update('rows').digest('hex'),
  });
});

test('keys that a successful delete could not remove are reported', async () => {
  const error = '<Error><Key>t/b</Key><Code>AccessDenied</Code><Message>no</Message></Error>';
  const { store } = await storeAnswering((response) => response.end(`<DeleteResult>${error}</DeleteResult>`));
  expect(await store.delete(['a', 'b'])).toEqual([{ key: 'b', reason: 'AccessDenied: no' }]);
});
