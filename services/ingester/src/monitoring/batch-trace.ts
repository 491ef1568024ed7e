/** One trace for each micro-batch. It holds names, offsets and counts: never a record's contents or an error's text. */
import {
  type Attributes,
  type Link,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  TraceFlags,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { parseTraceParent } from '@opentelemetry/core';
import type { PipelineConfig } from '@weir/config';
import type { BatchContents, BatchReport, BatchWatcher } from '../observer.ts';

const MAX_LINKS = 16;

export const MESSAGING: Attributes = { 'messaging.system': 'kafka', 'messaging.operation.name': 'process' };

export function traceBatch(
  tracer: Tracer,
  { name, source, table }: PipelineConfig,
  startMs: number,
): BatchWatcher {
  const topic = source!.topics.length === 1 ? source!.topics[0] : undefined;
  const attributes = {
    ...MESSAGING,
    'messaging.operation.type': 'process',
    'messaging.consumer.group.name': source!.groupId,
    ...(topic && { 'messaging.destination.name': topic }),
    'weir.pipeline': name,
    'weir.table': table.location,
  };
  const root = tracer.startSpan(topic ? `process ${topic}` : 'process', {
    kind: SpanKind.CONSUMER,
    startTime: new Date(startMs),
    attributes,
  });
  const { traceId, traceFlags } = root.spanContext();
  const onEnd = ({ stages, outcome, contents, endMs }: BatchReport): void => {
    const parent = trace.setSpan(ROOT_CONTEXT, root);
    for (const stage of stages) {
      tracer
        .startSpan(stage.stage, { startTime: new Date(stage.startMs) }, parent)
        .end(new Date(stage.endMs));
    }
    root.setAttribute('weir.outcome', outcome.kind === 'overtaken' ? 'superseded' : outcome.kind);
    if (contents !== undefined) root.setAttributes(attributesOf(contents)).addLinks(producerLinks(contents));
    if (outcome.kind === 'committed') root.setAttribute('weir.table.version', outcome.version);
    if (outcome.kind === 'failed') {
      root.setAttribute('error.type', outcome.code).setStatus({ code: SpanStatusCode.ERROR });
    }
    root.end(new Date(endMs));
  };
  // The log must not point to a trace that was never exported.
  return { traceId: traceFlags & TraceFlags.SAMPLED ? traceId : undefined, onEnd };
}

function attributesOf({ counts, inputBytes, outputBytes, files }: BatchContents): Attributes {
  const { rows, deadLetters, tombstones, filtered } = counts;
  return {
    'messaging.batch.message_count': rows + deadLetters + tombstones + filtered,
    'weir.rows': rows,
    'weir.dead_letters': deadLetters,
    'weir.input_bytes': inputBytes,
    'weir.output_bytes': outputBytes,
    'weir.files': files,
  };
}

/** Spread evenly over the batch. A header that is no valid `traceparent` is dropped whole. */
function producerLinks({ heads }: BatchContents): Link[] {
  const links = heads.flatMap(({ topic, partition, traceparent }): Link[] => {
    const context = traceparent === undefined ? null : parseTraceParent(traceparent);
    const attributes = {
      'messaging.destination.name': topic,
      'messaging.destination.partition.id': String(partition),
    };
    return context === null ? [] : [{ context: { ...context, isRemote: true }, attributes }];
  });
  const step = Math.ceil(links.length / MAX_LINKS);
  return links.filter((_, index) => index % step === 0);
}
