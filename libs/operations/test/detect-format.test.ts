import { systemClock } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { MemoryKafka } from '../../kafka/test/memory/memory-kafka.ts';
import { detectFormat } from '../src/check/detect-format.ts';
import { sampleTopics } from '../src/check/sample.ts';

describe("a topic's format", () => {
  const registry = { schema: async (id) => (id === 7 ? { format: 'avro', text: '"string"' } : undefined) };
  const framed = (id) => Uint8Array.of(0, 0, 0, 0, id, 2, 97);
  async function detect(values, source = registry) {
    const kafka = new MemoryKafka(systemClock);
    kafka.createTopic('t', 1);
    kafka.partition({ topic: 't', partition: 0 }).append(values.map((value) => ({ value })));
    const { slices } = await sampleTopics(kafka, await kafka.describeTopics(['t']), (request) => request());
    return Object.values(await detectFormat(slices, source || undefined)).join(' ');
  }

  it('is that of most of its records', async () => {
    expect(await detect(['{"a":1}', 'oops', null, '{}'])).toBe('json none');
    expect(await detect(['a,b', 'c,d', '{}'])).toBe('raw none');
    expect(await detect(['{"schema":{},"payload":{"a":1}}'])).toBe('json connect');
    expect(await detect(['{"op":"c","after":{},"source":{}}'])).toBe('json debezium');
    expect(await detect([framed(7)])).toBe('avro none');
  });

  it('cannot be told without the registry that holds its schema', async () => {
    await expect(detect([framed(7)], false)).rejects.toMatchObject({ code: 'registry_needed' });
    await expect(detect([framed(8)])).rejects.toMatchObject({ code: 'unknown_schema' });
  });
});
