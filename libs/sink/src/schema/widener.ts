/** Gives inferred columns wider types by rewriting their files, where Weir may do that unasked. */

import {
  type ColumnType,
  type Field,
  type FieldPath,
  fieldsAlong,
  formatColumnType,
  formatFieldPath,
  holdableRange,
  innermostType,
  joinRanges,
  NO_NUMBERS,
  type NumberRange,
  typeForNumbers,
  withInnermostType,
} from '@weir/columns';
import type { Misfits } from '@weir/formats';
import { CREATED_ENTRY, type RescuedValues } from '@weir/ledger';
import {
  alterCommand,
  growsMap,
  innerFields,
  isSameShape,
  storedNumbers,
  withFields,
} from '@weir/maintenance';
import { type EncodedRecords, type ReplicaStop, type Widening, widerType } from '@weir/rows';
import { hasCode, isTransient, WeirError } from '@weir/runtime';
import { type Definition, isLockedError, type MaintenanceOptions, type Snapshot } from '@weir/table';
import type { TableAccess } from '../environment.ts';
import type { PipelineTable } from '../pipeline-table.ts';
import { followSource } from '../replica/follow-source.ts';
import { alterColumns } from './alter-columns.ts';

/** Finding that a table is too large lists its files, which no batch should pay for again soon. */
const RETRY_AFTER_MS = 3_600_000;

/** Why a column keeps its type. */
interface Refusal {
  readonly reason: string;
  readonly isInexact?: boolean;
}

export class Widener {
  /**
   * By column: numbers that it is known to hold, or was widened for. A later type must hold them too, or two
   * values of one batch could send it back and forth for ever.
   */
  private readonly held = new Map<string, NumberRange>();
  private readonly refusedUntilMs = new Map<string, number>();

  constructor(
    private readonly table: PipelineTable,
    private readonly access: TableAccess,
    private readonly dryRun: boolean = false,
  ) {}

  /** Answers or stops as `widen` would, and writes nothing. */
  rehearse(widenings: readonly Widening[]): Promise<boolean> {
    return new Widener(this.table, this.access, true).widen(widenings);
  }

  /**
   * Whether the table's columns have changed, so that the records must be shaped again. Stops the pipeline if one
   * that must change cannot. Columns that the table lacks are left to the caller.
   */
  async widen(widenings: readonly Widening[]): Promise<boolean> {
    let hasChanged = false;
    for (const widening of widenings) {
      const { path, from } = widening;
      const field = this.table.snapshot && fieldsAlong(this.table.snapshot.fields, path)?.at(-1);
      if (!field || (hasChanged && formatColumnType(field.type) !== formatColumnType(from))) continue;
      if ('type' in widening) await this.follow(path, field.type, widening.type, widening.cause);
      if ('type' in widening || (await this.makeRoom(widening))) hasChanged = true;
    }
    return hasChanged;
  }

  /**
   * For a batch that ended before a record. Whether the table has changed so that the record may now fit.
   * Stops the pipeline at a change of the source's columns that the table cannot follow.
   */
  async makeWayFor({ change }: ReplicaStop, widenings: readonly Widening[]): Promise<boolean> {
    const { table } = this;
    if (!change) return this.widen(widenings);
    const { widenUpToBytes, compression } = table.config.table;
    const maxBytes = reasonToLeave((await table.refresh())!) ? 0 : widenUpToBytes;
    const options = { ...this.options, maxBytes, compression, onProgress: this.access.onMergeProgress };
    try {
      await followSource(table, change, (alteration) => alterColumns(table.main, alteration, options));
    } finally {
      await table.refresh();
    }
    return true;
  }

  /** As `rehearse`, for `makeWayFor`. */
  rehearseWayFor(stop: ReplicaStop, widenings: readonly Widening[]): Promise<boolean> {
    return new Widener(this.table, this.access, true).makeWayFor(stop, widenings);
  }

  /** What to count for values that stay in `_rescued`. */
  remedyFor(misfits: Misfits, fields: readonly Field[]): RescuedValues {
    const { count, numbers, areAllNumbers } = misfits;
    const column = formatFieldPath(misfits.column);
    const range = numbers.reduce(joinRanges, this.held.get(column) ?? NO_NUMBERS);
    // A column that this commit adds has the best type for its batch already, so no numeric type holds these too.
    const isStored = fieldsAlong(this.table.snapshot?.fields ?? [], misfits.column) !== undefined;
    const current = areAllNumbers && isStored ? fieldsAlong(fields, misfits.column)!.at(-1)!.type : undefined;
    const leaf = current && typeForNumbers(range, innermostType(current));
    const type = leaf ? withInnermostType(current, leaf) : misfits.type;
    return { column, count, type: column === '' ? '' : formatColumnType(type) };
  }

  async follow(
    path: FieldPath,
    from: ColumnType,
    type: ColumnType,
    cause: string,
    isOfSchema = true,
  ): Promise<void> {
    // Records of the earlier schema may still come, and must then fit.
    const refusal = await this.retype(path, from, type, isOfSchema);
    if (!refusal) return;
    const column = formatFieldPath(path);
    const message = `The field ${column} is ${cause}, but its column is ${formatColumnType(from)} and cannot follow: ${refusal.reason}`;
    const command = alterCommand(
      this.table.config.table.location,
      column,
      refusal.isInexact ? 'string' : formatColumnType(type),
    );
    throw new WeirError('stop', 'incompatible_schema', message, {
      hint: `${switchOffFirst(this.table.snapshot!)}Change it, and start again: ${command}${isBinary(type) && !refusal.isInexact ? ' --utf8' : ''}`,
    });
  }

  private async makeRoom(
    widening: Widening & { readonly numbers: readonly NumberRange[] },
  ): Promise<boolean> {
    const { table, held, refusedUntilMs } = this;
    const { path, from } = widening;
    const column = formatFieldPath(path);
    if (table.env.clock.nowMs() < (refusedUntilMs.get(column) ?? 0)) return false;
    // The stored numbers are read only if the likeliest type does not hold them.
    for (const knowsStored of [false, true]) {
      const { snapshot, plan } = await table.state();
      const wider = widerType(plan, widening, held.get(column));
      if (!wider) return false;
      const refusal = await this.retype(path, from, wider.type);
      if (!refusal) held.set(column, wider.range);
      if (!refusal) return true;
      if (knowsStored || !refusal.isInexact) {
        refusedUntilMs.set(column, table.env.clock.nowMs() + RETRY_AFTER_MS);
        table.logger.warn(
          `The column ${column} is not widened to ${formatColumnType(wider.type)}: ${refusal.reason}`,
        );
        break;
      }
      const stored = await storedNumbers(table.main, (await table.refresh()) ?? snapshot, path, this.options);
      held.set(column, holdableRange(stored, [held.get(column) ?? NO_NUMBERS]));
    }
    return false;
  }

  /** Undefined once the column no longer has the type `from`, whoever changed it. */
  private async retype(
    path: FieldPath,
    from: ColumnType,
    type: ColumnType,
    takesAnyText = false,
  ): Promise<Refusal | undefined> {
    const { table, access } = this;
    const { widenUpToBytes, compression } = table.config.table;
    const reason = widenUpToBytes === 0 ? 'widenUpTo is 0' : reasonToLeave(table.snapshot!);
    // New fields alone change no type, so they are added wherever no file needs a rewrite.
    if (reason && !isSameShape(from, type)) return { reason };
    const maxBytes = reason ? 0 : widenUpToBytes;
    try {
      const outcome = await alterColumns(
        table.main,
        { types: [{ path, from, type, takesAnyText, isUtf8: isBinary(type) }] },
        {
          ...this.options,
          operation: 'WIDEN COLUMN',
          maxBytes,
          compression,
          onProgress: access.onMergeProgress,
        },
      );
      if (outcome.kind === 'too-large')
        return { reason: reason ?? `that would rewrite more than widenUpTo (${maxBytes} bytes)` };
      if (outcome.kind === 'altered' && !this.dryRun)
        table.logger.info(`The column ${formatFieldPath(path)} is now ${formatColumnType(type)}`, {
          files: outcome.filesRemoved,
        });
      await table.refresh();
      return undefined;
    } catch (error) {
      if (isLockedError(error)) await table.refresh();
      if (!(error instanceof WeirError) || isTransient(error) || isLockedError(error)) throw error;
      const isInexact = hasCode(error, 'value_would_change');
      if (
        isInexact ||
        ['cannot_alter', 'unsupported_table', 'append_only'].includes((error as WeirError).code)
      )
        return { reason: (error as WeirError).message, isInexact };
      throw error;
    }
  }

  private get options(): MaintenanceOptions {
    const { clock, random } = this.table.env;
    return { clock, random, signal: this.access.signal, dryRun: this.dryRun };
  }
}

/** What must change before the records can be committed. New fields inside a map need a rewrite, as new types do. */
export function wideningsFor(
  table: Definition,
  { widenings, schemaChange }: EncodedRecords,
): readonly Widening[] {
  // Only the new fields are listed, so that another process's change to the others stands. The alteration gives ids.
  const added = (from: ColumnType | undefined, to: ColumnType): ColumnType =>
    withFields(to, (fields) =>
      fields.flatMap((field) => {
        const known = from && innerFields(from).find(({ name }) => name === field.name)?.type;
        const type = added(known, field.type);
        return known && innerFields(type).length === 0 ? [] : { ...table.format.asNewField(field), type };
      }),
    );
  const within = (known: readonly Field[], wanted: readonly Field[], parent: FieldPath): Widening[] =>
    known.flatMap(({ name, type: from }): Widening[] => {
      const type = wanted.find((each) => each.name === name)?.type ?? from;
      const path = [...parent, name];
      if (!growsMap(from, type)) return within(innerFields(from), innerFields(type), path);
      return [{ path, from, type: added(from, type), cause: `now ${formatColumnType(type)}` }];
    });
  return schemaChange ? [...widenings, ...within(table.fields, schemaChange.fields, [])] : widenings;
}

function isBinary(type: ColumnType): boolean {
  return innermostType(type).kind === 'binary';
}

/** Others depend on such a table's files staying as they are. */
function reasonToLeave(snapshot: Snapshot): string | undefined {
  if (!snapshot.txns.has(CREATED_ENTRY)) return 'Weir did not create the table';
  if (snapshot.isAppendOnly) return 'the table is append-only';
  return snapshot.hasChangeFeed ? 'the table has a change data feed' : undefined;
}

/** An alteration that rewrites files is refused while either of these is on. */
function switchOffFirst({ isAppendOnly, hasChangeFeed, format: { propertyNames } }: Definition): string {
  const names = [isAppendOnly && propertyNames.appendOnly, hasChangeFeed && propertyNames.changeFeed].filter(
    Boolean,
  );
  return names.length > 0 ? `Set ${names.join(' and ')} to false for now. ` : '';
}

/** Retypes inferred columns as a schema would. Stops if one cannot follow. */
export async function followTypes(
  table: PipelineTable,
  wanted: readonly { readonly path: FieldPath; readonly type: ColumnType }[],
): Promise<void> {
  for (const { path, type } of wanted) {
    const from = fieldsAlong(table.snapshot!.fields, path)!.at(-1)!.type;
    await table.widener.follow(path, from, type, `${formatColumnType(type)} in the file`, false);
  }
}
