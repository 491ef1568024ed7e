/** After a lost correction, the dead-letter table may still hold records that are rows, or hold one twice. */
import { columnFromValues, type Value } from '@weir/columns';
import { type ColumnPath, findColumn, findRows } from '@weir/merge';
import { ITEM_FIELD } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { PipelineTable } from '@weir/sink';
import type { KafkaLetter } from './as-records.ts';

const POSITION = ['topic', 'partition', 'offset'] as const;

/** One letter for each Kafka position that has no row. */
export async function withoutRecovered(
  table: PipelineTable,
  letters: readonly KafkaLetter[],
): Promise<KafkaLetter[]> {
  const { snapshot } = await table.state();
  const columns = POSITION.flatMap((part) => findColumn(snapshot.fields, `_kafka_${part}`) ?? []);
  if (columns.length < POSITION.length) {
    const message = `A correction of the dead letters of ${table.config.table.location} was lost, and the table has no _kafka columns to show which of them are rows already`;
    throw new WeirError('stop', 'correction_lost', message, {
      hint: 'Send the records that the table lacks to Kafka again: weir dead-letters list shows them all.',
    });
  }
  const itemColumn = findColumn(snapshot.fields, ITEM_FIELD.name);
  const ofRecords = await withoutRows(
    table,
    letters.filter(({ item }) => !item),
    columns,
  );
  const ofItems = letters.filter(({ item }) => item);
  return [
    ...ofRecords,
    ...(itemColumn ? await withoutRows(table, ofItems, [...columns, itemColumn]) : ofItems),
  ];
}

async function withoutRows(
  table: PipelineTable,
  letters: readonly KafkaLetter[],
  columns: readonly ColumnPath[],
): Promise<KafkaLetter[]> {
  if (letters.length === 0) return [];
  const { snapshot } = await table.state();
  const placeOf = (letter: KafkaLetter): Value[] => [
    ...POSITION.map((part) => letter[part]),
    letter.item?.index ?? null,
  ];
  const single = [...new Map(letters.map((letter) => [placeOf(letter).join(':'), letter])).values()];
  const keys = columns.map(({ type }, index) =>
    columnFromValues(
      type,
      single.map((letter) => placeOf(letter)[index]!),
    ),
  );
  const { found } = await findRows(table.mergeContext, snapshot, columns, keys);
  const stored = new Set(found.flatMap((each) => [...each.keys]));
  return single.filter((_, index) => !stored.has(index));
}
