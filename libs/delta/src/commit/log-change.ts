/** A change in the actions of the Delta log. */
import { type Change, isDraft, type Snapshot } from '@weir/table';
import { type AddFile, type Metadata, type Protocol, type RemoveFile, removeOf } from '../actions.ts';
import { type DeltaDefinition, isSame } from '../delta-definition.ts';

export interface LogChange extends Omit<Change, 'definition' | 'onlyMovesRows' | 'adds' | 'removes'> {
  readonly protocol?: Protocol | undefined;
  readonly metadata?: Metadata | undefined;
  readonly adds?: readonly AddFile[];
  readonly removes?: readonly RemoveFile[];
}

/** `base` is a draft for the first commit, which must state the whole definition. */
export function logChangeOf(base: Snapshot, change: Change, nowMs: number): LogChange {
  const { definition = isDraft(base) ? base : undefined, onlyMovesRows, adds, removes, ...rest } = change;
  const { protocol, metadata } = (definition ?? {}) as Partial<DeltaDefinition>;
  const dataChange = !onlyMovesRows;
  return {
    ...rest,
    protocol: protocol && (isDraft(base) || !isSame(protocol, base.protocol)) ? protocol : undefined,
    metadata,
    adds: adds?.map((file) => ({ ...file, dataChange })) ?? [],
    removes: removes?.map((file) => removeOf(file, { nowMs, dataChange })) ?? [],
  };
}
