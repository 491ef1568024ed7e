/** Finds in a sample the field that says when each record happened. */
import type { Preview } from './preview-rows.ts';

const KAFKA_TIME = '_kafka_timestamp';
const NEARLY_ALL = 0.95;

/**
 * A timestamp that nearly every row has. Of several it is the one nearest to Kafka's time, since a time such as
 * an account's creation would spread each batch over years of partitions.
 */
export function eventTimeField({ fields, rows }: Preview): string | undefined {
  const kafkaTime = fields.findIndex(({ name }) => name === KAFKA_TIME);
  const candidates = fields.flatMap(({ name, type }, index) => {
    if (type.kind !== 'timestamp' || index === kafkaTime) return [];
    const distances = rows
      .filter((row) => typeof row[index] === 'bigint')
      .map((row) => Math.abs(Number(row[index]) - Number(row[kafkaTime])))
      .sort((a, b) => a - b);
    if (distances.length === 0 || distances.length < NEARLY_ALL * rows.length) return [];
    return { name, medianDistance: distances[distances.length >> 1]! };
  });
  return candidates.sort((a, b) => a.medianDistance - b.medianDistance)[0]?.name;
}
