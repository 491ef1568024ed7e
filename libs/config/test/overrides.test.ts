import { expect, it } from 'vitest';
import { parseConfig } from '../src/load.ts';
import { selectPipelines } from '../src/select.ts';

const configWith = (overrides, location = '/lake/{topic}') =>
  parseConfig(`pipelines:
  - name: shop
    source: {pattern: 'shop\\..+', exclude: shop.tmp}
    table: {location: "${location}", partitionBy: [a, b], compression: zstd}
    write: {mode: upsert, key: id}
    overrides:
      ${overrides}`);

it("lays a topic's settings over the pipeline's, for that topic alone", () => {
  const config = configWith('shop.a: {table: {partitionBy: c}, write: {mode: append, key: null}}');
  expect(selectPipelines(config, 'shop/shop.a')[0]).toMatchObject({
    name: 'shop',
    origin: 'weir.yaml:7',
    source: { topics: ['shop.a'], groupId: 'weir-shop' },
    table: { location: '/lake/shop.a', partitionBy: ['c'], compression: 'zstd' },
    write: { mode: 'append', key: undefined },
  });
  expect(selectPipelines(config, 'shop/shop.b')[0]).toMatchObject({
    table: { partitionBy: ['a', 'b'] },
    write: { mode: 'upsert', key: ['id'] },
  });
});

it.each([
  ['shop.a: {table: {partitonBy: c}}', /:7: .*shop.a.table: unknown setting "partitonBy"/],
  ['shop.a: {flush: {interval: 1}}', /:7: .*shop.a.flush.interval: expected a duration/],
  ['shop.a: {write: {mode: append}}', 'key: has no effect when the mode is append'],
  ['shop.a: {table: {location: /x}}', 'location: is the same for all topics'],
  ['shop.a: {source: null}', 'pattern: is the same for all topics'],
  ['shop.a: 1', 'expected a map of settings'],
  ['shop.tmp: {filter: a}', 'does not read this topic'],
])('refuses %s', (overrides, message) => {
  expect(() => configWith(overrides)).toThrow(message);
});

it('refuses overrides where the topics share a table', () => {
  expect(() => configWith('shop.a: {filter: a}', '/lake')).toThrow('only where table.location holds {topic}');
});
