import { expect, it } from 'vitest';
import { catchUp, configOf, pipelineOf, weir } from '../ingest/pipelines.ts';
import { describeWith, runPython, s3Location, startWeir } from '../support/index.ts';

const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);

describeWith(['kafka', 'minio', 'python'], 'deltalake', () => {
  it('appends, deletes, optimizes, checkpoints and redefines a table while Weir ingests into it', async () => {
    const pipeline = await pipelineOf([{ id: 0, side: 'weir' }], {
      table: { location: s3Location(), columns: { id: 'long', side: 'string' }, partitionBy: ['side'] },
      flush: { interval: '100ms' },
    });
    const { topic, send, config, location } = pipeline;
    const ingester = startWeir(['ingest', '-c', configOf(pipeline)]);
    let produced = 1;
    const caughtUp = () =>
      ingester.waitUntil(
        'its commit',
        async () => (await topic.groupOffsets(`weir-${config.name}`))[0] === produced,
      );
    await caughtUp();

    let isBusy = true;
    const theirs = runPython(
      `
      import pyarrow, time
      from deltalake import DeltaTable, Field, write_deltalake
      from deltalake.exceptions import CommitFailedError

      def change(action):
          """Waits for a commit of Weir's first, so that the two take turns at the least."""
          table = DeltaTable(input, storage_options=storage_options(input))
          seen = table.version()
          while table.version() == seen:
              time.sleep(0.05)
              table.update_incremental()
          for _ in range(50):
              try:
                  return action(table)
              except CommitFailedError:
                  table.update_incremental()
          raise RuntimeError("every attempt lost")

      for start in (0, 10):
          rows = pyarrow.table({"id": range(start, start + 10), "side": ["theirs"] * 10})
          change(lambda table: write_deltalake(table, rows, mode="append", schema_mode="merge"))
          change(lambda table: table.delete("side = 'theirs' and id % 2 = 1"))
          change(lambda table: table.optimize.compact())
          change(lambda table: table.create_checkpoint())
      change(lambda table: table.alter.add_columns([Field("note", "string")]))
      change(lambda table: table.alter.set_table_properties({"delta.dataSkippingNumIndexedCols": "0"}))
      result = None`,
      location,
    ).finally(() => {
      isBusy = false;
    });
    theirs.catch(() => {});
    while (isBusy) {
      await send([{ id: produced++, side: 'weir' }]);
      await caughtUp();
    }
    await theirs;
    await send([{ id: produced++, side: 'weir', note: 'new' }]);
    await caughtUp();
    expect(await ingester.stop()).toMatchObject({ code: 0 });

    const { rows, newestStats } = await runPython(
      `
      import pyarrow
      from deltalake import DeltaTable
      adds = pyarrow.table(DeltaTable(input, storage_options=storage_options(input)).get_add_actions(flatten=True))
      result = {
          "rows": read_table(input, sql="select side, id, note from t order by side, id").to_pylist(),
          "newestStats": max(adds.to_pylist(), key=lambda add: add["modification_time"]).get("min.id"),
      }`,
      location,
    );
    expect(rows).toEqual([
      ...range(0, 10).map((half) => ({ side: 'theirs', id: 2 * half, note: null })),
      ...range(0, produced).map((id) => ({ side: 'weir', id, note: id === produced - 1 ? 'new' : null })),
    ]);
    expect(newestStats).toBeNull();
  });

  it("reads Weir's appends and compaction in its table with a change data feed and timestamp_ntz", async () => {
    const at = '2026-03-01T06:07:08.009750';
    const pipeline = await pipelineOf([{ id: 2, at }], { source: { startFrom: 'earliest' } });
    await runPython(
      `
      import datetime, pyarrow
      from deltalake import write_deltalake
      rows = pyarrow.table({"id": [1], "at": [datetime.datetime.fromisoformat(input["at"])]})
      switches = {"delta.enableChangeDataFeed": "true", "delta.enableDeletionVectors": "true"}
      result = write_deltalake(input["location"], rows, configuration=switches)`,
      { at, location: pipeline.location },
    );
    await catchUp([pipeline]);
    await weir(['table', 'optimize', pipeline.location]);
    const seen = await runPython(
      `
      import pyarrow
      from deltalake import DeltaTable
      table = DeltaTable(input)
      result = {
          "files": len(table.file_uris()),
          "rows": read_table(input, sql="select * from t order by id").to_pylist(),
          "changes": pyarrow.table(table.load_cdf(starting_version=1).read_all()).select(["id", "_change_type"]).to_pylist(),
      }`,
      pipeline.location,
    );
    expect(seen).toEqual({
      files: 1,
      rows: [1, 2].map((id) => ({ id, at })),
      changes: [{ id: 2, _change_type: 'insert' }],
    });
  });
});
