import { type Field, formatColumnType, innermostType } from '@weir/columns';
import { hashAsEntryValue } from '@weir/ledger';
import type { Encoding } from './encodings.ts';
import { isFilledByName } from './program-builder.ts';
import type { RowPlan } from './row-plan.ts';

/** Raise it when a release makes another row of the same record and config. */
const SHAPING_VERSION = 1;

/**
 * Stands for all that decides what a record's row holds. Inferred columns are left out: as they come and change,
 * a value only moves between its cell and `_rescued`. Tables store it, so its inputs never change unnoticed.
 */
export function shapingHash(plan: RowPlan): bigint {
  const { encodings, unknownFields, write } = plan;
  const rescues = unknownFields === 'add' || unknownFields === 'rescue';
  const contract = ({ name, type, reading }: Field): unknown[] => {
    if (reading?.isExact && rescues) return [];
    const inner = innermostType(type);
    if (inner.kind === 'struct') return [[name, inner.fields.flatMap(contract)]];
    return [[name, reading?.isExact ? null : formatColumnType(type)]];
  };
  return hashAsEntryValue(
    JSON.stringify([
      SHAPING_VERSION,
      [described(encodings.keys), described(encodings.values), encodings.areChangeEvents],
      [plan.timeZone, rescues, write?.mode, write?.isKafkaKey],
      plan.declared.map(({ name, type, from }) => [name, formatColumnType(type), from?.text]),
      plan.generated.map(({ name, sql }) => [name, sql]),
      plan.fields.filter((field) => isFilledByName(plan, field)).flatMap(contract),
    ]),
  );
}

/** Without a schema file's path, which differs from one machine to the next. */
function described(encoding: Encoding): unknown {
  if (encoding.kind !== 'file') return encoding.kind;
  const { format, text, references } = encoding.schema;
  return [format, text, references.map((each) => each.text), encoding.messageName];
}
