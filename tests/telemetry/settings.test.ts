import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { INSTRUMENTS, prometheusName, silentLogger } from '@weir/runtime';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { withMonitoring } from '../../libs/monitoring/src/monitoring.ts';
import { StatusServer } from '../../libs/monitoring/src/server.ts';
import { exportPlan, listenAddress } from '../../libs/monitoring/src/settings.ts';

describe('where to listen', () => {
  it('is the flag, else the variable, else the default', () => {
    const env = { WEIR_LISTEN: '[::1]:80' };
    expect(listenAddress('ingester', 'localhost:1', env)).toEqual({
      host: 'localhost',
      port: 1,
      isStated: true,
    });
    expect(listenAddress('ingester', undefined, env)).toEqual({ host: '::1', port: 80, isStated: true });
    expect(listenAddress('ingester', 'off', env)).toBeUndefined();
    expect(listenAddress('ingester', undefined, {})).toEqual({
      host: '127.0.0.1',
      port: 9464,
      isStated: false,
    });
    expect(listenAddress('compactor', undefined, { WEIR_LISTEN: '' }).port).toBe(9465);
  });

  it.each(['9464', ':9464', 'host', 'host:65536', 'http://host:1', ''])('cannot be "%s"', (text) => {
    expect(() => listenAddress('ingester', text, {})).toThrow('--listen must be HOST:PORT or off');
  });

  it('may be taken only if it was not stated', async () => {
    const other = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void other.close());
    await once(other, 'listening');
    const logger = { ...silentLogger, warn: vi.fn() };
    const listen = (isStated) =>
      StatusServer.listen({ host: '127.0.0.1', port: other.address().port, isStated }, logger, vi.fn());
    await expect(listen(true)).rejects.toMatchObject({ kind: 'usage', code: 'cannot_listen' });
    expect(await listen(false)).toBeUndefined();
    expect(logger.warn).toHaveBeenCalledOnce();
  });
});

describe('what to export', () => {
  const ENDPOINT = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector:4318' };
  const all = (protocol) => ({ metrics: protocol, traces: protocol, logs: protocol });

  it.each([
    [{}, {}, false],
    [{ OTEL_SERVICE_NAME: 'weir', OTEL_EXPORTER_OTLP_ENDPOINT: '' }, {}, false],
    [ENDPOINT, all('http/protobuf'), false],
    [{ ...ENDPOINT, OTEL_SDK_DISABLED: 'TRUE' }, {}, false],
    [
      { ...ENDPOINT, OTEL_LOGS_EXPORTER: 'none', OTEL_METRICS_EXPORTER: 'none' },
      { traces: 'http/protobuf' },
      false,
    ],
    [{ OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: 'https://logs/v1/logs' }, { logs: 'http/protobuf' }, false],
    [{ OTEL_TRACES_EXPORTER: 'otlp', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, { traces: 'grpc' }, false],
    [
      { OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4317', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
      all('grpc'),
      false,
    ],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' }, {}, true],
    [{ ...ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL: 'thrift' }, {}, true],
    [{ OTEL_TRACES_EXPORTER: 'zipkin' }, {}, true],
  ])('under %j is %j', (env, plan, warns) => {
    const warn = vi.fn();
    expect([exportPlan(env, { ...silentLogger, warn }), warn.mock.calls.length > 0]).toEqual([plan, warns]);
  });

  it('leaves a one-shot run with no monitoring at all', async () => {
    const work = vi.fn();
    await withMonitoring({ env: {}, listen: '127.0.0.1:0' }, { service: 'ingester', isOneShot: true }, work);
    expect(work).toHaveBeenCalledExactlyOnceWith(undefined);
  });
});

it('documents every metric under both of its names', () => {
  const page = readFileSync(new URL('../../docs/monitoring.md', import.meta.url), 'utf8');
  const listed = [...page.matchAll(/^\| `([a-z_.]+)` +\| `([a-z_]+)` +\|/gm)].map(([, ...names]) => names);
  const catalogue = Object.values(INSTRUMENTS).map((each) => [each.name, prometheusName(each)]);
  expect(listed.sort()).toEqual(catalogue.sort());
});
