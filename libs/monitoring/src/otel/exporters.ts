/** The OTLP exporters, which read their endpoints, headers, timeouts and certificates from `OTEL_*` themselves. */
import type { ExportResult } from '@opentelemetry/core';
import type { LogRecordExporter } from '@opentelemetry/sdk-logs';
import type { PushMetricExporter } from '@opentelemetry/sdk-metrics';
import type { SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Logger } from '@weir/runtime';
import type { Protocol, Signal } from '../settings.ts';

const WARN_EVERY_MS = 5 * 60_000;

const METRICS = {
  'http/protobuf': () => import('@opentelemetry/exporter-metrics-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-metrics-otlp-http'),
  grpc: () => import('@opentelemetry/exporter-metrics-otlp-grpc'),
};
const TRACES = {
  'http/protobuf': () => import('@opentelemetry/exporter-trace-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-trace-otlp-http'),
  grpc: () => import('@opentelemetry/exporter-trace-otlp-grpc'),
};
const LOGS = {
  'http/protobuf': () => import('@opentelemetry/exporter-logs-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-logs-otlp-http'),
  grpc: () => import('@opentelemetry/exporter-logs-otlp-grpc'),
};

export async function metricExporter(protocol: Protocol, logger: Logger): Promise<PushMetricExporter> {
  return warnOfFailures(new (await METRICS[protocol]()).OTLPMetricExporter(), 'metrics', logger);
}

export async function spanExporter(protocol: Protocol, logger: Logger): Promise<SpanExporter> {
  return warnOfFailures(new (await TRACES[protocol]()).OTLPTraceExporter(), 'traces', logger);
}

export async function logExporter(protocol: Protocol, logger: Logger): Promise<LogRecordExporter> {
  return warnOfFailures(new (await LOGS[protocol]()).OTLPLogExporter(), 'logs', logger);
}

interface Exporter {
  export(items: never, onResult: (result: ExportResult) => void): void;
}

/** Only the error's code is logged: its message may quote a URL, a header or the collector's reply. */
function warnOfFailures<T extends Exporter>(exporter: T, signal: Signal, logger: Logger): T {
  const send = exporter.export.bind(exporter);
  let warnedMs = Number.NEGATIVE_INFINITY;
  exporter.export = (items, onResult) =>
    send(items, (result) => {
      onResult(result);
      if (result.error === undefined || performance.now() - warnedMs < WARN_EVERY_MS) return;
      warnedMs = performance.now();
      const { code } = result.error as NodeJS.ErrnoException;
      logger.warn(`Could not export ${signal} over OTLP; going on`, { code: 'otlp_failed', reason: code });
    });
  return exporter;
}
