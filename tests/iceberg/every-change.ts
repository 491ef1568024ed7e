/** One table's life, with every kind of change and of column, for each Iceberg reader to judge. */
import { parseColumnType, parseValue } from '@weir/columns';
import { alterTable } from '@weir/maintenance';
import { removeOf } from '../../libs/delta/src/actions.ts';
import { PublishedLake } from '../../libs/mirror/test/published-lake.ts';
import { LocalStore } from '../../libs/store/src/local-store.ts';
import { tempFolder } from '../support/index.ts';

const COLUMNS = {
  id: 'long',
  day: 'date',
  site: 'string',
  ts: 'timestamp',
  amount: 'decimal(20,2)',
  score: 'double',
  note: 'string',
  small: 'smallint',
  flag: 'boolean',
  raw: 'binary',
  device: 'struct<os: string, width: int>',
  tags: 'array<struct<name: string>>',
  counts: 'map<string, long>',
};
const SITES = ['north dock', 'a/b 7%', null];
const LONG_TEXT = '🌲'.repeat(40);

const parsed = (type, text) => parseValue(parseColumnType(type), text);

function row(id) {
  return [
    BigInt(id),
    parsed('date', id < 20 ? '2026-03-01' : '1961-04-12'),
    SITES[id % 3],
    parsed('timestamp', '2026-03-01T06:07:08.009750Z') + BigInt(id) * 1_000_000n,
    id % 2 ? 89999999999999999900n + BigInt(id) : -BigInt(id),
    id === 4 ? Number.NaN : id - 5,
    id % 4 ? `note ${id}` : `${LONG_TEXT}${id}`,
    id % 5 ? id : null,
    id % 2 === 0,
    Uint8Array.of(id, 255),
    id % 7 ? [`os${id % 2}`, id * 10] : null,
    id % 2 ? [[`t${id}`], null] : [],
    [['n', 9007199254740993n]],
  ];
}
const rows = (from, to) => Array.from({ length: to - from }, (_, index) => row(from + index));

/** Written so that PyIceberg, Spark and delta-rs all take them. */
export const FILTERS = [
  "ts > '2026-03-01T06:07:16.009500+00:00'",
  "day = '1961-04-12' and site = 'a/b 7%'",
  'site is null or small is null',
  `note >= '${LONG_TEXT}4'`,
  'amount < -0.05 and device.width >= 80',
];

/** The operation and the number of rows of each snapshot that `liveThroughEveryChange` publishes. */
export const SNAPSHOTS = [
  ['append', 9],
  ['append', 18],
  ['overwrite', 18],
  ['overwrite', 17],
  ['delete', 14],
  ['append', 15],
  ['replace', 15],
  ['overwrite', 2],
].map(([operation, rows]) => ({ operation, rows }));

export async function liveThroughEveryChange(iceberg) {
  const lake = await PublishedLake.create({
    store: new LocalStore(tempFolder()),
    columns: COLUMNS,
    partitionBy: ['day', 'site'],
    properties: { 'commit.manifest.min-count-to-merge': '2' },
    iceberg,
  });
  const [first] = await lake.append(...rows(0, 9));
  await lake.publish();
  const [, , late] = await lake.append(...rows(20, 29));
  await lake.publish();
  const updated = await lake.deleteRows(first, [1], [row(3).with(6, 'updated')]);
  await lake.publish();
  await lake.deleteRows(updated, [0, 1]);
  await lake.publish(lake.publisher());
  await lake.remove([late]);
  await lake.publish();

  const { metadata } = await lake.snapshot();
  const schema = JSON.parse(metadata.schemaString);
  const added = (name) => ({ name, type: 'string', nullable: true, metadata: {} });
  schema.fields.push(added('extra'));
  schema.fields.find(({ name }) => name === 'device').type.fields.push(added('model'));
  await lake.commit({
    operation: 'ADD COLUMNS',
    metadata: { ...metadata, schemaString: JSON.stringify(schema) },
  });
  const wider = (id) => [...row(id).with(10, ['os', 90, 'pocket']), 'more'];
  await lake.append(wider(10));
  await lake.publish();
  await lake.optimize();
  await lake.publish();

  const { adds } = await lake.stage([wider(12), wider(22)]);
  const removes = (await lake.files()).map((file) => removeOf(file, { nowMs: lake.nowMs, dataChange: true }));
  await lake.commit({ operation: 'WRITE', adds, removes });
  await lake.publish();
  await lake.vacuum();
  return lake;
}

/** Two rows, with the ids 1 and 2, go through each kind of alteration. */
export async function liveThroughAlterations(mapping, iceberg, afterEach) {
  const lake = await PublishedLake.create({
    store: new LocalStore(tempFolder()),
    columns: { id: 'int', price: 'bigint', day: 'string', device: 'struct<os: string, width: int>' },
    partitionBy: ['day'],
    properties: { 'delta.columnMapping.mode': mapping },
    iceberg,
  });
  await lake.append([1, 10n, '1', ['linux', 80]], [2, 20n, '2', null]);
  await lake.publish();
  const typed = (path, type) => ({ types: [{ path, type: parseColumnType(type) }] });
  for (const alteration of [
    typed(['id'], 'bigint'),
    typed(['price'], 'double'),
    typed(['day'], 'int'),
    { renames: [{ path: ['device', 'os'], name: 'system' }] },
    { renames: [{ path: ['day'], name: 'shift' }] },
    { partitionBy: ['price'] },
    { drops: [['shift'], ['device', 'width']] },
  ]) {
    await alterTable(lake.table, alteration, lake.context);
    await lake.publish();
    await afterEach(lake);
  }
  return lake;
}

/** Tables whose partition values, or whose column ids, take a path of their own. */
export async function unusualTables(icebergOf = () => undefined) {
  const partitions = {
    at: ['timestamp', '9999-12-31T23:59:59.999999Z'],
    local: ['timestamp_ntz', '2026-03-01T12:00:00'],
    price: ['decimal(8,3)', '-4.2'],
    big: ['long', '9007199254740993'],
    'is-on': ['boolean', 'true'],
  };
  const store = () => new LocalStore(tempFolder());
  const typed = await PublishedLake.create({
    store: store(),
    columns: {
      id: 'int',
      ...Object.fromEntries(Object.entries(partitions).map(([name, [type]]) => [name, type])),
    },
    partitionBy: Object.keys(partitions),
    iceberg: icebergOf(),
  });
  const values = Object.values(partitions).map(([type, text]) => parsed(type, text));
  await typed.append([1, ...values], [2, ...values.map(() => null)]);
  await typed.publish();

  const mapped = await PublishedLake.create({
    store: store(),
    columns: { id: 'int', device: 'struct<os: string>', site: 'string' },
    partitionBy: ['site'],
    properties: { 'delta.columnMapping.mode': 'name' },
    iceberg: icebergOf(),
  });
  await mapped.append([1, ['linux'], 'north'], [2, null, 'south']);
  await mapped.publish();
  return [
    {
      location: typed.store.location,
      table: typed.iceberg.table,
      filters: ['big = 9007199254740993 and price < 0'],
    },
    { location: mapped.store.location, table: mapped.iceberg.table, filters: ["site = 'north'"] },
  ];
}
