import fc from 'fast-check';
import { expect, it } from 'vitest';
import { changesIn, planFor, run, TestRecord } from './harness.ts';

const columns = { id: 'long', tags: 'array<string>', key_id: { type: 'long', from: '$key.id' } };
const keyed = (id, value) => new TestRecord(value, { key: { id } });
const good = (id) => ({ id, tags: [`t${id}`] });
const KINDS = {
  row: (id) => keyed(id, good(id)),
  keyless: good,
  quoted: (id) => keyed(id, { ...good(id), id: `${id}` }),
  extra: (id) => keyed(id, { ...good(id), extra: id }),
  tombstone: (id) => keyed(id, null),
  badValue: (id) => keyed(id, JSON.stringify(good(id)).slice(0, -1)),
  badKey: (id) => new TestRecord(good(id), { key: `{"id":${id}` }),
};

/** Mostly ordinary records, so that the decoders take them in runs. More than one chunk holds. */
const picks = fc
  .sample(fc.tuple(fc.constantFrom(0, 1, 15, 16, 17, 60), fc.constantFrom(...Object.keys(KINDS))), {
    seed: 1,
    numRuns: 250,
  })
  .flatMap(([length, kind]) => [kind, ...Array(length).fill('row')])
  .concat(Array(200).fill('row'));
const records = picks.map((kind, id) => KINDS[kind](id));
const offsetsOf = (pattern) => picks.flatMap((kind, offset) => (pattern.test(kind) ? [offset] : []));

it.each([
  ['rescue', undefined],
  ['ignore', undefined],
  ['rescue', { mode: 'upsert', key: ['id'] }],
])('keeps each record with its own values between runs (%s, %j)', async (unknownFields, write) => {
  const result = await run(planFor({ columns, unknownFields, write }), records);
  expect(
    result.rows.map((row) => [row._kafka_offset, row.id, row.key_id, row.tags, row._rescued ?? null]),
  ).toEqual(
    offsetsOf(/row|keyless|quoted|extra/).map((id) => [
      id,
      id,
      picks[id] === 'keyless' ? null : id,
      [`t${id}`],
      picks[id] === 'extra' && unknownFields === 'rescue' ? `{"extra":${id}}` : null,
    ]),
  );
  expect(result.dead.map((letter) => letter._kafka_offset)).toEqual(offsetsOf(/bad/));
  expect(result.counts.rowsWithIgnoredFields).toBe(
    unknownFields === 'ignore' ? offsetsOf(/extra/).length : 0,
  );
  expect(changesIn(result).filter((change) => change.startsWith('tombstone'))).toEqual(
    write ? offsetsOf(/tombstone/).map((id) => `tombstone ${id}`) : [],
  );
});
