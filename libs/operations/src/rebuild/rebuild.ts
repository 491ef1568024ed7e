/** Reads the records of a span of Kafka time again, and puts what today's config makes of them in their places. */
import type { PipelineConfig } from '@weir/config';
import { partitionName } from '@weir/kafka';
import { hasCode, WeirError } from '@weir/runtime';
import { type Environment, PipelineTable, type TableAccess } from '@weir/sink';
import { loadExisting } from '@weir/table';
import { untilSettled } from '../attempts.ts';
import { LateMerge } from './keyed.ts';
import { noCounts, type RebuildCounts } from './report.ts';
import { type Batch, type Place, type Range, Survey } from './survey.ts';
import { Swap } from './swap.ts';

export interface RebuildRequest extends Omit<Range, 'signal'> {
  readonly config: PipelineConfig;
  /** Its signal ends the rebuild before its next commit. */
  readonly access: TableAccess;
  readonly dryRun?: boolean | undefined;
  readonly onProgress?: ((text: string) => void) | undefined;
}

export async function rebuildRange(env: Environment, request: RebuildRequest): Promise<RebuildCounts> {
  const { config, access, addsMissing, dryRun = false } = request;
  const isKeyed = config.write.mode !== 'append';
  if (addsMissing && config.write.mode === 'upsert' && config.source?.envelope === 'debezium') {
    const message =
      'A replica takes no --add-missing: a truncate, a snapshot or a change of key may have removed the row';
    throw new WeirError('stop', 'cannot_rebuild', message, { hint: 'Have the connector take a snapshot.' });
  }
  const table = new PipelineTable(config, env, access);
  await loadExisting(table.main);
  const rowless: Place[] = addsMissing ? ['dead letter', 'missing'] : ['dead letter'];

  /** Surveys the table afresh for as long as `work` returns false. */
  const repeat = (work: (survey: Survey) => Promise<boolean>): Promise<Survey> =>
    untilSettled(table.main, async () => {
      const versions = async (): Promise<string> =>
        `${(await table.main.load())?.version} ${(await table.deadLetters.load())?.version}`;
      const before = await versions();
      try {
        const survey = await Survey.take(table, { ...request, signal: access.signal });
        return survey && (await work(survey)) ? survey : undefined;
      } catch (error) {
        // VACUUM or log clean-up may have taken a file of the versions that were surveyed.
        const isGone = hasCode(error, 'missing_file') || hasCode(error, 'log_changed');
        if (isGone && (hasCode(error, 'log_changed') || (await versions()) !== before)) return undefined;
        throw error;
      }
    });
  const feed = async (
    survey: Survey,
    places: Place[],
    into: { add(batch: Batch): Promise<boolean> },
  ): Promise<boolean> => {
    for await (const batch of survey.batches(places)) {
      request.onProgress?.(`Rebuilding ${partitionName(batch.at)} at offset ${batch.slices[0]!.firstOffset}`);
      if (!(await into.add(batch))) return false;
    }
    return true;
  };

  let counts = noCounts();
  const { unread, missing, letters, partitions } = await repeat(async (survey) => {
    counts = noCounts();
    const swap = new Swap(survey, counts, dryRun);
    return (await feed(survey, isKeyed ? ['row'] : ['row', ...rowless], swap)) && swap.commit();
  });
  Object.assign(counts.left, unread, { missing: addsMissing ? 0 : missing });
  const hasLetters = partitions.some((at) => letters.of(at).once.span !== undefined);
  if (isKeyed && (addsMissing || hasLetters)) {
    const swapped = counts;
    await repeat((survey) => {
      counts = { ...structuredClone(swapped), version: counts.version };
      return feed(survey, rowless, new LateMerge(survey, counts, dryRun));
    });
  }
  await table.idle();
  return counts;
}
