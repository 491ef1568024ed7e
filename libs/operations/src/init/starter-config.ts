/** The text of a first weir.yaml. */

import { TOPIC_PLACEHOLDER } from '@weir/config';
import { Document, type Node, visit } from 'yaml';
import type { DetectedFormat } from '../check/detect-format.ts';
import type { Database } from './database.ts';
import type { InitOptions } from './init.ts';

interface Records {
  readonly fieldNames: readonly string[];
  /** Without one, Kafka's time partitions the table. */
  readonly timeField: string | undefined;
  readonly warnings: readonly string[];
}

export type Sampled = DetectedFormat & (Records | Database);

const MAX_NAME_LENGTH = 63;

export function starterConfig(options: InitOptions, sampled?: Sampled): string {
  const { brokers, schemaRegistry } = options;
  const formats = {
    format: sampled?.format === 'json' ? undefined : sampled?.format,
    envelope: sampled?.envelope === 'none' ? undefined : sampled?.envelope,
  };
  const isDatabase = sampled !== undefined && 'keyless' in sampled;
  const pipeline = isDatabase
    ? replicaPipeline(options, formats, sampled)
    : {
        name: pipelineName(options.topic),
        source: { topic: options.topic, ...formats },
        table: { location: options.table, ...(sampled && layout(sampled)) },
      };
  const document = new Document({
    kafka: brokers === undefined ? undefined : { brokers },
    schemaRegistry: schemaRegistry === undefined ? undefined : { url: schemaRegistry },
    pipelines: [pipeline],
  });
  document.commentBefore = sampled?.warnings.map((text) => ` ${text.replace(/\s/g, ' ')}`).join('\n') || null;
  if (document.getIn(['pipelines', 0, 'write', 'mode']) === 'upsert') {
    (document.getIn(['pipelines', 0, 'write']) as Node).commentBefore =
      " The key is the Kafka key, which is the source table's primary key.";
  }
  // Names and addresses from outside must not be expanded when the file is loaded.
  visit(document, {
    Scalar(key, node): void {
      if (key !== 'key' && typeof node.value === 'string')
        node.value = node.value.replaceAll('${', () => '$${');
    },
  });
  (document.getIn(['pipelines', 0, 'table']) as Node).commentBefore =
    ' Every field gets a column as it arrives; weir check shows them. Declare one only to enforce its type.';
  return document.toString({ lineWidth: 0 });
}

/** No column is declared: only the events' schema can state a scale or a unit. */
function replicaPipeline(
  { topic, table }: InitOptions,
  formats: object,
  { prefix, pattern, exclude, keyless }: Database,
): object {
  if (prefix === undefined) {
    const write = { mode: keyless.length > 0 ? 'append' : 'upsert' };
    return { name: pipelineName(topic), source: { topic, ...formats }, table: { location: table }, write };
  }
  const location = table.includes(TOPIC_PLACEHOLDER)
    ? table
    : `${table.replace(/\/$/, '')}/${TOPIC_PLACEHOLDER}`;
  const histories = keyless.map((name) => [name, { write: { mode: 'append' } }]);
  return {
    name: pipelineName(prefix),
    source: { pattern, exclude: exclude.length > 0 ? exclude : undefined, ...formats },
    table: { location },
    write: { mode: 'upsert' },
    overrides: histories.length > 0 ? Object.fromEntries(histories) : undefined,
  };
}

function pipelineName(topic: string): string {
  const label = topic
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, MAX_NAME_LENGTH);
  return label.replace(/^-|-$/g, '') || 'default';
}

/** A partition for each day lets the compactor seal and merge. A declared type is a contract, so no other is declared. */
function layout({ fieldNames, timeField }: Records): object {
  const taken = new Set(fieldNames.map((name) => name.toLowerCase()));
  let day = 'day';
  while (taken.has(day)) day = `event_${day}`;
  // A record whose time is absent or odd must still be a row.
  const from =
    timeField === undefined
      ? '$timestamp'
      : `coalesce(try_cast(\`${timeField.replaceAll('`', '``')}\` AS timestamp), $timestamp)`;
  return { columns: { [day]: { type: 'date', from } }, partitionBy: [day], unknownFields: 'add' };
}
