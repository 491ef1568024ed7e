/** A definition has methods, so it crosses between threads as plain data. */
import { reviveDefinition } from '@weir/opener';
import type { PlainDefinition } from '@weir/table';
import type { RowPlan } from '../plan/plan.ts';
import type { EncodedRecords } from './batch-encoder.ts';

type Plain<T> = {
  readonly [Key in keyof T]: Key extends 'table' | 'schemaChange' ? PlainDefinition | undefined : T[Key];
};

export type PlainPlan = Plain<RowPlan>;
export type PlainRecords = Plain<EncodedRecords>;

export function plainPlan(plan: RowPlan): PlainPlan {
  const table = plan.table.toJSON();
  return { ...plan, table, schemaChange: plan.schemaChange && table };
}

export function revivePlan(plan: PlainPlan): RowPlan {
  const table = reviveDefinition(plan.table!);
  return { ...plan, table, schemaChange: plan.schemaChange && table };
}

export function plainRecords(records: EncodedRecords): PlainRecords {
  return { ...records, schemaChange: records.schemaChange?.toJSON() };
}

export function reviveRecords(records: PlainRecords): EncodedRecords {
  return { ...records, schemaChange: records.schemaChange && reviveDefinition(records.schemaChange) };
}
