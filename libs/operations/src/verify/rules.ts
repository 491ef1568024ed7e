/** What a pipeline's config says of a record: why it may be absent, and what its tables should hold for it. */

import {
  changeProbe,
  deadLetterProbe,
  filterProbe,
  planRows,
  type RowPlan,
  rejectionProbe,
  rowProbe,
  shapingHash,
} from '@weir/rows';
import { WeirError } from '@weir/runtime';
import { type SchemaAccess, withSchemas } from '@weir/sink';
import type { Snapshot } from '@weir/table';
import type { AbsenceRules } from './partition-audit.ts';
import type { Contents } from './verify.ts';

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

/** What the pipeline's two tables should hold for a record. */
export function contentRules(access: SchemaAccess, snapshot: Snapshot): Contents {
  const plan = planUnlessContradicted(access, snapshot);
  return {
    rows: plan && rowRules(access, plan, snapshot),
    deadLetters: (table) => {
      const { fields, map, differences } = deadLetterProbe();
      return {
        table,
        columns: fields.map(({ name }) => name),
        map: async (...args) => map(...args),
        differences,
      };
    },
  };
}

function rowRules(access: SchemaAccess, plan: RowPlan, { txns }: Snapshot): Contents['rows'] {
  const { map, differences } = rowProbe(plan, txns);
  return {
    hash: shapingHash(plan),
    table: plan.table,
    map: (slice, isWanted, each) =>
      withSchemas(access, plan, ({ schemas }) => map(slice, isWanted, each, schemas)),
    differences,
  };
}

/** Where each record is can be checked even with a config that the table has outgrown. */
function planUnlessContradicted({ config }: SchemaAccess, snapshot: Snapshot): RowPlan | undefined {
  try {
    return planRows(config, snapshot);
  } catch (error) {
    const codes = ['column_type_mismatch', 'partitioning_mismatch', 'unsupported_table_rule'];
    if (error instanceof WeirError && codes.includes(error.code)) return undefined;
    throw error;
  }
}
