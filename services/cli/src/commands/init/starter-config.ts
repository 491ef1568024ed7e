/** The text of a first weir.yaml. */
import { type Field, formatColumnType } from '@weir/columns';
import type { DetectedFormat } from '@weir/preview';
import { Document, type Node, visit } from 'yaml';
import type { InitOptions } from './run.ts';

export interface Sampled extends DetectedFormat {
  readonly fields: readonly Field[];
  readonly records: number;
}

const MAX_NAME_LENGTH = 63;
const WEIR_COLUMN = /^_(rescued|kafka_\w+|op|position)$/;

export function starterConfig(
  { brokers, topic, table, schemaRegistry }: InitOptions,
  sampled?: Sampled,
): string {
  const fields = sampled?.fields.filter(({ name }) => !WEIR_COLUMN.test(name)) ?? [];
  const source = {
    topic,
    format: sampled?.format === 'json' ? undefined : sampled?.format,
    envelope: sampled?.envelope === 'none' ? undefined : sampled?.envelope,
  };
  const document = new Document({
    kafka: brokers === undefined ? undefined : { brokers },
    schemaRegistry: schemaRegistry === undefined ? undefined : { url: schemaRegistry },
    pipelines: [
      {
        name: pipelineName(topic),
        source,
        table: {
          location: table,
          ...(fields.length > 0 && layout(fields, sampled?.envelope === 'debezium')),
        },
      },
    ],
  });
  // Names and addresses from outside must not be expanded when the file is loaded.
  visit(document, {
    Scalar(key, node): void {
      if (key !== 'key' && typeof node.value === 'string')
        node.value = node.value.replaceAll('${', () => '$${');
    },
  });
  (document.getIn(['pipelines', 0, 'table']) as Node).commentBefore =
    fields.length > 0
      ? ` Columns are from the newest ${sampled?.records} records. Check them: a column's type is fixed once the table exists.`
      : ' There were no records to take columns from, so they will be added as records arrive.';
  return document.toString({ lineWidth: 0 });
}

function pipelineName(topic: string): string {
  const label = topic
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, MAX_NAME_LENGTH);
  return label.replace(/^-|-$/g, '') || 'default';
}

/** A partition for each day lets the compactor seal and merge. */
function layout(fields: readonly Field[], isHistory: boolean): object {
  const taken = new Set(fields.map(({ name }) => name.toLowerCase()));
  let day = 'day';
  while (taken.has(day)) day = `event_${day}`;
  // A row's own times say nothing of when it changed, so a history partitioned by one would never seal.
  const time = isHistory ? undefined : fields.find(({ type }) => type.kind === 'timestamp')?.name;
  const from =
    time === undefined
      ? '$timestamp'
      : /^[a-z_]\w*$/i.test(time)
        ? time
        : `\`${time.replaceAll('`', '``')}\``;
  const columns = new Map<string, string | object>(
    fields.map(({ name, type }) => [name, formatColumnType(type)]),
  );
  return { columns: columns.set(day, { type: 'date', from }), partitionBy: [day] };
}
