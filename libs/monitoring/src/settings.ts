/** What the environment asks for: where to listen, and which signals to export. Loads no library. */
import type { Environment } from '@weir/config';
import { type Logger, WeirError } from '@weir/runtime';

export type ServiceName = 'ingester' | 'compactor';

export const DEFAULT_LISTEN: Readonly<Record<ServiceName, string>> = {
  ingester: '127.0.0.1:9464',
  compactor: '127.0.0.1:9465',
};

const MAX_PORT = 65_535;

export interface ListenAddress {
  readonly host: string;
  readonly port: number;
  /** False for the default, which a second instance on the machine cannot have too. */
  readonly isStated: boolean;
}

/** Undefined for `off`. */
export function listenAddress(
  service: ServiceName,
  flag: string | undefined,
  env: Environment,
): ListenAddress | undefined {
  const stated = flag ?? (env.WEIR_LISTEN?.trim() || undefined);
  if (stated?.toLowerCase() === 'off') return undefined;
  const parts = /^(?:\[([^\]]+)\]|([^\s:/]+)):(\d+)$/.exec(stated ?? DEFAULT_LISTEN[service]);
  if (parts === null || Number(parts[3]) > MAX_PORT) {
    const source = flag === undefined ? 'WEIR_LISTEN' : '--listen';
    throw new WeirError('usage', 'bad_listen', `${source} must be HOST:PORT or off, not "${stated}"`, {
      hint: `For example ${DEFAULT_LISTEN[service]}; the host 0.0.0.0 means every interface.`,
    });
  }
  return { host: (parts[1] ?? parts[2])!, port: Number(parts[3]), isStated: stated !== undefined };
}

const SIGNALS = ['metrics', 'traces', 'logs'] as const;
const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;

export type Signal = (typeof SIGNALS)[number];
export type Protocol = (typeof PROTOCOLS)[number];
export type ExportPlan = Partial<Record<Signal, Protocol>>;

/** A mistake here is warned of and never stops a service, as OpenTelemetry's specification asks. */
export function exportPlan(env: Environment, logger: Logger): ExportPlan {
  const plan: ExportPlan = {};
  if (env.OTEL_SDK_DISABLED?.trim().toLowerCase() === 'true') return plan;
  for (const signal of SIGNALS) {
    const protocol = protocolFor(signal, env, (problem) => logger.warn(problem, { signal }));
    if (protocol !== undefined) plan[signal] = protocol;
  }
  return plan;
}

function protocolFor(
  signal: Signal,
  env: Environment,
  warn: (problem: string) => void,
): Protocol | undefined {
  const upper = signal.toUpperCase();
  const setting = (name: string): string | undefined =>
    env[`OTEL_EXPORTER_OTLP_${upper}_${name}`]?.trim() ||
    env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() ||
    undefined;
  const endpoint = setting('ENDPOINT');
  const stated = env[`OTEL_${upper}_EXPORTER`]?.trim().toLowerCase();
  const exporters = stated ? stated.split(/\s*,\s*/) : endpoint ? ['otlp'] : [];
  // /metrics is served in any case.
  if (exporters.some((name) => !['otlp', 'none', 'prometheus'].includes(name))) {
    warn(`OTEL_${upper}_EXPORTER can be otlp or none; the rest is ignored`);
  }
  if (!exporters.includes('otlp')) return undefined;

  const protocol = PROTOCOLS.find((each) => each === (setting('PROTOCOL') ?? PROTOCOLS[0]).toLowerCase());
  if (protocol === undefined) {
    warn(`Not exporting: the OTLP protocol must be one of ${PROTOCOLS.join(', ')}`);
    return undefined;
  }
  // The exporters would send to localhost instead. The value is not shown: it may hold a password.
  if (endpoint !== undefined && !isUsable(endpoint, protocol)) {
    warn('Not exporting: the OTLP endpoint must be a URL such as http://collector:4318');
    return undefined;
  }
  return protocol;
}

function isUsable(endpoint: string, protocol: Protocol): boolean {
  if (protocol === 'grpc' && !endpoint.includes('://')) return URL.canParse(`http://${endpoint}`);
  return /^https?:\/\//i.test(endpoint) && URL.canParse(endpoint);
}
