import { type TableSettings, tablesOf } from '@weir/compactor';
import { hasTablePerTopic, selectPipelines, type WeirConfig } from '@weir/config';
import type { Environment } from '@weir/sink';

/** The tables of the pipelines that `-p` selects, as they are now. */
export async function findTables(
  config: WeirConfig,
  selector: string | undefined,
  env: Environment,
): Promise<TableSettings[]> {
  let chosen = selectPipelines(config, selector);
  if (chosen.some(hasTablePerTopic))
    chosen = await (await import('@weir/sink')).withConcreteTables(chosen, env);
  const perTopic = chosen.filter((pipeline) => pipeline.tableTopic !== undefined);
  return tablesOf([...config.pipelines, ...perTopic], chosen);
}

export function mayGainTables(config: WeirConfig, selector: string | undefined): boolean {
  return selectPipelines(config, selector).some(
    (each) => hasTablePerTopic(each) && each.source?.pattern !== undefined,
  );
}
