/** The SDK's meters, with one reader for `/metrics` and perhaps one that pushes. */
import type { Attributes, Histogram, Meter, Observable } from '@opentelemetry/api';
import { PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import type { Resource } from '@opentelemetry/resources';
import {
  AggregationTemporality,
  InstrumentType,
  MeterProvider,
  MetricReader,
  PeriodicExportingMetricReader,
  type PushMetricExporter,
} from '@opentelemetry/sdk-metrics';
import { INSTRUMENTS, type Instrument, prometheusName } from '@weir/runtime';
import type { PutReading } from '../monitoring.ts';

/** For one metric. Beyond it the SDK sums the rest into one series; its default would not hold 400 tables. */
const MAX_SERIES = 40_000;
const BUCKETS_S = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60, 120, 300, 900, 3600, 21_600];
const CATALOGUE: readonly Instrument[] = Object.values(INSTRUMENTS);
const PROMETHEUS_NAMES = new Map(CATALOGUE.map((each) => [each.name, prometheusName(each)]));

export interface Push {
  readonly exporter: PushMetricExporter;
  readonly intervalMs: number;
  readonly timeoutMs: number;
}

/** A cumulative gauge would repeat its last value for ever after it became unknown. */
const temporalityOf = (type: InstrumentType, otherwise: AggregationTemporality): AggregationTemporality =>
  type === InstrumentType.OBSERVABLE_GAUGE ? AggregationTemporality.DELTA : otherwise;

class ScrapeReader extends MetricReader {
  constructor() {
    super({
      aggregationTemporalitySelector: (type) => temporalityOf(type, AggregationTemporality.CUMULATIVE),
      cardinalitySelector: () => MAX_SERIES,
    });
  }

  protected async onForceFlush(): Promise<void> {}
  protected async onShutdown(): Promise<void> {}
}

export class Metrics {
  readonly provider: MeterProvider;
  private readonly reader: ScrapeReader = new ScrapeReader();
  private readonly meter: Meter;
  private readonly histograms: Map<Instrument, Histogram> = new Map();

  constructor(resource: Resource, push: Push | undefined) {
    const readers = push ? [this.reader, pushReader(push)] : [this.reader];
    this.provider = new MeterProvider({ resource, readers });
    this.meter = this.provider.getMeter('weir');
    for (const instrument of CATALOGUE.filter(({ kind }) => kind === 'histogram')) {
      const { name, unit, description } = instrument;
      const advice = { explicitBucketBoundaries: BUCKETS_S };
      this.histograms.set(instrument, this.meter.createHistogram(name, { unit, description, advice }));
    }
  }

  record(instrument: Instrument, durationMs: number, attributes: Attributes): void {
    this.histograms.get(instrument)!.record(Math.max(durationMs, 0) / 1000, attributes);
  }

  /** Counters and gauges are read only when someone collects them. */
  observe(read: (put: PutReading) => void): void {
    const observables = new Map<Instrument, Observable>();
    for (const instrument of CATALOGUE.filter(({ kind }) => kind !== 'histogram')) {
      const { name, kind, unit, description } = instrument;
      const create = kind === 'counter' ? 'createObservableCounter' : 'createObservableGauge';
      observables.set(instrument, this.meter[create](name, { unit, description }));
    }
    this.meter.addBatchObservableCallback(
      (result) =>
        read((instrument, value, attributes) => {
          if (value !== undefined) result.observe(observables.get(instrument)!, value, attributes);
        }),
      [...observables.values()],
    );
  }

  async scrape(): Promise<string> {
    const { resourceMetrics, errors } = await this.reader.collect();
    if (errors.length > 0) throw errors[0];
    const scopeMetrics = resourceMetrics.scopeMetrics.map(({ scope, metrics }) => ({
      scope,
      metrics: metrics.map((metric) => ({
        ...metric,
        descriptor: { ...metric.descriptor, name: PROMETHEUS_NAMES.get(metric.descriptor.name)!, unit: '' },
      })),
    }));
    const [withoutTargetInfo, withoutScopeInfo] = [true, true];
    const serializer = new PrometheusSerializer('', false, undefined, withoutTargetInfo, withoutScopeInfo);
    return serializer.serialize({ ...resourceMetrics, scopeMetrics });
  }
}

function pushReader({ exporter, intervalMs, timeoutMs }: Push): MetricReader {
  const preferred = exporter.selectAggregationTemporality!.bind(exporter);
  exporter.selectAggregationTemporality = (type) => temporalityOf(type, preferred(type));
  return new PeriodicExportingMetricReader({
    exporter,
    exportIntervalMillis: intervalMs,
    exportTimeoutMillis: Math.min(timeoutMs, intervalMs),
    cardinalityLimits: { default: MAX_SERIES },
  });
}
