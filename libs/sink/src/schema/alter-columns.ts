/** Alters a table, and keeps its counts of rescued values true in the same commit. */
import {
  type FieldPath,
  formatColumnType,
  formatFieldPath,
  innermostType,
  parseFieldPath,
  withInnermostType,
} from '@weir/columns';
import {
  clearRescued,
  countRescued,
  emptyLedgerChange,
  type Ledger,
  type LedgerChange,
  noteDropped,
  rescuedValues,
} from '@weir/ledger';
import {
  type Alteration,
  type AlterOptions,
  type AlterOutcome,
  alterTable,
  droppedFields,
  isWithin,
  renamedPath,
  type StillRescued,
} from '@weir/maintenance';
import type { Table } from '@weir/table';

export function alterColumns(
  table: Table,
  alteration: Alteration,
  options: Omit<AlterOptions, 'ledgerFor'>,
): Promise<AlterOutcome> {
  return alterTable(table, alteration, {
    ...options,
    ledgerFor: (snapshot, stillRescued) => {
      const { txns } = snapshot;
      const change = recount(txns, alteration, stillRescued);
      // The table's own list has the names that fields have in messages, and this commit may shorten it.
      noteDropped(change, txns, [...droppedFields(snapshot), ...(alteration.drops ?? [])]);
      return change;
    },
  });
}

function recount(txns: Ledger, alteration: Alteration, stillRescued: readonly StillRescued[]): LedgerChange {
  const { types = [], renames = [], drops = [] } = alteration;
  const change = emptyLedgerChange();
  const isAmong = (paths: readonly FieldPath[], path: FieldPath): boolean =>
    paths.some((each) => isWithin(path, each));
  const ended = [...drops, ...types.map(({ path }) => path)];
  const named = [...ended, ...renames.map(({ path }) => path)];
  const cleared = columnsCounted(txns)
    .filter((column) => isAmong(named, parseFieldPath(column)))
    .flatMap((column) => clearRescued(change, txns, column).filter((each) => each.column === column));
  const renamed = cleared
    .filter(({ column }) => !isAmong(ended, parseFieldPath(column)))
    .map((each) => ({ ...each, column: formatFieldPath(renamedPath(parseFieldPath(each.column), renames)) }));
  const left = stillRescued.map(({ path, count }, index) => {
    const { type } = types[index]!;
    const isText = ['string', 'struct'].includes(innermostType(type).kind);
    const text = isText ? 'string' : formatColumnType(withInnermostType(type, { kind: 'string' }));
    return { column: formatFieldPath(path), type: text, count };
  });
  countRescued(change, txns, [...renamed, ...left.filter(({ count }) => count > 0)]);
  return change;
}

function columnsCounted(txns: Ledger): string[] {
  return rescuedValues(txns).flatMap(({ column }) => column || []);
}
