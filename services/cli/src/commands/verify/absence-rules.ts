import type { AbsenceRules } from '@weir/audit';
import type { PipelineConfig } from '@weir/config';
import type { Snapshot } from '@weir/delta';
import { filterProbe, planRows, rejectionProbe } from '@weir/pipeline';

/** The pipeline's own reasons for a record to be in neither of its tables. */
export function absenceRules(pipeline: PipelineConfig, snapshot: Snapshot, nowMs: number): AbsenceRules {
  const { filter } = pipeline;
  const { retentionMs } = pipeline.deadLetters;
  return {
    filter: filter && { text: filter.text, skipped: filterProbe(planRows(pipeline, snapshot)) },
    deadLetterExpiry:
      retentionMs === undefined
        ? undefined
        : { cutoffMs: nowMs - retentionMs, rejected: rejectionProbe(planRows(pipeline, snapshot)) },
  };
}
