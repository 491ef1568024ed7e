export {
  type Cause,
  causeOf,
  type MonitorOptions,
  type PutReading,
  secondsOf,
  type TableState,
  type Watched,
  withMonitoring,
} from './monitoring.ts';
export type { Telemetry } from './otel/telemetry.ts';
export { chart, type Point, Recent } from './page/chart.ts';
export type { PageBody } from './page/document.ts';
export { Html, html } from './page/html.ts';
export { ago, card, empty, meter, partitionsCard, sum, table, tile, UNKNOWN } from './page/parts.ts';
export { nameCell, statePill, verdictOf, worstFirst } from './page/states.ts';
export { DEFAULT_LISTEN } from './settings.ts';
