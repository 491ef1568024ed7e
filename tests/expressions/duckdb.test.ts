import fc from 'fast-check';
import { expect, it } from 'vitest';
import { evaluate } from '../../libs/expressions/test/evaluate.ts';
import { describeWith, runPython } from '../support/index.ts';

const ROWS = 400;

const whole = (limit: number) => fc.integer({ min: -limit, max: limit });
const scaled = (limit: number, scale: number) => whole(limit).map((n) => (n / 10 ** scale).toFixed(scale));
const text = fc.string({
  unit: fc.constantFrom('a', 'b', 'B', ' ', ',', '%', 'é', 'ｚ', '🌲'),
  maxLength: 6,
});
const iso = (ms: number) => new Date(ms).toISOString();
/** Half of these lie within two days of a change of the clocks in one of the zones. */
const milliseconds = fc.oneof(
  fc.integer({ min: Date.UTC(1955, 0), max: Date.UTC(2036, 0) }),
  fc
    .tuple(
      fc.constantFrom(Date.UTC(2026, 2, 8), Date.UTC(2026, 10, 1), Date.UTC(2026, 3, 5)),
      whole(48 * 3_600_000),
    )
    .map(([change, distance]) => change + distance),
);

const COLUMNS = {
  i: ['int', fc.oneof(whole(5), whole(2 ** 31 - 1))],
  j: ['int', whole(5)],
  big: ['bigint', fc.bigInt({ min: 1n - 2n ** 63n, max: 2n ** 63n - 1n })],
  price: ['decimal(12,2)', scaled(1e9, 2)],
  rate: ['decimal(6,4)', scaled(999_999, 4)],
  x: ['double', scaled(1e9, 3)],
  p: ['boolean', fc.boolean()],
  q: ['boolean', fc.boolean()],
  s: ['string', text],
  t: ['string', text],
  digits: ['string', fc.oneof(whole(300), fc.constantFrom('', 'x', ' 7 ', '99999999999'))],
  ms: ['bigint', milliseconds],
  ts: ['timestamp', milliseconds.map((ms) => iso(ms).replace('Z', '123Z'))],
  d: ['date', milliseconds.map((ms) => iso(ms).slice(0, 10))],
} as const;

/** Weir's SQL, then DuckDB's where the dialects differ. */
type Case = string | readonly [weir: string, duckdb: string];

const SCALARS: Case[] = [
  ...[
    'i + i',
    'i - j',
    'i * j',
    'big + i',
    'big * j',
    '-big',
    'abs(i)',
    'price + rate',
    'price - i',
    'price * rate',
  ],
  ...[
    'x * i',
    'x - price',
    'i / nullif(j, 0)',
    'i % nullif(j, 0)',
    'price % nullif(rate, 0)',
    'round(price, 1)',
  ],
  ...['floor(price)', 'ceil(rate)', 'round(price)', 'cast(i AS smallint)', 'cast(rate AS decimal(3,2))'],
  ...['cast(price AS string)', 'cast(price AS double)', 'cast(digits AS int)', 'try_cast(digits AS tinyint)'],
  ['big div nullif(j, 0)', 'big // nullif(j, 0)'],
  ['cast(x AS bigint)', 'cast(trunc(x) AS bigint)'],
  ['cast(price AS int)', 'cast(trunc(price) AS int)'],
  ...[
    'p AND q',
    'p OR q',
    'NOT p OR q AND i > j',
    'p IS NOT TRUE',
    'i IS NULL',
    's < t',
    'price >= i',
    'x < price',
  ],
  ...['j IN (1, 2)', 'j NOT IN (1, NULL)', 'j IN (i, 0)', 'j BETWEEN i AND 3', 'i IS DISTINCT FROM j'],
  ['p <=> q', 'p IS NOT DISTINCT FROM q'],
  ...["s LIKE 'a%'", "s LIKE '%_b%a'", "s NOT LIKE '__'", "s ILIKE '%b'", "s LIKE '%!%%' ESCAPE '!'"],
  ...['CASE WHEN p THEN i WHEN q THEN big END', 'CASE j WHEN 1 THEN s WHEN i THEN t ELSE digits END'],
  ...[
    'CASE WHEN p THEN cast(digits AS int) ELSE 0 END',
    'coalesce(price, rate, j)',
    'if(p, s, t)',
    'nullif(j, 1)',
  ],
  ...[
    'greatest(i, j)',
    'least(s, t)',
    'lower(s)',
    'upper(s)',
    'trim(s)',
    'ltrim(s)',
    'rtrim(s)',
    'length(s)',
  ],
  ...['s || t', "concat_ws('-', s, t)", "replace(s, 'a', t)", 'instr(s, t)', 'contains(s, t)', 'md5(s)'],
  ...[
    'substring(s, 2, abs(j))',
    'left(s, abs(j))',
    'right(s, abs(j))',
    "lpad(s, 5, 'é🌲')",
    "rpad(s, abs(j), 'ab')",
  ],
  ["split_part(s, ',', 2)", "CASE WHEN s IS NOT NULL THEN split_part(s, ',', 2) END"],
  ["get(split(s, '[, ]'), 1)", "regexp_split_to_array(s, '[, ]')[2]"],
  ['sha2(s, 256)', 'sha256(s)'],
];

const TIMES: Case[] = [
  ...['year', 'quarter', 'month', 'day', 'dayofyear', 'weekofyear', 'hour', 'minute', 'second'].map(
    (f) => `${f}(ts)`,
  ),
  ...['year', 'quarter', 'month', 'week', 'day', 'minute', 'second'].map(
    (unit) => `date_trunc('${unit}', ts)`,
  ),
  ...['cast(ts AS date)', 'last_day(d)', 'd + j', 'ts + INTERVAL 90 MINUTE', "d < '1990-06-01'"],
  ['cast(d AS timestamp)', 'cast(d AS timestamptz)'],
  ["ts >= '2026-03-08 12:00'", "ts >= TIMESTAMPTZ '2026-03-08 12:00:00'"],
  ['dayofweek(d)', 'dayofweek(d) + 1'],
  ['timestamp_millis(ms)', 'make_timestamptz(ms * 1000)'],
  ['to_date(timestamp_millis(ms))', 'cast(make_timestamptz(ms * 1000) AS date)'],
  ['unix_micros(ts)', 'epoch_us(ts)'],
  ["date_format(ts, 'yyyy-MM-dd-HH')", "strftime(ts, '%Y-%m-%d-%H')"],
  ["date_format(ts, 'EEE dd MMMM yy hh:mm:ss.SSSSSS a')", "strftime(ts, '%a %d %B %y %I:%M:%S.%f %p')"],
  ["to_date(date_format(d, 'dd/MM/yyyy'), 'dd/MM/yyyy')", 'd'],
  ['add_months(d, j)', 'cast(d + to_months(j) AS date)'],
  ['datediff(d, ts)', 'd - cast(ts AS date)'],
];

/** In an hour that the clock repeats, DuckDB truncates to its second occurrence; Spark keeps the offset. */
function startOfHour(zone: string): Case {
  const sql = "date_trunc('hour', ts)";
  return zone === 'America/New_York'
    ? [sql, 'ts - to_minutes(minute(ts)) - to_microseconds(microsecond(ts))']
    : sql;
}

/** Each answer is in Weir's notation, or `!` where DuckDB refuses that row. */
const ASK_DUCKDB = `
    import datetime, decimal, duckdb, pyarrow
    db = duckdb.connect()
    # The optimizer would move a shared expression out of try().
    db.execute('PRAGMA disable_optimizer')
    db.execute(f"SET TimeZone = '{input['zone']}'")
    given = pyarrow.table({name: pyarrow.array(column[1:], 'string') for name, column in input['table'].items()})
    types = {name: column[0].replace('timestamp', 'timestamptz') for name, column in input['table'].items()}
    casts = ', '.join(f'cast({name} AS {type}) AS {name}' for name, type in types.items())
    db.execute(f'CREATE TABLE data AS SELECT {casts} FROM given')

    def spell(value):
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, decimal.Decimal):
            return format(value, 'f')
        return value if value is None or isinstance(value, float) else str(value)

    def ask(sql):
        if 'TIME ZONE' in str(db.sql(f'SELECT {sql} FROM data').types[0]):
            sql = f"""strftime(({sql}) AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S.%fZ')"""
        try:
            return [spell(row[0]) for row in db.sql(f'SELECT {sql} FROM data ORDER BY rowid').fetchall()]
        except (duckdb.OutOfRangeException, duckdb.ConversionException):
            rows = db.sql(f'SELECT try({sql}), try(({sql}) IS NULL) FROM data ORDER BY rowid').fetchall()
            return ['!' if is_null is None else spell(value) for value, is_null in rows]

    result = [ask(sql) for sql in input['queries']]
`;

function comparable(type: string, value: string | null) {
  if (value === null) return null;
  if (value.startsWith('!')) return '!';
  if (type === 'double') return Number(value) + 0;
  return type === 'timestamp'
    ? value.replace(/(?:\.(\d+))?Z/, (_, part = '') => `.${part.padEnd(6, '0')}Z`)
    : value;
}

async function compareWithDuckDb(cases: Case[], zone: string, seed: number) {
  const table = Object.fromEntries(
    Object.entries(COLUMNS).map(([name, [type, values]], index) => {
      const sometimesNull = fc.option((values as fc.Arbitrary<unknown>).map(String), { freq: 8 });
      const sample = fc.sample(sometimesNull, { seed: seed * 100 + index, numRuns: ROWS, unbiased: true });
      return [name, [type, ...sample] as const];
    }),
  );
  const pairs = cases.map((item) => (typeof item === 'string' ? [item, item] : item));
  const answers = await runPython<unknown[][]>(ASK_DUCKDB, {
    table,
    zone,
    queries: pairs.map((pair) => pair[1]),
  });
  const differences = pairs.flatMap(([sql], index) => {
    const { type, values } = evaluate(sql, table, zone);
    expect(answers[index]).toHaveLength(ROWS);
    const compared = values.map((value, row) => {
      const answer = answers[index][row];
      return { sql, row, weir: comparable(type, value), duckdb: answer };
    });
    return compared.filter(({ weir, duckdb }) => weir !== duckdb).slice(0, 2);
  });
  expect(differences).toEqual([]);
}

describeWith(['python'], 'expressions on seeded random rows', () => {
  it("give DuckDB's numbers, conditions and text, and fail on the same rows", () =>
    compareWithDuckDb(SCALARS, 'UTC', 1));

  it.each(['UTC', 'America/New_York', 'Australia/Lord_Howe', 'Asia/Kathmandu'])(
    "give DuckDB's dates and times in %s",
    (zone) => compareWithDuckDb([...TIMES, startOfHour(zone)], zone, 2),
  );
});
