/** One process's telemetry and status server, around whichever service it runs. */

import type { Publishing } from '@weir/opener';
import { INSTRUMENTS, messageOf, printable, WeirError } from '@weir/runtime';
import manifest from '../../../../package.json' with { type: 'json' };
import { formatJson } from '../output/json.ts';
import type { Shell } from '../shell.ts';
import { type PutReading, secondsOf } from './otel/metrics.ts';
import { startTelemetry, type Telemetry } from './otel/telemetry.ts';
import { CONTENT_SECURITY_POLICY, type PageBody, renderPage } from './page/document.ts';
import { type Reply, StatusServer } from './server.ts';
import type { ExportPlan, ListenAddress, ServiceName } from './settings.ts';

/** A service, as those who watch it see it. */
export interface Watched {
  /** False only when a restart could help. */
  readonly isHealthy: boolean;
  readonly isReady: boolean;
  readonly tableStates: readonly TableState[];
  /** There is a page from now on, so history is worth keeping. */
  onListening(): void;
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

function readPublishing(publishing: Publishing, put: PutReading): void {
  for (const [table, { pipeline, lag }] of publishing.tables) {
    const attributes = { pipeline, table };
    put(INSTRUMENTS.icebergLagVersions, lag?.versions, attributes);
    put(INSTRUMENTS.icebergLagTime, secondsOf(lag?.waitedMs), attributes);
    put(INSTRUMENTS.icebergFailures, lag?.failures, attributes);
  }
}

export class Monitoring {
  private server: StatusServer | undefined;

  private constructor(
    readonly telemetry: Telemetry,
    private readonly shell: Shell,
    private readonly service: ServiceName,
    private readonly address: ListenAddress | undefined,
  ) {}

  static async start(
    shell: Shell,
    service: ServiceName,
    address: ListenAddress | undefined,
    plan: ExportPlan,
  ): Promise<Monitoring> {
    const { env, logger } = shell;
    const telemetry = await startTelemetry({ service, version: manifest.version, plan, env, logger });
    shell.onLog = telemetry.emitLog;
    return new Monitoring(telemetry, shell, service, address);
  }

  async watch(watched: Watched): Promise<void> {
    this.telemetry.metrics.observe((put) => {
      const { user, system } = process.cpuUsage();
      put(INSTRUMENTS.cpu, user / 1e6, { 'cpu.mode': 'user' });
      put(INSTRUMENTS.cpu, system / 1e6, { 'cpu.mode': 'system' });
      put(INSTRUMENTS.memory, process.memoryUsage.rss(), {});
      watched.readMetrics(put);
      readPublishing(this.shell.publishing, put);
    });
    if (this.address === undefined) return;
    this.server = await StatusServer.listen(this.address, this.shell.logger, (url) =>
      this.answer(watched, url),
    );
    if (this.server !== undefined) watched.onListening();
  }

  /** The command prints its last error only after telemetry has shut down. */
  noteFailure(error: unknown): void {
    const known = error instanceof WeirError ? error : undefined;
    this.telemetry.emitLog?.('error', messageOf(error), { code: known?.code ?? 'bug', hint: known?.hint });
  }

  async close(): Promise<void> {
    this.server?.close();
    this.shell.onLog = undefined;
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
      !this.shell.stopSignal().aborted &&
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
