/** The way in to monitoring. With nowhere to listen and nothing to export, none of the rest is loaded. */
import type { Shell } from '../shell.ts';
import type { Monitoring } from './monitoring.ts';
import { exportPlan, listenAddress, type ServiceName } from './settings.ts';

export interface MonitoringRequest {
  readonly service: ServiceName;
  readonly listen: string | undefined;
  readonly isOneShot: boolean;
}

/** Runs a service's work, then stops listening and exports what is left, however the work ended. */
export async function withMonitoring(
  shell: Shell,
  { service, listen, isOneShot }: MonitoringRequest,
  work: (monitoring: Monitoring | undefined) => Promise<void>,
): Promise<void> {
  const address = isOneShot ? undefined : listenAddress(service, listen, shell.env);
  const plan = exportPlan(shell.env, shell.logger);
  if (address === undefined && Object.keys(plan).length === 0) return work(undefined);
  const monitoring = await (await import('./monitoring.ts')).Monitoring.start(shell, service, address, plan);
  try {
    await work(monitoring);
  } catch (error) {
    monitoring.noteFailure(error);
    throw error;
  } finally {
    await monitoring.close();
  }
}
