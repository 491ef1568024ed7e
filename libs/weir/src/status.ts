import { TableEntry } from '@weir/catalogs';
import { type PipelineConfig, readsKafka, selectorOf, selectPipelines, type WeirConfig } from '@weir/config';
import { type Diagnosis, diagnose } from '@weir/ingester';
import {
  type CallOptions,
  countStaleKeys,
  type PipelineStatus,
  pipelineStatus,
  withSystem,
} from '@weir/operations';
import { exitCodeOf, ReportError, WeirError } from '@weir/runtime';
import {
  type Environment,
  openTablePair,
  PipelineTable,
  READING_RETRY,
  withConcreteTables,
} from '@weir/sink';

export interface Status extends PipelineStatus {
  readonly state: Diagnosis['state'];
  /** Under `upsert`: the keys whose last record is a dead letter. Null if that is not known. */
  readonly staleKeys: number | null;
  readonly cause: Pick<WeirError, 'code' | 'message' | 'hint'> | null;
}

const FAULTY: ReadonlySet<Diagnosis['state']> = new Set(['failing', 'waiting', 'stopped']);

export interface StatusReport {
  readonly pipelines: readonly Status[];
}

/** Where each pipeline stands. If one cannot run, it rejects, with the report. */
export function status(config: WeirConfig, options: CallOptions = {}): Promise<StatusReport> {
  return withSystem(config, options, 'read', async ({ env, connect }) => {
    const cluster = config.kafka && connect(config.kafka);
    const pipelines: Status[] = [];
    const faults: WeirError[] = [];
    for (const selected of selectPipelines(config, options.pipeline)) {
      const tables = await withConcreteTables([selected], env);
      // A pattern that has no table yet may be the one that cannot run.
      for (const pipeline of tables.length > 0 ? tables : [selected]) {
        const { name, source } = pipeline;
        const pair = openTablePair(env, pipeline.table.location);
        const found = await pipelineStatus({
          pipeline: name,
          source,
          cluster,
          tables: pair,
          entry: tables.length > 0 ? TableEntry.of(pipeline.table, pair.main.store) : undefined,
        });
        const { state, cause }: Diagnosis = readsKafka(pipeline)
          ? await diagnose(pipeline, env, cluster, READING_RETRY)
          : { state: 'ok' };
        if (FAULTY.has(state)) {
          const message = `${selectorOf(pipeline)} is ${state}${cause ? `: ${cause.message}` : ''}`;
          faults.push(
            new ReportError(
              { kind: cause?.kind ?? 'failed', code: 'pipeline_not_running', message, hint: cause?.hint },
              { pipelines },
            ),
          );
        }
        const told = cause ? { code: cause.code, message: cause.message, hint: cause.hint } : null;
        const staleKeys =
          pipeline.write.mode === 'upsert' && found.deadLetters !== 0 ? await staleKeysOf(pipeline, env) : 0;
        pipelines.push({ ...found, pipeline: selectorOf(pipeline), staleKeys, state, cause: told });
      }
    }
    if (faults.length > 0) throw faults.sort((a, b) => exitCodeOf(b) - exitCodeOf(a))[0];
    return { pipelines };
  });
}

/** Whatever keeps them from being counted shows in the pipeline's state. */
async function staleKeysOf(pipeline: PipelineConfig, env: Environment): Promise<number | null> {
  const table = new PipelineTable(pipeline, env, { retry: READING_RETRY, logger: env.logger });
  try {
    return (await table.refresh()) ? await countStaleKeys(table) : 0;
  } catch (error) {
    if (error instanceof WeirError) return null;
    throw error;
  }
}
