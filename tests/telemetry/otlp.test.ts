import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { INSTRUMENTS } from '@weir/runtime';
import { expect, it } from 'vitest';
import {
  createTopic,
  describeWith,
  eventually,
  produce,
  readTable,
  runWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { attributesOf, scraped, serve, startCollector, startSilentCollector } from './collector.ts';

const CANARY = 'c4nary';
const PRODUCER_TRACE = '0af7651916cd43dd8448eb211c80319c';

async function setUp(settings = {}) {
  const topic = await createTopic({ partitions: 2, config: { 'retention.ms': 86_400_000 } });
  const location = join(tempFolder(), 'table');
  const pipeline = {
    name: uniqueName(),
    source: { topic: topic.name },
    table: { location, columns: { id: 'long', note: 'string' } },
    flush: { interval: '200ms' },
    ...settings,
  };
  const schemaRegistry = { url: 'http://127.0.0.1:1', username: 'weir', password: `${CANARY}-password` };
  return { topic, location, config: writeConfig({ schemaRegistry, pipelines: [pipeline] }) };
}

function batchCommits(location) {
  const log = join(location, '_delta_log');
  return readdirSync(log)
    .filter((name) => /^\d+\.json$/.test(name))
    .map((name) => JSON.parse(readFileSync(join(log, name), 'utf8').split('\n')[0]).commitInfo)
    .filter(({ operation }) => operation === 'STREAMING UPDATE');
}

describeWith(['kafka', 'python'], 'OTLP from an ingester', () => {
  it('counts what the table holds, traces each commit, and gives away no secret or record', async () => {
    const { topic, location, config } = await setUp({ filter: 'id % 10 <> 0' });
    const collector = await startCollector();
    const service = await serve('ingest', config, {
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.endpoint,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_EXPORTER_OTLP_HEADERS: `authorization=${CANARY}-token`,
      OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=test',
      // Only the flush on exit can then send them.
      OTEL_METRIC_EXPORT_INTERVAL: '3600000',
      AWS_SECRET_ACCESS_KEY: `${CANARY}-key`,
      WEIR_LOG_LEVEL: 'debug',
    });
    const consumed = async () =>
      scraped(await service.text('metrics'), 'messaging_client_consumed_messages_total');
    expect(await consumed()).toBe(0);

    const headers = { traceparent: `00-${PRODUCER_TRACE}-b7ad6b7169203331-01`, other: CANARY };
    const good = (id) => ({ key: CANARY, value: { id, note: CANARY }, headers });
    await produce(
      topic,
      Array.from({ length: 100 }, (_, id) => good(id)),
    );
    await eventually(async () => (await consumed()) === 100);
    const malformed = { traceparent: CANARY.padEnd(55, '0') };
    await produce(topic, [
      { value: `{${CANARY}`, headers: malformed },
      { value: { id: CANARY }, headers: malformed },
      { value: { id: [CANARY] } },
      { key: CANARY, value: null },
      good(101),
    ]);
    await eventually(async () => (await consumed()) === 105);
    await eventually(async () => scraped(await service.text('metrics'), 'weir_retention_left_seconds') > 0);
    const shown = await Promise.all(['', 'status.json', 'metrics'].map(service.text));
    const exit = await service.weir.stop();
    expect(exit.code).toBe(0);

    const { resource, scopeMetrics } = collector.lastMetrics();
    const metric = (name) => scopeMetrics[0].metrics.find((each) => each.name === name);
    const counts = (name, attribute = 'table') =>
      Object.fromEntries(
        metric(name)
          .sum.dataPoints.filter(({ asDouble }) => asDouble > 0)
          .map((point) => [attributesOf(point)[attribute], point.asDouble]),
      );
    const [{ rows }] = await readTable(location, 'delta-rs', 'select count(*) as rows from t');
    const reasons = await readTable(
      `${location}/_dead_letters`,
      'delta-rs',
      'select error_code, count(*) as n from t group by 1',
    );
    const commits = batchCommits(location);
    const files = readdirSync(location).filter((name) => name.endsWith('.parquet'));
    const bytes = files.reduce((sum, name) => sum + readFileSync(join(location, name)).length, 0);
    expect([rows, reasons.length]).toEqual([91, 2]);
    expect(counts('weir.rows')).toEqual({ [location]: rows });
    expect(counts('weir.dead_letters', 'code')).toEqual(
      Object.fromEntries(reasons.map(({ error_code, n }) => [error_code, n])),
    );
    expect(counts('weir.skipped', 'rule')).toEqual({ filter: 10, tombstone: 1 });
    expect(counts('weir.commits')).toEqual({ [location]: commits.length });
    expect(counts('weir.files_written')).toEqual({ [location]: files.length });
    expect(counts('weir.output')).toEqual({ [location]: bytes });
    expect(metric('messaging.process.duration').histogram.dataPoints[0].count).toBe(commits.length);
    const notInUse = /^weir\.(compactor|table|maintenance|iceberg)\./;
    const promised = Object.values(INSTRUMENTS).filter(({ name }) => !notInUse.test(name));
    expect(promised.filter(({ name }) => metric(name) === undefined)).toEqual([]);
    expect(attributesOf(resource)).toMatchObject({
      'service.name': 'weir-ingester',
      'deployment.environment.name': 'test',
    });

    const spans = collector.spans();
    for (const { weir } of commits) {
      const names = spans.filter(({ traceId }) => traceId === weir.traceId).map(({ name }) => name);
      expect(names).toEqual(['decode', 'encode', 'upload', 'commit', `process ${topic.name}`]);
    }
    const linked = spans.flatMap(({ links }) => links).map(({ traceId }) => traceId);
    expect(new Set(linked)).toEqual(new Set([PRODUCER_TRACE]));
    expect(collector.logs().filter(({ body }) => body.stringValue === 'Committed')).toHaveLength(
      commits.length,
    );

    expect(collector.requests[0].headers.authorization).toBe(`${CANARY}-token`);
    const everything = [...shown, exit.stdout, exit.stderr, ...collector.requests.map(({ body }) => body)];
    expect(everything.join('\n')).not.toContain(CANARY);
  });

  it('speaks protobuf and gRPC, each signal to its own endpoint, and outlives a silent one', async () => {
    const { topic, config } = await setUp();
    await produce(topic, [{ value: { id: 1 } }]);
    const [http, grpc] = [await startCollector(), await startCollector('grpc')];
    const exit = await runWeir(['ingest', '--until-caught-up', '-c', config], {
      env: {
        WEIR_LISTEN: '127.0.0.1:0',
        OTEL_EXPORTER_OTLP_ENDPOINT: http.endpoint,
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: grpc.endpoint,
        OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'grpc',
        OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: await startSilentCollector(),
        OTEL_EXPORTER_OTLP_LOGS_TIMEOUT: '3600000',
      },
    });
    expect(exit).toMatchObject({ code: 0, stdout: expect.stringContaining('1 rows') });
    expect(exit.stderr).toContain('could not be exported in time');
    expect(exit.stderr).not.toContain('status page');
    expect(http.requests[0]).toMatchObject({
      path: '/v1/metrics',
      headers: { 'content-type': 'application/x-protobuf' },
    });
    expect(http.requests[0].body.includes('weir.rows')).toBe(true);
    expect(grpc.requests[0].path).toBe('/opentelemetry.proto.collector.trace.v1.TraceService/Export');
    expect(grpc.requests[0].body.includes(`process ${topic.name}`)).toBe(true);
  });
});
