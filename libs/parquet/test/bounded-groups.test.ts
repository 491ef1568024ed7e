import { columnFromValues, parseColumnType } from '@weir/columns';
import { expect, it } from 'vitest';
import {
  CHUNK_METADATA,
  ELEMENT,
  FILE,
  footerLengthOf,
  metadataOf,
  ROW_GROUP,
  serializeFooter,
  TRAILER_BYTES,
} from '../src/metadata.ts';
import { readBoundedGroups } from '../src/read/bounded-groups.ts';
import { BY_NAME } from '../src/read/projection.ts';
import { sourceOfBytes } from '../src/read/source.ts';
import { bool, byte, i32, i64, parseThrift, struct, structIn, structsIn, text } from '../src/thrift.ts';
import { encodeParquet } from '../src/write/parquet-writer.ts';

const UNKNOWN = { min: null, max: null };
const fieldOf = (type) => ({ name: 'id', type: parseColumnType(type), nullable: true });

/** `edit` makes the footer another engine's. */
async function boundsOf(storedType, values, readType, edit = () => {}) {
  const field = fieldOf(storedType);
  const columns = [columnFromValues(field.type, values)];
  const bytes = encodeParquet({ fields: [field], columns, length: values.length }, 'snappy');
  const start = bytes.length - TRAILER_BYTES - footerLengthOf(bytes);
  const footer = parseThrift(bytes.subarray(start, -TRAILER_BYTES));
  edit(structsIn(footer, FILE.schema)[1], footer);
  const source = sourceOfBytes('file', Buffer.concat([bytes.subarray(0, start), serializeFooter(footer)]));
  return (await readBoundedGroups(source, [fieldOf(readType)], BY_NAME))[0].bounds[0];
}

it('gives the bounds of a widened column in its new type', async () => {
  expect(await boundsOf('int', [7, -3], 'long')).toEqual({ min: -3n, max: 7n });
});

it('gives no bounds for values that are converted as they are read', async () => {
  expect(await boundsOf('date', [1, 2], 'timestamp_ntz')).toEqual(UNKNOWN);
  const inMillis = (element) => element.set(ELEMENT.convertedType, i32(9));
  expect(await boundsOf('timestamp', [1n, 2n], 'timestamp', inMillis)).toEqual(UNKNOWN);
});

it.each([
  ['unsigned', (element) => element.set(ELEMENT.convertedType, i32(13))],
  [
    'logically unsigned',
    (element) => element.set(ELEMENT.logicalType, struct({ 10: struct({ 1: byte(32), 2: bool(false) }) })),
  ],
  ['in no stated order', (_, footer) => footer.delete(FILE.columnOrders)],
])('gives no bounds for numbers that are %s', async (_, edit) => {
  expect(await boundsOf('int', [7, -3], 'long', edit)).toEqual(UNKNOWN);
});

const statisticsIn = (footer) => {
  const [chunk] = structsIn(structsIn(footer, FILE.rowGroups)[0], ROW_GROUP.columns);
  return structIn(metadataOf(chunk), CHUNK_METADATA.statistics);
};

it('does not use the older min and max, which some writers ordered by signed bytes', async () => {
  const legacy = (_, footer) => {
    statisticsIn(footer).clear();
    statisticsIn(footer).set(1, text('a')).set(2, text('é'));
  };
  expect(await boundsOf('string', ['a', 'é'], 'string', legacy)).toEqual(UNKNOWN);
});

it('does not use a bound that is cut within a character', async () => {
  const cut = (_, footer) => {
    const min = statisticsIn(footer).get(6);
    statisticsIn(footer).set(6, { ...min, value: min.value.subarray(0, 1) });
  };
  expect(await boundsOf('string', ['é', 'ü'], 'string', cut)).toEqual({ min: null, max: 'ü' });
});

it('refuses a footer whose row counts disagree', async () => {
  const miscounted = boundsOf('int', [1], 'int', (_, footer) => footer.set(FILE.numRows, i64(2)));
  await expect(miscounted).rejects.toMatchObject({ code: 'unreadable_file' });
});

it('gives no bounds for bytes that are not marked as text', async () => {
  expect(await boundsOf('binary', [Buffer.from('a')], 'string')).toEqual(UNKNOWN);
});
