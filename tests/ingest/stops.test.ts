import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { createTopic, describeWith, eventually, runPython, startWeir, uniqueName } from '../support/index.ts';
import { catchUp, configOf, logLines, pipelineOf, weir } from './pipelines.ts';

const FEATURE_ENTRY = JSON.stringify({
  protocol: { minReaderVersion: 1, minWriterVersion: 7, writerFeatures: ['notYetInvented'] },
});

/** What befalls a pipeline that has two records in its table, and what its message must then say. */
const MISHAPS = {
  kafka_data_lost: {
    says: /offsets 2-3\b/,
    befall: async ({ topic, send }) => {
      await send([{ id: 3 }, { id: 4 }, { id: 5 }]);
      await topic.deleteRecords(0, 4);
    },
  },
  topic_replaced: {
    says: /created again/,
    befall: async ({ topic, send }) => {
      await topic.delete();
      await createTopic({ name: topic.name });
      await send([{ id: 1 }, { id: 2 }, { id: 3 }]);
    },
  },
  pipeline_renamed: {
    says: /would repeat rows/,
    befall: ({ config }) => Object.assign(config, { name: uniqueName() }),
  },
  table_has_rows: {
    says: /startFrom/,
    befall: async ({ config }) =>
      Object.assign(config, { name: uniqueName(), source: { topic: (await createTopic()).name } }),
  },
  bad_record: {
    says: /offset 2: .*\bid\b/,
    befall: ({ config, send }) => {
      config.onBadRecord = 'stop';
      return send([{ id: 'three' }]);
    },
  },
  table_replaced: {
    says: /dead letters .* are ahead/,
    befall: ({ location }) => rmSync(join(location, '_delta_log'), { recursive: true }),
  },
  unsupported_table: {
    says: /notYetInvented/,
    befall: ({ location }) =>
      writeFileSync(join(location, '_delta_log/00000000000000000002.json'), FEATURE_ENTRY),
  },
  txn_retention: {
    says: /setTransactionRetentionDuration/,
    inDeltaRs: 'alter.set_table_properties({"delta.setTransactionRetentionDuration": "interval 1 day"})',
  },
  foreign_restore: { says: /Another engine restored/, inDeltaRs: 'restore(0)' },
};

describeWith(['kafka', 'python'], 'pipelines that an operator must decide about', () => {
  const pipelines = {};

  beforeAll(async () => {
    const table = { columns: { id: 'int' } };
    const script = ['from deltalake import DeltaTable'];
    for (const code of Object.keys(MISHAPS))
      pipelines[code] = await pipelineOf([{ id: 1 }, code === 'table_replaced' ? '{' : { id: 2 }], { table });
    await catchUp(Object.values(pipelines));
    for (const [code, { befall, inDeltaRs }] of Object.entries(MISHAPS)) {
      if (inDeltaRs) script.push(`DeltaTable(${JSON.stringify(pipelines[code].location)}).${inDeltaRs}`);
      else await befall(pipelines[code]);
    }
    await runPython(script.join('\n'));
  });

  it('each stop with their cause and the next move, and the service exits 3 when all have', async () => {
    const { stderr } = await weir(['ingest', '-c', configOf(...Object.values(pipelines))], 3);
    const errors = logLines(stderr).filter(({ level }) => level === 'error');
    for (const [code, { says }] of Object.entries(MISHAPS)) {
      const line = errors.find(({ pipeline }) => pipeline === pipelines[code].config.name);
      expect.soft(line, code).toMatchObject({ code, hint: expect.any(String) });
      expect.soft(JSON.stringify(line)).toMatch(says);
    }
  });

  it('make a run that must end exit 3, once the others have caught up', async () => {
    const healthy = await pipelineOf([{ id: 1 }]);
    await catchUp([pipelines.kafka_data_lost, healthy], 3);
    expect(await healthy.topic.groupOffsets(`weir-${healthy.config.name}`)).toEqual([1]);
  });

  it('leave the other pipelines of a service running', async () => {
    const healthy = await pipelineOf([], { flush: { interval: '100ms' } });
    const service = startWeir(['ingest', '-c', configOf(pipelines.topic_replaced, healthy)]);
    await service.waitForLine('topic_replaced');
    await healthy.send([{ id: 1 }]);
    await eventually(async () =>
      expect(await healthy.topic.groupOffsets(`weir-${healthy.config.name}`)).toEqual([1]),
    );
    expect(await service.stop()).toMatchObject({ code: 0 });
  });
});
