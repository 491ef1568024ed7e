import { systemRandom } from '@weir/runtime';
import { expect, it } from 'vitest';
import { testClock } from '../../delta/test/tables.ts';
import { MemoryStore } from '../../store/test/memory-store.ts';
import { MemoryCatalog } from './memory-catalog.ts';
import { placeIn } from './pond.ts';

const HOST = 'firm.dfs.core.windows.net';
const HOUR_MS = 3_600_000;

it.each([
  [
    `abfss://lake@${HOST}`,
    `adls.sas-token.${HOST}`,
    `adls.sas-token-expires-at-ms.${HOST}`,
    (lent) => lent.azure.sasToken,
  ],
  ['gs://lake', 'gcs.oauth2.token', 'gcs.oauth2.token-expires-at', (lent) => lent.gcs.token],
])(
  'opens %s with the vended token, and with another before that ends',
  async (root, tokenKey, endKey, tokenIn) => {
    const clock = testClock();
    const bucket = new MemoryStore(clock, root);
    const storeAt = (location) => bucket.child(location.slice(root.length + 1));
    const server = new MemoryCatalog(clock, systemRandom, storeAt, `${root}/warehouse`);
    let vended = 0;
    const send = async (request) => {
      const { status, body } = await server.send(request);
      const config = body.metadata && {
        [tokenKey]: `token ${++vended}`,
        [endKey]: String(clock.nowMs() + HOUR_MS),
      };
      return { status, body: { ...body, config } };
    };
    const used = [];
    const openStore = (location, lent) => used.push(tokenIn(lent)) && storeAt(location);
    const { store } = placeIn('http://catalog.invalid', { send, clock }).open({ openStore });
    for (const key of ['a', 'b', 'c']) {
      await store.put(key, Buffer.from(key));
      clock.time += 0.48 * HOUR_MS;
    }
    expect(used).toEqual(['token 1', 'token 2']);
  },
);
