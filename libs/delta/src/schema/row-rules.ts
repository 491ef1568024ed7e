import { WeirError } from '@weir/runtime';
import type { RowRule } from '@weir/table';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { nestedFields } from './schema-json.ts';

type Ruled = Pick<LogSnapshot, 'metadata' | 'fields'>;

const CONSTRAINT_PREFIX = 'delta.constraints.';

export function rowRules({ metadata, fields }: Ruled): RowRule[] {
  const rules: RowRule[] = [];
  for (const [key, sql] of Object.entries(metadata.configuration)) {
    if (key.toLowerCase().startsWith(CONSTRAINT_PREFIX)) {
      rules.push({ kind: 'constraint', name: key.slice(CONSTRAINT_PREFIX.length), sql });
    }
  }
  for (const { field, path } of nestedFields(fields)) {
    const invariant = field.metadata?.['delta.invariants'];
    const generation = field.metadata?.['delta.generationExpression'];
    if (invariant) rules.push({ kind: 'invariant', name: path.join('.'), sql: invariantSql(invariant) });
    if (generation) rules.push({ kind: 'generated column', name: path.join('.'), sql: String(generation) });
  }
  return rules;
}

/** For a writer of new rows that does not evaluate the table's rules. */
export function assertNoRowRules(table: Ruled): void {
  const [rule] = rowRules(table);
  if (rule === undefined) return;
  const message = `The table has the ${rule.kind} ${rule.name} (${rule.sql}), which this write cannot enforce`;
  throw new WeirError('stop', 'unsupported_table', message, {
    hint: `Drop the ${rule.kind} with the engine that added it, or write to another table.`,
  });
}

/** Text in any other shape is passed on whole, so that it fails as SQL instead of being ignored. */
function invariantSql(invariant: unknown): string {
  try {
    const parsed = (typeof invariant === 'string' ? JSON.parse(invariant) : invariant) as {
      expression: { expression?: string };
    };
    return parsed.expression.expression ?? String(invariant);
  } catch {
    return String(invariant);
  }
}
