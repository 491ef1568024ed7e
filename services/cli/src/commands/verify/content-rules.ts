import type { Contents } from '@weir/operations';
import { deadLetterProbe, planRows, type RowPlan, rowProbe, shapingHash } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import { type SchemaAccess, withSchemas } from '@weir/sink';
import type { Snapshot } from '@weir/table';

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
