/** Expressions over one text column `s`, each with the values that it is tried on. Null is always tried too. */

const sql = (text) => `'${text.replace(/['\\]/g, '\\$&')}'`;
const words = (text) => text.trim().split(/\s+/);
const raw = String.raw;

const DOCUMENTS = [
  '{"a":1,"b":{"c":[1,2,{"d":"x"}]},"a b":"space","a.b":"dot","":"empty","é":"🌲"}',
  '{ "a" : [ {"b":1}, {"b":null}, {"c":2}, {"b":[3,[4]]} ] }',
  '{"a":[{"b":"one"}]}',
  '{"a":[{"b":[]},{"b":["x"]},{"b":["y","z"]}]}',
  '{"a":[[1,2],[3,[4,"5"]],6,[]]}',
  '[[{"a":1},{"a":2}],[{"a":3}],[]]',
  '["x",null,{"a":"y"}]',
  '{"a":null,"a":2,"a":3}',
  '{"a":{"x":1},"a":{"b":2}}',
  raw`{"a":"q\"\\\/\n\u00e9\u001f\ud83c\udf32","b":["q\"\/\n\u00e9\u001f\u007f\u2028"]}`,
  raw`{"a":["🌲","\ud83c"],"b":"\ud83c"}`,
  '{"a":"line\nbreak"}',
  raw`{'a':'it\'s "so"',"b":"\'"}`,
  '{"a":[1.10,1e2,1E-7,-0,-0.0,0.1,12345678.5,100.0]}',
  '{"a":1.50,"b":9007199254740993}',
  '{"a":-9223372036854775808,"b":123456789012345678901234567890}',
  '{"a":true,"b":false} trailing',
  '{"a":1}{"a":2}',
  '\ufeff{"a":1}',
  '\n\t {"a":1}',
  ...['', ' ', '1 2', '{"a":1 /* c */}', '{"a":1 "b":2}'],
  ...words(raw`{} [] {"a":[]} {"a":{}} {"a":""} null 12 12x 1,2 true truex true, "text" text {"a":1 {"a":1,} {"a":1,"b":}
    {"a":1,"b":[1,} {"a":[1,]} {a:1} {"a":01} {"a":+1} {"a":.5} {"a":1.} {"a":NaN} {"a":"\x"} {"a":"\u12"} {"A":1} {"a":tru}
    {"a":1,"b":{"c":tru}} {"a":1,"b":"open {"a":1,"b":{"c":[1 [1,2 [{"a":1},{"a":`),
];
const PATHS = [
  ...['', ' $.a', '$.a ', '$. a', '$.a b', "$['a b']", '$.a[ 0]', '$ .a', "$[' a']"],
  ...words(`$ $.a $.A $.b $.b.c $.b.c[2].d $.b.c[9] $.a[0] $.a[1] $.a[-1] $.a[*] $.a[*].b $.a[*].b[*] $.a[*].b[0] $.a[*][*] $.a[0][*]
    $.a[1][*][*] $.a[*][0] $[*] $[0] $[1] $[*].a $[*][*].a $[0][*].a $[*][*][*] $.a.b $['a.b'] $['a'] $["a"] $[a] $[''] $.é $.* $['*'] $.a.* $..a $. a .a $a $.a[00]`),
];

const SCALARS = [
  ...['" 1"', '"2026-03-01 06:07:08"', '" 2026-03-01 "', '"2026-03-01 x"', '[1, 2.50]', '{"x" : 1.0}'],
  ...words(`null true "true" 0 -0 1 -1 127 -129 256 32768 2147483647 2147483648 9007199254740993 9223372036854775807 9223372036854775808
    -9223372036854775808 1.0 1.5 1.005 -2.675 1e2 1e-400 1e400 1e39 0.1 99999999.995 12345678901234567890.123456789012345678 "1" "1.5" "1,234.5" "1e2" "+.5"
    "" "x" NaN "NaN" "nan" Infinity -Infinity +INF "-INF" "Infinity" "+Infinity" [] {} "AQID" "AQI=" "AQI" "AQ==" "A" "!!!!" 1772345228
    "2026-03-01" "2026-3-1" "2026-03" "2026" "2026-02-30" "20260301" "2026-03-01T06:07:08Z" "2026-03-01T23:07:08.123456789-05:00" "2026-03-01T06:07"
    "2026-03-01T06:07:08+0530" "2026-03-01T25:00:00" "2026-03-01T06:07:08.5" "0001-01-01" "1969-12-31T23:59:59.9999Z" "03/01/2026"`),
].map((value) => `{"a":${value},"z":1}`);
const SCALAR_TYPES = words(
  'boolean tinyint smallint int bigint float double decimal(10,2) decimal(38,18) string binary date',
);

const NESTED = [
  ...DOCUMENTS,
  ...words(`{"a":[1,"x",3],"b":2} {"a":[1,null],"b":2} {"a":{"b":"x","c":1},"b":2} {"a":[{"b":1},{"b":"x"},{"b":3}],"b":2} {"a":[{"b":1},5,{"b":3}],"b":2}
    {"a":{"b":1,"c":null},"b":2} {"a":{"k":{"b":"x"},"l":{"b":1}}} {"a":1,"a":"x"} {"a":1,"a":null} [1,2] [1,"x"] [{"a":1},{"a":"x"},null] [{"a":1},2] {"x":1,"y":2} {"x":1,"y":"z"}`),
];
const SCHEMAS = [
  'a int, b bigint',
  'struct<a: string, b: string>',
  '`a b` STRING, A int',
  'a array<int>, b int',
  'a struct<b: int, c: int>, b int',
  'a array<struct<b: int>>, b int',
  'a array<array<int>>',
  'a map<string, int>, b int',
  'a map<string, struct<b: int>>',
  'a int not null',
  'array<int>',
  'array<string>',
  'array<struct<a: int>>',
  'map<string, int>',
  'map<string, string>',
];

const TEXTS = [
  ...[
    '',
    ' ',
    'a,b,,c,',
    ',a',
    'one  two\tthree\u000bfour\u00a0five',
    'Ann <ann.lee@example.com>',
    'order 100-200, 7-8',
  ],
  ...[
    'abc\n',
    'abc\r\n',
    'abc\r',
    'abc\n\n',
    'a\nb\rc\u0085d\u2028',
    '\n',
    'café naïve e\u0301x _\u0301 ٣',
    'ÉCOLE Straße \u212a \u017f k S',
  ],
  ...['a.b|c$d\\e[f]-^', 'aaa', 'abcabc', '4111111111111111 x4111'],
];
const PATTERNS = [
  ...['', ' +', '[, ]', ',\\s*'],
  ...words(raw`, . \. | \| a* a*? a+? b? ^ $ ^a c$ c\Z c\z \Aa ^$ .$ \s$ \s*$ (c)$\s* [^a]$ (\d+)-(\d+) \d{2,3} \d{02} \D+ \w+ \W \s+ \S+ \h \v \H\V (?s).+ .+
    \b \B \b\w+\b \bcaf\b \b\d{16}\b x\b (?i)école (?i)[k-s] (?i)[^k] (?i:A)b a(?i)B|C ((?i)a)B (?i)(?-i)A (a|ab)(c|bcd)? (a)|(b) (?<user>[\w.]+)@(\w+) \Qa.b|\E \Q$d
    \p{L}+ \pL \P{L} \p{Lu} \p{IsL} \p{Nd} \p{Alpha}+ \p{Punct} [\p{Lower}\d] [^\P{Upper}] []a] [^]a] [a-] [\w-.]+ [a\-c] [$^] [\\\]] [+--] [a&b] ] } \x61 \x{61} \u0061 \0141 \cJ \t \e \- \é
    (abc)+ (?:a|b)+ (a){2} a{0} (a*)? ()`),
];

const URLS = [
  ...['', 'http://a b/', ' http://a/', 'http://a/\u00a0', 'http://a/\n'],
  ...words(raw`https://user:pw@Example.COM:8080/a/../b%20c;p?x=1&y=a%20b&x=2&z&e=#frag?/ http://example.com http://example.com? http://example.com/?#
    http://a/?ax=1&x=b=c //host/p /p?x=1 p/q ?x=1 #f mailto:a@b.c?x=1#f urn:a:[b] file:///tmp/x file:/x file:// // /// //?x=1 //#f http: http:#f http:?x=1 :x 1a:b a/b:c a+b.c-d://h
    http://under_score.com/p http://é.com/é?x=é#é http://a.1/ http://123/ http://1.2.3.4:80/ http://1.2.3.256/ http://1.2.3/ http://1.2.3.4.5/ http://1.2.3.4.com http://001.2.3.0004 http://1.2.3.4./
    http://a.com./ http://-a.com http://a-.com http://a..b http://.a http://a:/ http://a:x/ http://a:99999999999/ http://:80 http://@a http://u@ http://a@b@c/ http://u%41@a http://u%4@a http://%41/ http://é@a/
    http://[::1]:80/ http://[::1 http://[1:2]/ http://[::ffff:1.2.3.4]/ http://[fe80::1%eth0]/ http://[::1]x http://[]/ http://[1:2:3:4:5:6:7:8] http://u@[::]:
    http://a/[x] http://a/?x=[1]#[2] http://a/?x={1} http://a/?x=a|b http://a/%zz http://a/% http://a/?x=%e http://a/#a#b http://a\b http://a/"x" http://a/^ http://a/🌲 example.com/p example.com:80/p`),
];
const ENCODED = [
  '',
  'a b',
  ...words(
    'a+b%20c%2B https%3A%2F%2Fa.b %C3%A9%c3%a9é %F0%9F%8C%B2 %2525 %00 %ff %C3 %C3x%A9 %E2%82 %ED%A0%80 %C0%80 %F4%90%80%80 % %2 a%zz 100% %u00e9',
  ),
];
const MAPS = ['{}', '{"b":1,"a":null,"":3}', 'x'];
const LISTS = ['[]', '[null]', '["a",null,"","b"]', '[null,"é"]', 'x'];
const MASKED = ['', 'AbCD123-@$#', 'Éé ßǅ ٣Ⅷ² 中 ª', '🌲𝐀𝐚𝟏', 'a\nB'];

const each = (expressions, values) =>
  expressions.map((expression) => ({ expression, values: [...values, null] }));

export const SPARK_CASES = {
  get_json_object: [
    ...each(
      [...PATHS.map((path) => `get_json_object(s, ${sql(path)})`), 'get_json_object(s, NULL)'],
      DOCUMENTS,
    ),
    ...each([`get_json_object(${sql(DOCUMENTS[0])}, s)`], PATHS),
  ],
  from_json: [
    ...each(
      SCALAR_TYPES.map((type) => `from_json(s, 'a ${type}, z int')`),
      SCALARS,
    ),
    ...each(
      ["cast(from_json(s, 'a timestamp').a AS string)", "cast(from_json(s, 'a timestamp_ntz').a AS string)"],
      SCALARS,
    ),
    ...each(
      SCHEMAS.map((schema) => `from_json(s, ${sql(schema)})`),
      NESTED,
    ),
  ],
  to_json: [
    ...each(
      [
        "to_json(named_struct('a\"', s, 'b', array(s, NULL), 'c', named_struct('d', s), 'e', cast(s AS binary)))",
      ],
      [...TEXTS, '🌲\u001f\u007f\b\f"/'],
    ),
    ...each(
      words('double float decimal(38,18) decimal(10,0) bigint').map(
        (type) => `to_json(array(try_cast(s AS ${type})))`,
      ),
      words('0 -0 1 100 10000000 9007199254740993 -9223372036854775808'),
    ),
    ...each(
      words('double float decimal(38,18) decimal(12,7)').map(
        (type) => `to_json(array(try_cast(s AS ${type})))`,
      ),
      words('0.1 0.000001 0.0000001 -0.00000012 1234.5 NaN Infinity -Infinity'),
    ),
    ...each(
      words('timestamp timestamp_ntz date').map((type) => `to_json(array(cast(s AS ${type})))`),
      ['2026-03-01', '2026-07-01 06:07:08.123999', '1969-12-31 23:59:59.9999', '9999-12-30 00:00:00'],
    ),
    ...each(["to_json(from_json(s, 'map<string, int>'))"], MAPS),
  ],
  rlike: each(
    [
      ...PATTERNS.map((pattern) => `s RLIKE ${sql(pattern)}`),
      "s NOT RLIKE 'a'",
      "s REGEXP 'a'",
      "rlike(s, 'a')",
      "regexp_like(s, 'a')",
      'rlike(s, NULL)',
    ],
    [...TEXTS, '🌲'],
  ),
  regexp_extract: each(
    [
      ...PATTERNS.map((pattern) => `regexp_extract(s, ${sql(pattern)}, 0)`),
      ...PATTERNS.filter((pattern) => /\((?!\?[is:-])/.test(pattern)).map(
        (pattern) => `regexp_extract(s, ${sql(pattern)})`,
      ),
      ...['2', 'NULL', 'length(s) - 2'].map((group) => `regexp_extract(s, '(a)|(b)', ${group})`),
      'regexp_extract(s, NULL, 1)',
    ],
    [...TEXTS, '🌲'],
  ),
  regexp_replace: [
    ...each(
      [
        ...PATTERNS.map((pattern) => `regexp_replace(s, ${sql(pattern)}, '<$0>')`),
        ...['1', '2', '4', '99', 'NULL'].flatMap((from) =>
          ['^.', '$'].map((pattern) => `regexp_replace(s, '${pattern}', '#', ${from})`),
        ),
        "regexp_replace(s, NULL, '')",
      ],
      TEXTS,
    ),
    ...each(
      ["regexp_replace('xaby', '(?<n>a)(c)?b', s)", "regexp_replace('x', 'a', s)"],
      ['', ...words('$1$2 $10 $01 $3 $ $x \\ \\$1 \\\\ \\n ${n} ${m} ${1} $& 🌲')],
    ),
  ],
  split: each(
    [
      ...PATTERNS.map((pattern) => `split(s, ${sql(pattern)})`),
      ...['0', '1', '2', '3', '-2', 'NULL'].flatMap((limit) =>
        [',', '', 'b?'].map((pattern) => `split(s, '${pattern}', ${limit})`),
      ),
    ],
    TEXTS,
  ),
  parse_url: [
    ...each(
      [
        ...words('HOST PATH QUERY REF PROTOCOL FILE AUTHORITY USERINFO host').map(
          (part) => `try_parse_url(s, '${part}')`,
        ),
        ...["'x'", "'y'", "'z'", "'e'", "''", 'NULL'].map((key) => `try_parse_url(s, 'QUERY', ${key})`),
      ],
      URLS,
    ),
    ...each(
      [
        "parse_url(s, 'HOST')",
        "parse_url(s, 'PORT')",
        "parse_url(s, 'HOST', 'x')",
        "parse_url(s, 'QUERY', 'x')",
        'parse_url(s, NULL)',
      ],
      URLS.slice(0, 8),
    ),
  ],
  url_decode: each(['url_decode(s)', 'try_url_decode(s)'], ENCODED),
  'map_keys and map_values': each(
    ["map_keys(from_json(s, 'map<string, int>'))", "map_values(from_json(s, 'map<string, int>'))"],
    MAPS,
  ),
  array_join: each(
    ["','", "''", 'NULL', "', ', '?'", "',', ''", "',', NULL"].map(
      (rest) => `array_join(from_json(s, 'array<string>'), ${rest})`,
    ),
    LISTS,
  ),
  mask: each(
    [
      '',
      ", 'Q'",
      ", 'Q', 'q', 'd'",
      ", 'Q', 'q', 'd', 'o'",
      ", NULL, 'é', NULL, '$'",
      ', NULL, NULL, NULL, NULL',
    ].map((rest) => `mask(s${rest})`),
    MASKED,
  ),
};
