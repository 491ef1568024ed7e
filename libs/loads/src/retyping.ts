/** Gives inferred columns the types that a load's files need, so that its next attempt finds them so. */
import {
  type ColumnType,
  changeFieldAt,
  type Field,
  fieldsAlong,
  formatColumnType,
  formatFieldPath,
  innermostType,
  markAnyText,
  type NumberRange,
  withInnermostType,
} from '@weir/columns';
import { type RowPlan, type Widening, widerType, withColumns } from '@weir/rows';
import { hasCode, WeirError } from '@weir/runtime';
import { followTypes, type PipelineTable, type TableState } from '@weir/sink';
import { type Retype, TEXT } from './readers/retypes.ts';

/** An attempt that committed nothing, because columns must have other types first. */
export interface NeedsTypes {
  readonly retypes: readonly Retype[];
  /** The table's columns with those that the attempt added. */
  readonly fields: readonly Field[];
}

/** Each round widens every column that was found too narrow, and few types lie between any and text. */
const MAX_ROUNDS = 12;

export class Retyping {
  private rounds = 0;
  private readonly tried = new Set<string>();
  /** By column: the JSON numbers that it was widened for, which any later type must hold too. */
  private readonly held = new Map<string, NumberRange>();
  /** The columns that the load is to add, once one of them has been found too narrow. */
  private fields: readonly Field[] = [];

  constructor(private readonly table: PipelineTable) {}

  /** Columns that the table has by now keep their types. */
  planFrom(plan: RowPlan): RowPlan {
    return this.fields.length > 0 ? withColumns(plan, this.fields) : plan;
  }

  /** A rival's new columns may hold the same fields under other names. */
  forget(): void {
    this.fields = [];
    this.tried.clear();
    this.held.clear();
  }

  /** For a column that the load adds. None if no type holds more, so that the values stay in `_rescued`. */
  retypesFor(plan: RowPlan, widening: Widening): Retype[] {
    const { path } = widening;
    if ('type' in widening) return [{ path, types: [innermostType(widening.type)], takesAnyText: true }];
    const wider = widerType(plan, widening, this.held.get(formatFieldPath(path)));
    if (!wider) return [];
    this.held.set(formatFieldPath(path), wider.range);
    return [{ path, types: [innermostType(wider.type)] }];
  }

  async follow({ retypes, fields }: NeedsTypes, { snapshot }: TableState): Promise<void> {
    if (++this.rounds > MAX_ROUNDS) {
      const names = retypes.map(({ path }) => formatFieldPath(path)).join(', ') || 'a column';
      const message = `No type was found for ${names} in ${MAX_ROUNDS} readings`;
      throw new WeirError('failed', 'unsettled_types', message, {
        hint: 'Nothing was loaded. Declare a type under table.columns.',
      });
    }
    const stored = retypes.filter(({ path }) => fieldsAlong(snapshot.fields, path));
    this.fields = fields;
    for (const retype of retypes.filter((each) => !stored.includes(each))) {
      const type = this.untried(retype);
      this.fields = changeFieldAt(this.fields, retype.path, (field) => ({
        ...(retype.takesAnyText ? markAnyText(field) : field),
        type: withInnermostType(field.type, type),
      }));
    }
    for (const retype of stored)
      await this.rewrite(retype, fieldsAlong(snapshot.fields, retype.path)!.at(-1)!);
  }

  /** Two files that each want their own numeric type back have none in common. */
  private untried({ path, types }: Retype): ColumnType {
    const keyOf = (type: ColumnType): string => `${formatFieldPath(path)} ${formatColumnType(type)}`;
    this.tried.add(keyOf(innermostType(fieldsAlong(this.fields, path)!.at(-1)!.type)));
    return types.find((type) => !this.tried.has(keyOf(type))) ?? TEXT;
  }

  /** If the column can take none of the types, the first refusal says why. */
  private async rewrite({ path, types }: Retype, field: Field): Promise<void> {
    let refusal: unknown;
    for (const type of types) {
      try {
        return await followTypes(this.table, [{ path, type: withInnermostType(field.type, type) }]);
      } catch (error) {
        if (!hasCode(error, 'incompatible_schema')) throw error;
        refusal ??= error;
      }
    }
    throw refusal;
  }
}
