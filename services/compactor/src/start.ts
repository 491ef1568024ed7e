/** The compactor as a whole: finds the tables of a config, and maintains them under monitoring. */

import type { WeirConfig } from '@weir/config';
import { type MonitorOptions, withMonitoring } from '@weir/monitoring';
import { type ServiceOptions, withService } from '@weir/operations';
import { ReportError, WeirError } from '@weir/runtime';
import { compactOnce } from './compactor.ts';
import { findTables, maintenanceJobs } from './jobs.ts';
import type { PassReport } from './reports.ts';

const MAX_ERRORS_SHOWN = 20;

export interface CompactOptions extends ServiceOptions {
  /** Make one pass, and end. */
  readonly once?: boolean | undefined;
  /** Report what one pass would do, and change nothing. */
  readonly dryRun?: boolean | undefined;
  /** Told how far one pass has come. */
  readonly onProgress?: ((text: string) => void) | undefined;
  /** Serve the status page and export telemetry, as `weir compact` does. */
  readonly monitor?: MonitorOptions | undefined;
}

export interface CompactReport {
  readonly dryRun: boolean;
  readonly interrupted: boolean;
  /** Empty unless one pass was asked for. */
  readonly tables: readonly PassReport[];
}

/** Resolves after the one pass, or once the signal has ended the run. */
export async function start(config: WeirConfig, options: CompactOptions = {}): Promise<CompactReport> {
  const { pipeline, dryRun = false, monitor } = options;
  const isOneShot = options.once || dryRun;
  return withService(config, options, { use: dryRun ? 'write' : 'feed', isOneShot }, (service) => {
    const { env, signal, systems: publishing } = service;
    const monitored = monitor && { ...monitor, env: process.env, logger: env.logger, signal, publishing };
    return withMonitoring(monitored, { service: 'compactor', isOneShot }, async (monitoring) => {
      // What a dry run would do must not be counted as done.
      const observer =
        monitoring && !dryRun
          ? new (await import('./monitoring/watch.ts')).CompactorWatch(monitoring.telemetry, env.clock)
          : undefined;
      const beforeStart = async (): Promise<void> => observer && monitoring?.watch(observer);
      if (!isOneShot) {
        await service.run(maintenanceJobs(pipeline, observer), beforeStart);
        return { dryRun, interrupted: true, tables: [] };
      }

      const found = await findTables(config, pipeline, env);
      observer?.noteTables(found);
      await beforeStart();
      if (found.length === 0) env.logger.info('No topic has a table yet');
      const tables = await compactOnce(found, env, {
        signal,
        dryRun,
        observer,
        onProgress: options.onProgress,
      });
      for (const { code, message, hint } of tables.flatMap(({ warnings }) => warnings))
        env.logger.warn(message, { code, hint });
      const report = { dryRun, interrupted: signal.aborted, tables };
      const errors = tables.flatMap((table) => table.errors);
      if (errors.length > 0)
        throw new ReportError(combined(errors, tables.find(({ stop }) => stop)?.stop), report);
      return report;
    });
  });
}

/** A stop decides the exit code, since it needs a person. */
function combined(errors: readonly WeirError[], stop: WeirError | undefined): WeirError {
  const { kind, code, hint } = stop ?? errors[0]!;
  if (errors.length === 1) return errors[0]!;
  const lines = errors.slice(0, MAX_ERRORS_SHOWN).map(({ message }) => `\n  ${message}`);
  return new WeirError(kind, code, `Maintenance met ${errors.length} faults:${lines.join('')}`, { hint });
}
