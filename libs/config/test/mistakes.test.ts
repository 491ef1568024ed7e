import { WeirError } from '@weir/runtime';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseConfig } from '../src/load.ts';

function messageFor(text, options = {}) {
  try {
    parseConfig(text, options);
  } catch (error) {
    expect(error).toBeInstanceOf(WeirError);
    expect(error.kind).toBe('usage');
    return error.message;
  }
  return 'accepted';
}

const indent = (text, spaces) => text.replace(/^/gm, ' '.repeat(spaces));
/** The settings start on line 5. */
const inPipeline = (text) => `pipelines:\n  - name: a\n    table:\n      location: a\n${indent(text, 4)}`;
const inTable = (text) => inPipeline(indent(text, 2));

describe('a mistake gives its line and what was expected', () => {
  it.each([
    [inTable('partitonBy: [a]'), /:5: .*unknown setting "partitonBy". Did you mean "partitionBy"\?/],
    [inTable('partition_by: [a]'), /Did you mean "partitionBy"/],
    [inPipeline('flush: {__proto__: 1}'), /"__proto__". Expected one of: interval, maxSize, maxRecords/],
    [
      inPipeline('flush:\n  interval: 10'),
      /:6: pipelines\[0\].flush.interval: expected a duration.*not "10"/,
    ],
    [inPipeline('flush: {maxRecords: 0}'), /expected a whole number, 1 or more/],
    [inPipeline('onBadRecord: deadletter'), /expected dead-letter or stop.*Did you mean "dead-letter"/],
    [inPipeline('compaction:\n  every: soon'), /:6: .*compaction.every: expected a duration/],
    ['storage: {s3: {serverSideEncryption: AES256, kmsKeyId: k}}', /kmsKeyId: needs serverSideEncryption/],
    ['schemaRegistry: {url: "http://r", context: eu}', /context: expected a context, like .staging/],
    ['schemaRegistry: {url: "http://r", token: t, username: u, password: p}', /token: cannot stand beside/],
    ['schemaRegistry: {url: "http://r", tokenUrl: "http://t"}', /tokenUrl: needs the client id/],
    ['schemaRegistry: {url: "http://r", scope: s}', /scope: needs tokenUrl/],
    [inPipeline('vacuum: true'), /expected false, or a map of settings/],
    [inPipeline('source: {pattern: "("}'), /expected a regular expression/],
    [inPipeline('filter: !(a = 1)'), /:5: .*read as a YAML tag/],
    [inTable('timeZone: Mars/Olympus'), /expected a time zone/],
    [inTable('location: b'), /:5: .*already set on line 4/],
    [inTable('columns:\n  id:'), /:6: .*columns.id: missing; expected a type/],
    [inTable('columns: {a: decimal(12,2), b: int}'), /^weir.yaml:5: .*quote it: "decimal\(12,2\)"$/],
    [inTable('columns: {a: {type: map<string,int>}}'), /^weir.yaml:5: .*quote it: "map<string,int>"$/],
    [inTable('columns:\n  a: struct<os: string>'), /:6: .*put the value in quotes/],
    ['pipelines:\n  - name: a\n    table: {location: "hdfs://b"}', /:3: .*expected s3:\/\/bucket/],
    ['pipelines:\n  - name: a\n    table: {location: "s3:/b"}', /:3: .*expected s3:\/\/bucket/],
    ['pipelines:\n  - name: a_b\n    table: {location: b}', /:2: .*expected a DNS label/],
    ['pipelines:\n  name: a', /:1: pipelines: expected a list of pipelines.*not a map/],
    ['kafka:\n  brokers: localhost', /:2: kafka.brokers: expected host:port/],
    ['kafka:\n\tbrokers: a:1', /:2: .*a tab is used to indent/],
    ['kafka:\n\u00a0\u00a0brokers: a:1', /:2: .*no-break space/],
    ['kafka: {brokers: ${B}}', /:1: .*a reference needs quotes/],
    ['kafka:\n  brokers: ${B}', /^weir.yaml:2: kafka.brokers: the environment variable B is not set[^\n]*$/],
    ['kafka:\n  brokers: ${constructor}', /constructor is not set/],
    ['kafka:\n  brokers: ${B', /expected \$\{NAME\}/],
    ['kafka:\n  brokers: ${file:absent}', /cannot read "absent": it does not exist/],
    ['kafka: {brokers: a:1}\n---\nkafka: {}', /:2: .*second document/],
    ['kafka:\n  brokers:\u00a0a:1', /:2: .*no-break space/],
    ['```yaml\nkafka:\n```', /:1: .*Markdown code fence/],
    ['# nothing\n', /the file is empty/],
  ])('%j', (text, expected) => {
    expect(messageFor(text)).toMatch(expected);
  });
});

describe('settings that contradict each other are refused', () => {
  const second = (text) => `${inPipeline('source: {topic: t}')}\n  - {table: {location: ./a/}, ${text}}`;
  it.each([
    [inPipeline('source: {topic: a, topics: [b]}'), 'topics: cannot be used with topic'],
    [inPipeline('source: {topics: [a, a]}'), 'topics[1]: the same name as'],
    [inPipeline('source: {topics: []}'), 'at least one'],
    [inPipeline('source: {topic: a, exclude: b}'), 'only with pattern'],
    [inPipeline('source: {topic: a, format: csv}'), 'csv is for files'],
    [inPipeline('write: {mode: append, key: [id]}'), 'key: has no effect when the mode is append'],
    [inPipeline('source: {topic: t}\nwrite: {key: [id]}'), 'key: has no effect when the mode is append'],
    [inPipeline('source: {topic: t, format: csv}'), 'csv is for files, and this pipeline reads Kafka'],
    [
      inPipeline('iceberg: {table: a.b, catalog: {uri: "http://c", token: t, sigv4: {region: r}}}'),
      'sigv4: cannot be used with token',
    ],
    ['pipelines: [{name: a, table: {location: "./{topic}"}, iceberg: {table: a.b}}]', 'must hold {topic}'],
    [inPipeline('write: {mode: dedupe, deleteWhen: a}'), 'deleteWhen: needs mode upsert'],
    [inPipeline('write: {mode: dedupe, afterSnapshot: keep}'), 'afterSnapshot: needs mode upsert'],
    [inPipeline('commit: {minWait: 1m, maxWait: 2s}'), 'minWait: longer than maxWait'],
    [inTable('columns: {day: date}\npartitionBy: [dya]'), 'not in table.columns. Did you mean "day"?'],
    [inTable('columns: {id: int, ID: int}'), 'columns.ID: the same name as'],
    [inTable('columns: {a: int, b: int}\nmaxColumns: 1'), 'less than the 2 columns'],
    [inTable('partitionBy: [a, A]'), 'the same name as'],
    [inPipeline('  partitionBy: [a]\ncompaction: {zOrderBy: [a]}'), '"a" is in partitionBy'],
    [second('name: a'), 'also the name of the pipeline on line 2'],
    [second('name: b, source: {topic: u, groupId: weir-a}'), 'has the same group'],
    [second('name: b, source: {topic: t}'), 'writes this topic to the same table'],
    ['kafka: {brokers: a:1, sasl: {username: u}}', 'password: missing'],
    ['kafka: {brokers: a:1, ssl: {cert: c}}', 'cert: needs key'],
    ['storage: {logStore: {table: t}}', 'applies only to type dynamodb'],
    ['storage: {logStore: {type: redis}}', 'url: missing'],
  ])('%j', (text, expected) => {
    expect(messageFor(text)).toContain(expected);
  });
});

it('reports mistakes of every kind together, in the order of the file', () => {
  const text = inPipeline(
    'write: {mode: append, key: id}\nflsh: {}\niceberg: maybe\nfilter: ${F}\nonBadRecord: skip',
  );
  const message = messageFor(text);
  expect(message.match(/(?<=weir.yaml:)\d+/g)).toEqual(['5', '6', '7', '8', '9']);
});

it.each([
  'kafka: {sasl: {password: abc,hunter2}}',
  'kafka: {sasl: {password:hunter2}}',
  'kafka: {sasl: hunter2}',
  'kafka:\n  sasl:\n    password: *hunter2',
  'kafka:\n  sasl:\n    password: !hunter2',
  'kafka:\n  sasl:\n    password: |hunter2',
  'kafka:\n  sasl:\n    password: "a\\hunter2"',
  'kafka:\n  sasl:\n    password: a${hunter2}',
  'kafka:\n  sasl:\n    password: ${hunter2!}',
  'kafka:\n  sessionTimeout: ${SECRET}',
  'kafka: {brokers: "user:hunter2@host:1"}',
  'kafka: {ssl: {key: "-----BEGIN KEY-----\\nhunter2"}}',
  'storage: {logStore: {type: redis, url: "rdis://:hunter2@host"}}',
  'schemaRegistry: {url: "http://r", token: hunter2, tokenUrl: "htp://u:hunter2@t"}',
  'schemaRegistry: "http://user:hunter2@host"',
  inPipeline('source: {topic: t}\n').replace('location: a', 'location: s3://key:hunter2@bucket/a'),
  inTable('columns: {a: int}\npartitionBy: ${SECRET}'),
])('keeps the secret out of the message for %j', (text) => {
  const message = messageFor(text, { env: { SECRET: 'hunter2' } });
  expect(message).toContain('weir.yaml:');
  expect(message).not.toContain('hunter2');
});

it.each([
  [
    'aliases that multiply',
    Array.from({ length: 12 }, (_, n) => `x-${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`),
  ],
  ['an alias inside itself', ['x-1: &a12 [*a12]']],
  ['deep nesting', [`x-1: &a12 ${'['.repeat(20_000)}${']'.repeat(20_000)}`]],
])('refuses %s', (_, lines) => {
  expect(messageFor(['x-0: &a0 x', ...lines, 'pipelines: *a12'].join('\n'))).toMatch(/limit of|too deep/);
});

it('answers any damage to a file with a config or a usage error', () => {
  const text = inPipeline(`  columns: {a: int, b: {type: date, from: a}}
  partitionBy: [b]
source: &s {topics: [t], startFrom: 2026-03-01}
checks: {<<: *s, topics: a > 0}
vacuum: {every: 1h}`);
  const edit = fc.tuple(
    fc.nat(text.length),
    fc.nat(12),
    fc.constantFrom('', ...'\n :-,[]{}&*!?|"#~', '${', '<<'),
  );
  fc.assert(
    fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), (edits) => {
      const damaged = edits.reduce((t, [at, cut, put]) => t.slice(0, at) + put + t.slice(at + cut), text);
      expect(messageFor(damaged)).toMatch(/accepted|weir.yaml:\d+/);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
