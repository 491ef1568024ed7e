/** Finds the tables of a database among the topics of its Debezium connector. */
import type { PipelineConfig } from '@weir/config';
import type { RecordSlice } from '@weir/kafka';
import { inspectEvents } from '../check/connector-advice.ts';
import type { DetectedFormat } from '../check/detect-format.ts';

export interface TopicSample extends DetectedFormat {
  readonly slices: readonly RecordSlice[];
}

export interface Database {
  /** Undefined for a topic that is not named as Debezium names them, which then stands alone. */
  readonly prefix: string | undefined;
  readonly pattern: string | undefined;
  readonly exclude: readonly string[];
  /** Topics whose rows cannot be told apart by their Kafka key. */
  readonly keyless: readonly string[];
  readonly warnings: readonly string[];
}

/** A table's topic is PREFIX.SCHEMA.TABLE. Transaction, message, heartbeat and schema-change topics have fewer parts. */
const TABLE_PART = '\\.[^.]+\\..+';

const literally = (topic: string): string => topic.replaceAll('.', '\\.');

export function topicsUnder(prefix: string, names: readonly string[]): string[] {
  return names
    .filter((name) => name.startsWith(prefix) && new RegExp(`^${TABLE_PART}`).test(name.slice(prefix.length)))
    .sort();
}

export function prefixOf(topic: string): string | undefined {
  return /^(.+)\.[^.]+\.[^.]+$/.exec(topic)?.[1];
}

export async function surveyDatabase(
  prefix: string | undefined,
  topics: readonly string[],
  config: PipelineConfig,
  sample: (topic: string) => Promise<TopicSample>,
): Promise<Database> {
  const exclude: string[] = [];
  const keyless: string[] = [];
  const warnings: string[] = [];
  for (const topic of topics) {
    const { format, envelope, slices } = await sample(topic);
    if (slices.length === 0) continue;
    // The schema history's topic has any name that its owner chose, so only its records give it away.
    if (envelope !== 'debezium' || format !== config.source!.format) {
      exclude.push(literally(topic));
      warnings.push(`${topic} is left out: it does not hold change events like the others`);
      continue;
    }
    const { mayHaveKey, sourceTables, warnings: found } = await inspectEvents(slices, config);
    warnings.push(...found);
    if (mayHaveKey && sourceTables <= 1) continue;
    keyless.push(topic);
    const reason = mayHaveKey ? 'carries several source tables' : 'has no primary key';
    warnings.push(`${topic} ${reason}, so its table will hold every event, not the current rows`);
  }
  const pattern = prefix && `${literally(prefix)}${TABLE_PART}`;
  return { prefix, pattern, exclude, keyless, warnings: [...new Set(warnings)] };
}
