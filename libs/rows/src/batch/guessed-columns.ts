/**
 * To infer columns, a pass rescues the fields that have none, and they are read a second time. For a large batch of
 * new fields that costs several times the pass. So their columns are guessed from the first messages, and a guess
 * stands only if all the later values fit it. The others are inferred from the whole batch.
 */
import { BytesBuilder, type Column, type Field, type FieldPath, innermostType } from '@weir/columns';
import { inferFields, MIN_MAP_KEYS } from '@weir/formats';
import { growthRules } from '../plan/columns.ts';
import { named, RESCUED_FIELD, type RowPlan } from '../plan/plan.ts';
import { withColumns } from '../plan/planner.ts';

const SAMPLE_BYTES = 2 << 20;

/** Collects the `_rescued` of one pass. */
export class RescuedFields {
  private builder = new BytesBuilder(RESCUED_FIELD.type);

  /** Given the pass's plan, `add` ends the pass with `GuessedColumns` if its sample has new columns. */
  constructor(private plan: RowPlan | undefined) {}

  readonly add = (rescued: Column): void => {
    this.builder.appendRange(rescued, 0, rescued.length);
    const { plan } = this;
    if (!plan || this.builder.contentLength < SAMPLE_BYTES) return;
    const sample = this.builder.finish();
    const { fields } = inferFields(plan.fields, sample, { ...growthRules(plan), isSample: true });
    if (fields.length > plan.fields.length) throw new GuessedColumns(plan, fields.slice(plan.fields.length));
    this.plan = undefined;
    this.builder = new BytesBuilder(sample.type);
    this.add(sample);
  };

  finish(): Column {
    return this.builder.finish();
  }
}

export class GuessedColumns extends Error {
  /** With the guessed columns. */
  readonly plan: RowPlan;

  constructor(
    private readonly before: RowPlan,
    private readonly columns: readonly Field[],
  ) {
    super('The batch has new columns');
    this.plan = withColumns(before, [...before.fields, ...columns]);
  }

  othersIn(fields: readonly Field[]): Field[] {
    return fields.filter(({ name }) => !named(this.columns, name));
  }

  /** The guess without the columns that a whole pass has put in doubt, or undefined if it stands. */
  corrected(inferred: readonly Field[], misfits: readonly FieldPath[]): GuessedColumns | undefined {
    const unfit = new Set(misfits.map(([name]) => name));
    const kept = this.columns.filter(
      (column) => !unfit.has(column.name) && !mayBeMap(column, named(inferred, column.name)),
    );
    return kept.length < this.columns.length ? new GuessedColumns(this.before, kept) : undefined;
  }
}

/** Only all its values can tell whether an object with many keys, some of them new, is a map. */
function mayBeMap(guessed: Field, inferred: Field | undefined): boolean {
  const [before, after] = [innermostType(guessed.type), inferred && innermostType(inferred.type)];
  if (before.kind !== 'struct' || after?.kind !== 'struct') return false;
  return (
    after.fields.length >= Math.max(MIN_MAP_KEYS, before.fields.length + 1) ||
    before.fields.some((field) => mayBeMap(field, named(after.fields, field.name)))
  );
}
