/** What a pipeline's config says of a record: why it may be absent, and what its tables should hold for it. */

import type { RecordSlice } from '@weir/kafka';
import {
  changeProbe,
  deadLetterProbe,
  filterProbe,
  itemProbe,
  planRows,
  type RowPlan,
  rejectionProbe,
  rowProbe,
  shapingHash,
  skipRuleOf,
  splitOf,
} from '@weir/rows';
import { WeirError } from '@weir/runtime';
import { type SchemaAccess, withSchemas } from '@weir/sink';
import type { Snapshot } from '@weir/table';
import type { AbsenceRules } from './partition-audit.ts';
import type { Contents } from './verify.ts';

/** The pipeline's own reasons for a record to be in neither of its tables. */
export function absenceRules(access: SchemaAccess, snapshot: Snapshot, nowMs: number): AbsenceRules {
  const pipeline = access.config;
  const probe = <T>(
    create: (
      plan: RowPlan,
    ) => (slice: RecordSlice, offsets: ReadonlySet<bigint>, schemas: RowPlan['schemas']) => T,
  ): ((slice: RecordSlice, offsets: ReadonlySet<bigint>) => Promise<T>) => {
    const plan = planRows(pipeline, snapshot);
    const run = create(plan);
    return (slice, offsets) => withSchemas(access, plan, ({ schemas }) => run(slice, offsets, schemas));
  };
  const skips = pipeline.filter !== undefined || splitOf(pipeline) !== undefined;
  const rule = skips ? skipRuleOf(pipeline, shapingHash(planRows(pipeline, snapshot))) : undefined;
  const isAppend = pipeline.write.mode === 'append';
  const { retentionMs } = pipeline.deadLetters;
  return {
    filter: rule && { ...rule, skipped: probe(filterProbe) },
    items: pipeline.source?.explode && isAppend ? probe(itemProbe) : undefined,
    isTransformed: pipeline.transform !== undefined,
    deadLetterExpiry:
      retentionMs === undefined
        ? undefined
        : { cutoffMs: nowMs - retentionMs, rejected: probe(rejectionProbe) },
    keyed: isAppend ? undefined : keyedRules(access, snapshot, nowMs),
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
      const { fields, map, differences } = deadLetterProbe(table.fields);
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
    isTransformed: plan.reshaping?.transform !== undefined,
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
