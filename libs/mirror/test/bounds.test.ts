import { parseColumnType } from '@weir/columns';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { metricsOf } from '../src/publish/metrics.ts';

function metrics(type, min, max, { nulls = 0, tight = true, deletionVector } = {}) {
  const stats = `{"minValues":{"c":${min}},"maxValues":{"c":${max}},"nullCount":{"c":${nulls}},"tightBounds":${tight}}`;
  const found = metricsOf({ stats, deletionVector }, 5, [
    { id: 1, path: ['c'], type: parseColumnType(type) },
  ]);
  const [lower, upper, nullCount] = [found.lower_bounds, found.upper_bounds, found.null_value_counts].map(
    ([each]) => each?.value,
  );
  return { lower, upper, nullCount };
}

it.each([
  ['long', '-1', '9007199254740993', 'ffffffffffffffff', '0100000000002000'],
  ['date', '"1969-12-31"', '"1970-01-02"', 'ffffffff', '01000000'],
  [
    'timestamp',
    '"1970-01-01T00:00:00.000Z"',
    '"1970-01-01T00:00:00.001Z"',
    '0000000000000000',
    'cf07000000000000',
  ],
  ['decimal(5,2)', '-1.29', '1.28', 'ff7f', '0080'],
  ['float', '0.0', '-0.0', '00000080', '00000000'],
  ['double', '1.0', '"NaN"', undefined, undefined],
  ['string', '"\\ud83c"', '"z"', undefined, undefined],
  ['int', '"soon"', '3', undefined, undefined],
])('encodes the %s bounds %s and %s', (type, min, max, ...expected) => {
  const { lower, upper } = metrics(type, min, max);
  expect([lower?.toString('hex'), upper?.toString('hex')]).toEqual(expected);
});

it('encloses a string whose maximum a writer has cut short', () => {
  const unit = fc.constantFrom('a', '\x7f', '\ud7ff', '\uff5a', '🌲', '\u{10ffff}');
  const encloses = (text) => {
    const cut = JSON.stringify([...text].slice(0, 32).join(''));
    expect(Buffer.compare(metrics('string', cut, cut).upper, Buffer.from(text))).toBeGreaterThanOrEqual(0);
  };
  fc.assert(fc.property(fc.string({ unit, minLength: 30, maxLength: 40 }), encloses), { seed: 1 });
});

it('encloses a decimal that a writer has passed through a double', () => {
  const encloses = (value) => {
    const { lower, upper } = metrics('decimal(20,0)', Number(value), Number(value));
    const [least, greatest] = [lower, upper].map((bytes) => BigInt(`0x${bytes.toString('hex')}`));
    expect(least <= value && value <= greatest).toBe(true);
  };
  fc.assert(fc.property(fc.bigInt(1n, 10n ** 19n), encloses), { seed: 1 });
});

it('keeps only those statistics of a file with deleted rows that hold for all of its rows', () => {
  const deletionVector = { cardinality: 1 };
  expect(metrics('int', 1, 2, { deletionVector })).toEqual({});
  expect(metrics('int', 1, 2, { deletionVector, tight: false })).toMatchObject({ nullCount: 0 });
  expect(metrics('int', 1, 2, { deletionVector, tight: false, nulls: 2 }).nullCount).toBeUndefined();
});
