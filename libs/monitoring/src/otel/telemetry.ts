/** The OpenTelemetry SDK, put together from `OTEL_*`. Only the parts that are asked for are loaded. */
import { hostname } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import type { Tracer } from '@opentelemetry/api';
import type { ExportResult } from '@opentelemetry/core';
import {
  defaultResource,
  detectResources,
  envDetector,
  type Resource,
  resourceFromAttributes,
} from '@opentelemetry/resources';
import type { LogRecordExporter } from '@opentelemetry/sdk-logs';
import type { PushMetricExporter } from '@opentelemetry/sdk-metrics';
import type { SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Environment } from '@weir/config';
import type { Emit, Level, LogFields, Logger } from '@weir/runtime';
import type { ExportPlan, Protocol, ServiceName, Signal } from '../settings.ts';
import { Metrics } from './metrics.ts';

/** With the 25 s that the last batch may take, inside the 30 s that Kubernetes allows by default. */
const FLUSH_LIMIT_MS = 4000;
const DEFAULT_EXPORT_INTERVAL_MS = 60_000;
const DEFAULT_EXPORT_TIMEOUT_MS = 30_000;
const MAX_TIMER_MS = 2 ** 31 - 1;
const SEVERITY_NUMBERS: Readonly<Record<Level, number>> = { debug: 5, info: 9, warn: 13, error: 17 };

export interface TelemetryOptions {
  readonly service: ServiceName;
  readonly version: string;
  readonly plan: ExportPlan;
  readonly env: Environment;
  readonly logger: Logger;
}

interface Provider {
  shutdown(): Promise<void>;
}

export interface Telemetry {
  readonly metrics: Metrics;
  readonly tracer: Tracer | undefined;
  readonly emitLog: Emit | undefined;
  /** Exports what is left, for as long as the collector answers in time. Never rejects. */
  shutDown(): Promise<void>;
}

export async function startTelemetry({
  service,
  version,
  plan,
  env,
  logger,
}: TelemetryOptions): Promise<Telemetry> {
  const ours = resourceFromAttributes({
    'service.name': `weir-${service}`,
    'service.version': version,
    // Without one, the counters of two instances would be taken for one series.
    'service.instance.id': `${hostname()}-${process.pid}`,
  });
  const resource = defaultResource()
    .merge(ours)
    .merge(detectResources({ detectors: [envDetector] }));
  const metrics = new Metrics(
    resource,
    plan.metrics && {
      exporter: await metricExporter(plan.metrics, logger),
      intervalMs: millisecondsOf(env.OTEL_METRIC_EXPORT_INTERVAL) ?? DEFAULT_EXPORT_INTERVAL_MS,
      timeoutMs: millisecondsOf(env.OTEL_METRIC_EXPORT_TIMEOUT) ?? DEFAULT_EXPORT_TIMEOUT_MS,
    },
  );
  const traces = plan.traces && (await startTraces(resource, plan.traces, logger));
  const logs = plan.logs && (await startLogs(resource, plan.logs, logger));
  const providers = [metrics.provider, traces?.provider, logs?.provider];
  return {
    metrics,
    tracer: traces?.tracer,
    emitLog: logs?.emit,
    shutDown: async (): Promise<void> => {
      const flushed = Promise.allSettled(providers.map((provider) => provider?.shutdown()));
      if (await Promise.race([flushed, delay(FLUSH_LIMIT_MS, undefined, { ref: false })])) return;
      logger.warn('The last telemetry could not be exported in time', { code: 'otlp_failed' });
    },
  };
}

async function startTraces(
  resource: Resource,
  protocol: Protocol,
  logger: Logger,
): Promise<{ provider: Provider; tracer: Tracer }> {
  const { BasicTracerProvider, BatchSpanProcessor } = await import('@opentelemetry/sdk-trace-base');
  const spanProcessors = [new BatchSpanProcessor(await spanExporter(protocol, logger))];
  const provider = new BasicTracerProvider({ resource, spanProcessors });
  return { provider, tracer: provider.getTracer('weir') };
}

async function startLogs(
  resource: Resource,
  protocol: Protocol,
  logger: Logger,
): Promise<{ provider: Provider; emit: Emit }> {
  const { BatchLogRecordProcessor, LoggerProvider } = await import('@opentelemetry/sdk-logs');
  const processors = [new BatchLogRecordProcessor({ exporter: await logExporter(protocol, logger) })];
  const provider = new LoggerProvider({ resource, processors });
  const target = provider.getLogger('weir');
  const emit: Emit = (level, body, fields) =>
    target.emit({
      severityNumber: SEVERITY_NUMBERS[level],
      severityText: level.toUpperCase(),
      body,
      attributes: attributesOf(fields),
    });
  return { provider, emit };
}

/** A 64-bit value goes as text, since the SDK's numbers would round it. */
function attributesOf(fields: LogFields): Record<string, string | number | boolean> {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, typeof value === 'bigint' ? String(value) : value]],
    ),
  );
}

function millisecondsOf(text: string | undefined): number | undefined {
  return Number(text) > 0 ? Math.min(Number(text), MAX_TIMER_MS) : undefined;
}

// The OTLP exporters, which read their endpoints, headers, timeouts and certificates from `OTEL_*` themselves.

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
