import type { AbsenceRules } from '@weir/operations';
import { changeProbe, filterProbe, planRows, rejectionProbe } from '@weir/rows';
import { type SchemaAccess, withSchemas } from '@weir/sink';
import type { Snapshot } from '@weir/table';

/** The pipeline's own reasons for a record to be in neither of its tables. */
export function absenceRules(access: SchemaAccess, snapshot: Snapshot, nowMs: number): AbsenceRules {
  const pipeline = access.config;
  const probe = (create: typeof filterProbe): NonNullable<AbsenceRules['filter']>['skipped'] => {
    const plan = planRows(pipeline, snapshot);
    const run = create(plan);
    return (slice, offsets) => withSchemas(access, plan, ({ schemas }) => run(slice, offsets, schemas));
  };
  const { filter } = pipeline;
  const { retentionMs } = pipeline.deadLetters;
  return {
    filter: filter && { text: filter.text, skipped: probe(filterProbe) },
    deadLetterExpiry:
      retentionMs === undefined
        ? undefined
        : { cutoffMs: nowMs - retentionMs, rejected: probe(rejectionProbe) },
    keyed: pipeline.write.mode === 'append' ? undefined : keyedRules(access, snapshot, nowMs),
  };
}

function keyedRules(access: SchemaAccess, snapshot: Snapshot, nowMs: number): AbsenceRules['keyed'] {
  const plan = planRows(access.config, snapshot);
  const probe = changeProbe(plan);
  return (
    probe && {
      rules: probe.rules,
      remembersSinceMs: nowMs - access.config.write.rememberDeletesForMs,
      changes: (slice, offsets) =>
        withSchemas(access, plan, ({ schemas }) => probe.run(slice, offsets, schemas)),
    }
  );
}
