import { Readable } from 'node:stream';
import { loadFiles } from '@weir/loads';
import { optimizeTable, vacuumTable } from '@weir/maintenance';
import { describe, expect, it } from 'vitest';
import { access, time } from '../../libs/loads/test/depot.ts';
import { absenceRules } from '../../libs/operations/src/verify/rules.ts';
import { verifyPipeline } from '../../libs/operations/src/verify/verify.ts';
import { verdictText } from '../../services/cli/src/commands/verify.ts';
import { memoryWorld } from '../../services/ingester/test/world.ts';

function pipelineOf(write) {
  const world = memoryWorld();
  const settings = { write };
  const config = world.config(settings);
  const env = {
    ...time,
    logger: access.logger,
    openTable: (location) => world.open(world.storeAt(location)),
  };
  return {
    world,
    ingest(ids) {
      world.append(ids);
      return world.catchUp(settings);
    },
    overwrite: (replaceWhere, ids) =>
      loadFiles(env, {
        pipeline: config,
        request: { mode: 'overwrite', replaceWhere, sources: ['-'] },
        access,
        standardInput: () => Readable.from([Buffer.from(`id\n${ids.join('\n')}`)]),
      }),
    verify: () =>
      verifyPipeline({
        pipeline: 'main',
        tables: world.tables,
        cluster: world.kafka,
        rulesFor: (snapshot) => absenceRules({ config }, snapshot, Date.now()),
        retry: (request) => request(),
      }),
  };
}

describe.each([{ mode: 'append' }, { mode: 'dedupe', key: 'id' }, { mode: 'upsert', key: 'id' }])(
  'verify, after an overwrite of a table under $mode',
  (write) => {
    it('names the records whose rows went, and counts no loaded row as one of Kafka', async () => {
      const pipeline = pipelineOf(write);
      await pipeline.ingest([0, 1, 2, 3]);
      await pipeline.overwrite('id between 2 and 9', [8, 9]);
      await pipeline.ingest([4]);
      expect(await pipeline.world.ids()).toEqual([0, 1, 4, 8, 9]);

      const verdict = await pipeline.verify();
      expect(verdict).toMatchObject({ result: 'ok', records: 5, rows: 3 });
      expect(verdictText(verdict)).toContain('every record that could be checked');
      expect(verdictText(verdict)).toContain('2 removed by a DELETE or an overwrite: events-0 offsets 2-3');

      // A file with a deletion vector would keep the evidence.
      await optimizeTable(pipeline.world.open(), { ...time, retry: access.retry });
      await vacuumTable(pipeline.world.open(), { ...time, retry: access.retry, retainMs: 0, force: true });
      expect(await pipeline.verify()).toMatchObject({
        result: 'ok',
        notChecked: [{ kind: 'presumed-deleted', ranges: [[2n, 3n]] }],
      });
    });
  },
);

it('does not miss a record that gave way to a loaded row, once that row is gone', async () => {
  const pipeline = pipelineOf({ mode: 'dedupe', key: 'id' });
  await pipeline.ingest([0]);
  await pipeline.overwrite('id > 5', [8]);
  await pipeline.ingest([8]);
  await pipeline.overwrite('id > 5', [9]);
  expect(await pipeline.world.ids()).toEqual([0, 9]);
  expect(await pipeline.verify()).toMatchObject({
    result: 'ok',
    notChecked: [{ kind: 'presumed-deleted', ranges: [[1n, 1n]] }],
  });
});
