/** Presents dead letters as the Kafka records that they were, so that they take the same way as any other. */
import { cursorOf } from '@weir/kafka';
import { BY_TRANSFORM, type ForEachRecord, type Selection } from '@weir/rows';
import type { DeadLetter } from './letters.ts';

export type KafkaLetter = DeadLetter & {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
  /** For one that was made from Kafka's record: the id that it has in the table if it is partial there. */
  readonly partialId?: string | undefined;
};

export function isFromKafka(letter: DeadLetter): letter is KafkaLetter {
  return letter.topic !== null && letter.partition !== null && letter.offset !== null;
}

export function recordName({
  topic,
  partition,
  offset,
}: Pick<DeadLetter, 'topic' | 'partition' | 'offset'>): string {
  return `${topic}:${partition}:${offset}`;
}

/** The dead letters of a record's items become one record. `onFound` hears of each whose item it still has. */
export function asRecords(
  letters: readonly KafkaLetter[],
  onFound: (letter: KafkaLetter) => void = () => {},
): ForEachRecord {
  const siblings = new Map<string, Map<number, KafkaLetter>>();
  const firsts = letters.filter((letter) => {
    if (!letter.item) return true;
    const earlier = siblings.get(recordName(letter));
    siblings.set(recordName(letter), (earlier ?? new Map()).set(letter.item.index, letter));
    return !earlier;
  });
  const selectionOf = (letter: KafkaLetter): Selection => {
    const items = siblings.get(recordName(letter))!;
    const has = (index: number): boolean => {
      if (items.has(index)) onFound(items.get(index)!);
      return items.has(index);
    };
    if (letter.item!.splitBy !== BY_TRANSFORM) return { has };
    const returned = [...items].map(
      ([index, { item, isPartial }]) => [index, { json: item!.json, isPartial }] as const,
    );
    return { has, returned: new Map(returned) };
  };
  return (visit) => {
    for (const letter of firsts)
      visit(letter, letter.item ? { ...cursorOf(letter), selection: selectionOf(letter) } : cursorOf(letter));
  };
}
