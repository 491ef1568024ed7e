/** One run's telemetry and status server, around whichever service it runs. */

import type { Attributes } from '@opentelemetry/api';
import type { Environment } from '@weir/config';
import type { Publishing } from '@weir/opener';
import {
  type Emit,
  formatJson,
  INSTRUMENTS,
  type Instrument,
  type Logger,
  messageOf,
  printable,
  WeirError,
} from '@weir/runtime';
import manifest from '../../../package.json' with { type: 'json' };
import type { Telemetry } from './otel/telemetry.ts';
import { CONTENT_SECURITY_POLICY, type PageBody, renderPage } from './page/document.ts';
import { type Reply, StatusServer } from './server.ts';
import {
  type ExportPlan,
  exportPlan,
  type ListenAddress,
  listenAddress,
  type ServiceName,
} from './settings.ts';

export interface MonitorOptions {
  /** `HOST:PORT` or `off`, in place of `WEIR_LISTEN` and the default. A run that ends by itself never listens. */
  readonly listen?: string | undefined;
  /** Given where to send log events while OTLP exports them, and undefined afterwards. */
  readonly onLogExport?: ((emit: Emit | undefined) => void) | undefined;
}

/** The run that is monitored. */
export interface MonitoredRun extends MonitorOptions {
  /** Read for `WEIR_LISTEN` and `OTEL_*`. */
  readonly env: Environment;
  readonly logger: Logger;
  readonly signal: AbortSignal;
  readonly publishing: Pick<Publishing, 'tables'>;
}

/** A value that is unknown is left out. */
export type PutReading = (instrument: Instrument, value: number | undefined, attributes: Attributes) => void;

export function secondsOf(timeMs: number | undefined): number | undefined {
  return timeMs === undefined ? undefined : timeMs / 1000;
}

/** A service, as those who watch it see it. */
export interface Watched {
  /** False only when a restart could help. */
  readonly isHealthy: boolean;
  readonly isReady: boolean;
  readonly tableStates: readonly TableState[];
  readonly sampleEveryMs: number;
  /** Adds a point to the page's charts. Called only while there is a page. */
  sample(): void;
  readMetrics(put: PutReading): void;
  status(): object;
  page(query: URLSearchParams): PageBody;
}

export interface TableState {
  readonly name: string;
  readonly state: string;
  readonly cause: Cause | undefined;
}

export interface Cause {
  readonly code: string;
  readonly message: string;
  readonly hint?: string | undefined;
}

/** Without the errors behind it, which are libraries' own and may hold anything. */
export function causeOf({ code, message, hint }: WeirError): Cause {
  return { code, message, hint };
}

/** A line for each table that is not simply running. */
function causes({ tableStates }: Watched): string {
  return tableStates
    .map(({ name, state, cause }) => (cause ? `${printable(`${name} is ${state}: ${cause.message}`)}\n` : ''))
    .join('');
}

function readPublishing(publishing: MonitoredRun['publishing'], put: PutReading): void {
  for (const [table, { pipeline, lag }] of publishing.tables) {
    const attributes = { pipeline, table };
    put(INSTRUMENTS.icebergLagVersions, lag?.versions, attributes);
    put(INSTRUMENTS.icebergLagTime, secondsOf(lag?.waitedMs), attributes);
    put(INSTRUMENTS.icebergFailures, lag?.failures, attributes);
  }
}

/**
 * Runs a service's work, then stops listening and exports what is left, however the work ended. With nowhere to listen
 * and nothing to export, OpenTelemetry is not loaded.
 */
export async function withMonitoring<T>(
  run: MonitoredRun | undefined,
  { service, isOneShot }: { readonly service: ServiceName; readonly isOneShot: boolean },
  work: (monitoring: Monitoring | undefined) => Promise<T>,
): Promise<T> {
  if (run === undefined) return work(undefined);
  const address = isOneShot ? undefined : listenAddress(service, run.listen, run.env);
  const plan = exportPlan(run.env, run.logger);
  if (address === undefined && Object.keys(plan).length === 0) return work(undefined);
  const monitoring = await Monitoring.start(run, service, address, plan);
  try {
    return await work(monitoring);
  } catch (error) {
    // The caller logs this error only after telemetry has shut down.
    const known = error instanceof WeirError ? error : undefined;
    monitoring.telemetry.emitLog?.('error', messageOf(error), {
      code: known?.code ?? 'bug',
      hint: known?.hint,
    });
    throw error;
  } finally {
    await monitoring.close();
  }
}

export class Monitoring {
  private sampler: NodeJS.Timeout | undefined;
  private server: StatusServer | undefined;

  private constructor(
    readonly telemetry: Telemetry,
    private readonly run: MonitoredRun,
    private readonly service: ServiceName,
    private readonly address: ListenAddress | undefined,
  ) {}

  static async start(
    run: MonitoredRun,
    service: ServiceName,
    address: ListenAddress | undefined,
    plan: ExportPlan,
  ): Promise<Monitoring> {
    const { env, logger } = run;
    const { startTelemetry } = await import('./otel/telemetry.ts');
    const telemetry = await startTelemetry({ service, version: manifest.version, plan, env, logger });
    run.onLogExport?.(telemetry.emitLog);
    return new Monitoring(telemetry, run, service, address);
  }

  async watch(watched: Watched): Promise<void> {
    this.telemetry.metrics.observe((put) => {
      const { user, system } = process.cpuUsage();
      put(INSTRUMENTS.cpu, user / 1e6, { 'cpu.mode': 'user' });
      put(INSTRUMENTS.cpu, system / 1e6, { 'cpu.mode': 'system' });
      put(INSTRUMENTS.memory, process.memoryUsage.rss(), {});
      watched.readMetrics(put);
      readPublishing(this.run.publishing, put);
    });
    if (this.address === undefined) return;
    this.server = await StatusServer.listen(this.address, this.run.logger, (url) =>
      this.answer(watched, url),
    );
    if (this.server === undefined) return;
    watched.sample();
    this.sampler = setInterval(() => watched.sample(), watched.sampleEveryMs);
  }

  async close(): Promise<void> {
    this.server?.close();
    clearInterval(this.sampler);
    this.run.onLogExport?.(undefined);
    await this.telemetry.shutDown();
  }

  private async answer(watched: Watched, { pathname, searchParams }: URL): Promise<Reply> {
    const about = {
      service: this.service,
      version: manifest.version,
      uptimeMs: Math.round(process.uptime() * 1000),
      residentBytes: process.memoryUsage.rss(),
    };
    const isReady = (): boolean =>
      watched.isReady &&
      !this.run.signal.aborted &&
      watched.tableStates.every(({ state }) => state !== 'stopped');
    switch (pathname) {
      case '/healthz':
        return watched.isHealthy ? { body: 'ok\n' } : { status: 503, body: 'stalled\n' };
      case '/readyz':
        return isReady()
          ? { body: `ready\n${causes(watched)}` }
          : { status: 503, body: `not ready\n${causes(watched)}` };
      case '/metrics':
        return { type: 'text/plain; version=0.0.4', body: await this.telemetry.metrics.scrape() };
      case '/status.json': {
        const status = { ...about, healthy: watched.isHealthy, ready: isReady(), ...watched.status() };
        return { type: 'application/json', body: `${formatJson(status)}\n` };
      }
      case '/':
        return {
          type: 'text/html',
          policy: CONTENT_SECURITY_POLICY,
          body: renderPage(about, watched.page(searchParams)),
        };
      default:
        return { status: 404, body: 'Try /, /status.json, /metrics, /healthz or /readyz\n' };
    }
  }
}
