import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { configFromFlags, loadConfig, parseConfig } from '../src/load.ts';
import { editorSchema } from '../src/schema.ts';
import { requireKafka, requireSource, selectPipelines } from '../src/select.ts';
import { parseDurationMs, parseSizeBytes, parseTimeMs } from '../src/units.ts';

const LEAST = `kafka:
  brokers: localhost:9092
pipelines:
  - name: clicks
    source:
      topic: clicks
    table:
      location: ./lake/café
`;

const folder = mkdtempSync(join(tmpdir(), 'weir-config-'));
afterAll(() => rmSync(folder, { recursive: true }));

function load(content, env = {}) {
  writeFileSync(join(folder, 'weir.yaml'), content);
  return loadConfig(join(folder, 'weir.yaml'), env);
}

describe('a valid file', () => {
  it('gets the defaults, and tells what was not stated', () => {
    const config = load(LEAST);
    expect(config.kafka).toEqual({ brokers: ['localhost:9092'], clientId: 'weir', sessionTimeoutMs: 30_000 });
    expect(config.pipelines).toEqual([
      {
        name: 'clicks',
        origin: `${folder}/weir.yaml:4`,
        source: { topics: ['clicks'], exclude: [], groupId: 'weir-clicks', format: 'json', envelope: 'none' },
        table: {
          format: 'delta',
          location: join(folder, 'lake/café'),
          partitionBy: [],
          timeZone: 'UTC',
          sealAfterMs: 3_600_000,
          maxColumns: 1000,
          widenUpToBytes: 1 << 30,
          properties: {},
          compression: 'snappy',
        },
        files: {},
        checks: [],
        onBadRecord: 'dead-letter',
        deadLetters: {},
        write: { mode: 'append', orderBy: [], rememberDeletesForMs: 604_800_000, afterSnapshot: 'stop' },
        flush: { intervalMs: 10_000, maxSizeBytes: 64 * 2 ** 20 },
        commit: { retries: 50, minWaitMs: 50, maxWaitMs: 5000 },
        compaction: { everyMs: 300_000, idleForMs: 600_000, targetFileSizeBytes: 2 ** 28, zOrderBy: [] },
        iceberg: false,
      },
    ]);
    expect(structuredClone(config)).toStrictEqual(config);
  });

  it('resolves the settings that have no default', () => {
    const text = `
kafka: {brokers: [a:1, "b:2, [::1]:3"], ssl: {ca: ca.pem, cert: /c.pem, key: ../k.pem}, sasl: {username: u, password: 007}}
schemaRegistry: {url: "https://registry", ssl: true}
storage: {s3: {endpoint: "http://minio:9000", ssl: {ca: s3.pem}}, logStore: {type: redis, url: "redis://r"}}
memoryLimit: 1GiB
pipelines:
  - name: a
    source: {pattern: a.*, exclude: ab, startFrom: "2026-03-01T01:00+01:00"}
    table: {location: "s3a://lake/{topic}/", properties: {delta.appendOnly: true}, timeZone: Europe/Paris}
    checks: {positive: amount >= 0}
    write: {mode: upsert, key: id, orderBy: [ts], deleteWhen: op = 'd'}
    commit: {maxWait: 10ms}
    compaction: false
    vacuum: {}
    iceberg: {catalog: {uri: "http://catalog", token: t}, table: "ns.{topic}"}
  - {name: b, table: {location: "file:///lake/b"}, vacuum: false}`;
    expect(parseConfig(text, { path: '/etc/weir/w.yaml' })).toMatchObject({
      kafka: {
        brokers: ['a:1', 'b:2', '[::1]:3'],
        ssl: { caFile: '/etc/weir/ca.pem', certFile: '/c.pem', keyFile: '/etc/k.pem' },
        sasl: { mechanism: 'scram-sha-512', username: 'u', password: '007' },
      },
      schemaRegistry: { url: 'https://registry', ssl: {} },
      storage: { s3: { forcePathStyle: true, caFile: '/etc/weir/s3.pem' }, logStore: { url: 'redis://r' } },
      memoryLimitBytes: 2 ** 30,
      pipelines: [
        {
          source: {
            topics: [],
            pattern: 'a.*',
            exclude: ['ab'],
            startFrom: { timeMs: Date.UTC(2026, 2, 1) },
          },
          table: { location: 's3://lake/{topic}', properties: { 'delta.appendOnly': 'true' } },
          checks: [{ name: 'positive', condition: { text: 'amount >= 0', origin: '/etc/weir/w.yaml:10' } }],
          write: { mode: 'upsert', key: ['id'], orderBy: ['ts'], deleteWhen: { text: "op = 'd'" } },
          commit: { minWaitMs: 10, maxWaitMs: 10 },
          compaction: false,
          vacuum: { everyMs: 86_400_000 },
          iceberg: { catalog: { uri: 'http://catalog', token: 't' }, table: 'ns.{topic}' },
        },
        { source: undefined, table: { location: '/lake/b' }, vacuum: false },
      ],
    });
  });

  it('keeps columns in the order written, whatever their names', () => {
    const { columns } = parseConfig(`${LEAST}      columns:
        z: string
        1: int
        __proto__: decimal(12,2)
        null:
          type: date
          from: z`).pipelines[0].table;
    expect(columns.map(({ name }) => name)).toEqual(['z', '1', '__proto__', 'null']);
    expect(columns[3]).toEqual({
      name: 'null',
      type: { text: 'date', origin: 'weir.yaml:14' },
      from: { text: 'z', origin: 'weir.yaml:15' },
    });
  });

  it('merges: own keys first, then earlier maps', () => {
    const { flush } = parseConfig(`x-a: &a {interval: 1s, maxRecords: 1}
x-b: &b {maxRecords: 2, maxSize: 2}
${LEAST}    flush: {interval: 3s, <<: [*a, *b]}`).pipelines[0];
    expect(flush).toEqual({ intervalMs: 3000, maxRecords: 1, maxSizeBytes: 2 });
  });

  it('expands references once, after parsing, into any kind of value', () => {
    writeFileSync(join(folder, 'password'), '\ufeffs3cret\r\n');
    const text = `${LEAST}    flush:\n      maxRecords: \${N}\n    filter: a = '$\${N}' # \${UNSET}`.replace(
      'kafka:',
      'kafka:\n  ssl: ${TLS:-true}\n  sasl:\n    username: ${USER}\n    password: ${file:password}',
    );
    const config = load(text, { N: '7', TLS: '', USER: 'a: #${N}\nb' });
    expect(config.kafka).toMatchObject({ ssl: {}, sasl: { username: 'a: #${N}\nb', password: 's3cret' } });
    expect(config.pipelines[0]).toMatchObject({ flush: { maxRecords: 7 }, filter: { text: "a = '${N}'" } });
  });

  it.each([
    ['a BOM', `\ufeff${LEAST}`],
    ['CRLF', LEAST.replaceAll('\n', '\r\n')],
    ['CR', LEAST.replaceAll('\n', '\r')],
    ['UTF-16LE', Buffer.from(`\ufeff${LEAST}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\ufeff${LEAST}`, 'utf16le').swap16()],
  ])('reads the same with %s', (_, content) => {
    expect(load(content)).toEqual(load(LEAST));
  });
});

describe('a file that cannot be read', () => {
  it.each([
    [() => loadConfig(join(folder, 'absent.yaml'), {}), 'does not exist'],
    [() => loadConfig(folder, {}), 'is a folder'],
    [() => load(Buffer.from(LEAST, 'latin1')), 'save it as UTF-8'],
    [() => load(Buffer.from(LEAST, 'utf16le')), 'save it as UTF-8'],
    [() => load('#'.repeat(2 ** 20 + 1)), 'limit of 1 MiB'],
  ])('is refused with the reason (%#)', (attempt, reason) => {
    expect(attempt).toThrow(reason);
  });
});

describe('flags', () => {
  it('stand for one pipeline, and are taken literally', () => {
    const config = configFromFlags({ brokers: 'a:1,b:2', topic: '007', table: 'x/${Y}"\n$${Z}' });
    expect(config.kafka.brokers).toEqual(['a:1', 'b:2']);
    expect(config.pipelines).toMatchObject([
      { name: 'default', source: { topics: ['007'] }, table: { location: resolve('x/${Y}"\n$${Z}') } },
    ]);
  });

  it('are named when missing or wrong', () => {
    expect(() => configFromFlags({ topic: 't' })).toThrow('Missing --brokers and --table');
    expect(() => configFromFlags({ brokers: 'a:1', topic: 'a b', table: 't' })).toThrow(/^--topic: /);
  });
});

it('tells a command what its config lacks', () => {
  const config = parseConfig(
    'pipelines: [{name: files, table: {location: a}}, {name: b, table: {location: b}}]',
  );
  expect(selectPipelines(config)).toHaveLength(2);
  expect(selectPipelines(config, 'b')).toMatchObject([{ name: 'b' }]);
  expect(() => selectPipelines(config, 'file')).toThrow('Did you mean "files"?');
  expect(() => selectPipelines(parseConfig('storage: {}'))).toThrow('has no pipelines');
  expect(() => requireKafka(config)).toThrow('no kafka section');
  expect(() => requireSource(config.pipelines[0])).toThrow('pipeline files has none');
});

it.each([
  [
    parseDurationMs,
    { '1h30m': 5_400_000, '1.5s': 1500, '7 days': 604_800_000, 0: 0 },
    ['10', '1M', '-1s', ''],
  ],
  [parseSizeBytes, { '64MiB': 2 ** 26, '1 kb': 1000, '2Gi': 2 ** 31, 12: 12 }, ['MiB', '1,5MB', '1e99', '']],
  [
    parseTimeMs,
    { '1970-01-02': 86_400_000, '1970-01-01 00:00:01': 1000, '1970-01-01T01:00:00.5+0100': 500 },
    ['2026-02-30', '2026-13-01', '01/02/2026', '2026-01-01T25:00', '1700000000'],
  ],
])('reads units and refuses guesses (%#)', (parse, valid, invalid) => {
  for (const [text, amount] of Object.entries(valid)) expect(parse(text), text).toBe(amount);
  for (const text of invalid) expect(parse(text), text).toBeUndefined();
});

it('has a current weir.schema.json (`npm run schema` writes it)', () => {
  const shipped = readFileSync(new URL('../../../weir.schema.json', import.meta.url), 'utf8');
  expect(JSON.parse(shipped)).toEqual(editorSchema());
});

it('loads every whole example in the manual', () => {
  const manual = readFileSync(new URL('../../../docs/configuration.md', import.meta.url), 'utf8');
  const examples = [...manual.matchAll(/```yaml\n(.*?)```/gs)].filter(([, text]) =>
    /^pipelines:/m.test(text),
  );
  expect(examples).not.toEqual([]);
  for (const [, text] of examples) expect(parseConfig(text).pipelines).not.toEqual([]);
});
