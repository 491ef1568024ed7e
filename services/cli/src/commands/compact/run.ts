import { compactOnce, type PassReport, runCompactor, type TableSettings } from '@weir/compactor';
import { WeirError } from '@weir/runtime';
import { systemEnvironment } from '../../environment.ts';
import { withHeapKept } from '../../kept-heap.ts';
import { withMonitoring } from '../../monitoring/index.ts';
import type { Monitoring } from '../../monitoring/monitoring.ts';
import type { Shell } from '../../shell.ts';
import { describePass } from './pass-text.ts';
import { findTables, mayGainTables } from './tables.ts';

const MAX_ERRORS_SHOWN = 20;

export interface CompactFlags {
  readonly once?: boolean;
  readonly dryRun?: boolean;
  readonly listen?: string;
}

export function compact(shell: Shell, flags: CompactFlags, signal: AbortSignal): Promise<void> {
  const isOneShot = flags.once === true || flags.dryRun === true;
  return withMonitoring(shell, { service: 'compactor', listen: flags.listen, isOneShot }, (monitoring) =>
    // What a dry run would do must not be counted as done.
    withHeapKept(() => maintain(shell, flags, signal, flags.dryRun ? undefined : monitoring)),
  );
}

async function maintain(
  shell: Shell,
  { once, dryRun = false }: CompactFlags,
  signal: AbortSignal,
  monitoring: Monitoring | undefined,
): Promise<void> {
  const config = await shell.config();
  const env = systemEnvironment(config.storage, shell);
  const { pipeline } = shell.options;
  const observer =
    monitoring &&
    new (await import('../../monitoring/compactor/watch.ts')).CompactorWatch(monitoring.telemetry, env.clock);
  const find = async (): Promise<TableSettings[]> => {
    const found = await findTables(config, pipeline, env);
    observer?.noteTables(found);
    return found;
  };
  const tables = await find();
  if (observer) await monitoring.watch(observer);
  if (tables.length === 0) shell.logger.info('No topic has a table yet');
  if (!once && !dryRun) {
    return runCompactor(tables, env, {
      signal,
      observer,
      findTables: mayGainTables(config, pipeline) ? find : undefined,
    });
  }

  const reports = await compactOnce(tables, env, { signal, dryRun, observer });
  for (const { code, message, hint } of reports.flatMap(({ warnings }) => warnings)) {
    shell.logger.warn(message, { code, hint });
  }
  shell.report({ dryRun, interrupted: signal.aborted, tables: reports.map(jsonOf) }, () =>
    [
      ...reports.map((report) => describePass(report, dryRun)),
      ...(signal.aborted ? ['Stopped early.'] : []),
    ].join('\n'),
  );
  const errors = reports.flatMap((report) => report.errors);
  if (errors.length > 0) throw combined(errors, reports.find(({ stop }) => stop)?.stop);
}

function jsonOf({ runs, errors, stop, skipped, before, after, ...rest }: PassReport): object {
  const plain = ({ code, message, hint }: WeirError): object => ({ code, message, hint });
  return {
    ...rest,
    skipped: skipped ?? null,
    before: before ?? null,
    after: after ?? null,
    runs: runs.map((run) => ({ ...run, errors: run.errors.map(plain) })),
    errors: errors.map(plain),
    stopped: stop !== undefined,
  };
}

/** A stop decides the exit code, since it needs a person. */
function combined(errors: readonly WeirError[], stop: WeirError | undefined): WeirError {
  const { kind, code, hint } = stop ?? errors[0]!;
  if (errors.length === 1) return errors[0]!;
  const lines = errors.slice(0, MAX_ERRORS_SHOWN).map(({ message }) => `\n  ${message}`);
  return new WeirError(kind, code, `Maintenance met ${errors.length} faults:${lines.join('')}`, { hint });
}
