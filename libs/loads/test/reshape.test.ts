import { expect, it } from 'vitest';
import { moduleOf } from '../../operations/test/reshaper.ts';
import { Depot, failure, LOCATION } from './depot.ts';

const AUDIT =
  '{"Records":[{"id":1,"name":"a"},{"id":"x"},{"id":1,"name":"b"}]}\n{"Records":[{"id":2,"name":"c"}]}';
const EXPLODE = { source: { explode: 'Records' } };

it('explodes the records of a file, and keeps a bad element as a dead letter', async () => {
  const depot = new Depot(undefined, { ...EXPLODE, onBadRecord: 'dead-letter' });
  await depot.loadText(AUDIT, {}, 'audit.json');
  expect(await depot.rows()).toEqual(['1|a|0', '1|b|2', '2|c|0']);
  expect(await depot.rows(['_kafka_item', 'error_code'], `${LOCATION}/_dead_letters`)).toEqual([
    '1|type_mismatch',
  ]);
});

it('names the bad element that fails a load', async () => {
  const load = new Depot(undefined, EXPLODE).loadText(AUDIT, {}, 'audit.json');
  await expect(load).rejects.toMatchObject(failure('line 1: item 1: Field "id"'));
});

it('upserts elements in their order', async () => {
  const depot = new Depot({}, { ...EXPLODE, filter: "id <> 'x'", write: { mode: 'upsert', key: 'id' } });
  await depot.loadText(AUDIT, { mode: 'upsert' }, 'audit.json');
  expect(await depot.rows(['id', 'name'])).toEqual(['1|b', '2|c']);
});

it("gives a function a CSV file's cells as text, and infers the columns of what it returns", async () => {
  const transform = moduleOf(
    'export default ({ value }) => ({ id: Number(value["Order no"]), items: value.what.split(" ") })',
  );
  const depot = new Depot({}, { transform });
  await depot.loadText('Order no,what\n1,tea milk\n');
  await depot.loadText('Order no,what\n2,jam\n', {}, 'more.csv');
  expect(await depot.schema()).toEqual(['id bigint', 'items array<string>']);
  expect(await depot.rows(['id', 'items'])).toEqual(['1|["tea","milk"]', '2|["jam"]']);
});
