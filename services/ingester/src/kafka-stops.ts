/** The ways in which Kafka can stop matching the table. All but a missing topic need an operator's decision. */
import { formatFieldPath } from '@weir/columns';
import { type PipelineConfig, selectorOf } from '@weir/config';
import { partitionName, type TopicPartition } from '@weir/kafka';
import { alterTableCommand } from '@weir/maintenance';
import { type BadRecord, NO_PRIMARY_KEY } from '@weir/rows';
import { WeirError } from '@weir/runtime';

function reset(pipeline: PipelineConfig, topic: string, to: string): string {
  return `weir offsets reset -p ${selectorOf(pipeline)} --topic ${topic} --to ${to}`;
}

/** With none `missing`, it is the pattern that finds nothing. */
export function topicMissing(
  { source }: PipelineConfig,
  missing: readonly string[],
  suggestion = '',
): WeirError {
  const message =
    missing.length > 0
      ? `Topic ${missing.join(', ')} does not exist yet`
      : `No topic matches ${source!.pattern} yet`;
  return new WeirError('transient', 'kafka_topic_missing', message + suggestion);
}

export function topicReplaced(pipeline: PipelineConfig, topic: string): WeirError {
  const message = `Topic ${topic} is not the one that the table has offsets for: it was deleted and created again, or this is another cluster`;
  return new WeirError('stop', 'topic_replaced', message, {
    hint: `To read the new topic from its beginning: ${reset(pipeline, topic, 'earliest')}`,
  });
}

export function recordsExpired(
  pipeline: PipelineConfig,
  at: TopicPartition,
  nextOffset: bigint,
  logStart: bigint,
): WeirError {
  const message = `Kafka no longer has ${partitionName(at)} offsets ${nextOffset}-${logStart - 1n}, which the table does not hold yet`;
  return new WeirError('stop', 'kafka_data_lost', message, {
    hint: `To go on without them: ${reset(pipeline, at.topic, `${at.partition}=${logStart}`)}`,
  });
}

export function logTruncated(
  pipeline: PipelineConfig,
  at: TopicPartition,
  nextOffset: bigint,
  logEnd: bigint,
): WeirError {
  const message = `The table holds ${partitionName(at)} up to offset ${nextOffset - 1n}, but Kafka's next offset is ${logEnd}: the partition was truncated or replaced`;
  return new WeirError('stop', 'kafka_log_truncated', message, {
    hint: `Find where the new records begin, then: ${reset(pipeline, at.topic, `${at.partition}=OFFSET`)}`,
  });
}

export function badRecord(pipeline: PipelineConfig, bad: BadRecord): WeirError {
  if (bad.hint) return new WeirError('stop', bad.fault.code, bad.fault.message, { hint: bad.hint });
  const skip = reset(pipeline, bad.topic, `${bad.partition}=${bad.offset + 1n}`);
  const place = `${partitionName(bad)} offset ${bad.offset}`;
  if (bad.key?.length === 0)
    return new WeirError('stop', 'no_key', `The event at ${place} has no Kafka key`, {
      hint: NO_PRIMARY_KEY,
    });
  if (bad.key) {
    const drops = (bad.droppedKey ?? []).map((name) => ['--drop', formatFieldPath([name])] as const);
    const command = alterTableCommand(pipeline.table.location, [['--key', bad.key.join(',')], ...drops]);
    const message = `The event at ${place} has the primary key (${bad.key.join(', ')}), which is not the table's key`;
    return new WeirError('stop', 'primary_key_changed', message, {
      hint: `To follow the source: ${command}\nIf the connector was behind when the key changed, take a snapshot afterwards.`,
    });
  }
  if (bad.stopsReplica) {
    const message = `The event at ${place} cannot be applied, so the table would differ from its source: ${bad.fault.message}`;
    return new WeirError('stop', 'event_not_applied', message, {
      hint: `Mend the cause, or skip the event and have the source send its row again: ${skip}`,
    });
  }
  return new WeirError('stop', 'bad_record', `Bad record at ${place}: ${bad.fault.message}`, {
    hint: `Change the columns, set onBadRecord: dead-letter, or skip it: ${skip}`,
  });
}
