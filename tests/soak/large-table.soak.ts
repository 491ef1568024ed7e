/** A table of 500,000 files, in a local folder. Only its log exists: nothing here reads a data file. */
import { createHash } from 'node:crypto';
import { systemClock } from '@weir/runtime';
import { openStore } from '@weir/store';
import { beforeAll, expect, it } from 'vitest';
import {
  append,
  commitNow,
  define,
  field,
  openTable,
  watched,
  writeEntry,
} from '../../libs/delta/test/tables.ts';
import { catchUp, pipelineOf } from '../ingest/pipelines.ts';
import { describeWith, runPython, tempFolder } from '../support/index.ts';

const FILES = 500_000;
const FILES_PER_COMMIT = 2500;
const COLUMNS = ['id', 'a', 'b', 'c', 'd'];
const GIB = 2 ** 30;

const MEASURE = `
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { isMainThread } from 'node:worker_threads';
const delays = monitorEventLoopDelay();
delays.enable();
if (isMainThread) process.on('exit', () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  const [peakMiB, cpuMs, longestStallMs] = [maxRSS / 1024, (userCPUTime + systemCPUTime) / 1e3, delays.max / 1e6];
  console.log(JSON.stringify({ peakMiB, cpuMs, longestStallMs }, (_, n) => typeof n === 'number' ? Math.round(n) : n));
});`;

function addOf(n) {
  const id = createHash('sha1').update(String(n)).digest('hex');
  const day = `d${Math.floor(n / 500)}`;
  const perColumn = (value) => Object.fromEntries(COLUMNS.map((name, i) => [name, value(i)]));
  const bound = (offset) =>
    perColumn((i) => Number.parseInt(id.slice(i * 4 + offset, i * 4 + offset + 8), 16));
  const stats = { numRecords: n, minValues: bound(0), maxValues: bound(2), nullCount: perColumn(() => 0) };
  const add = {
    path: `day=${day}/part-${id}.parquet`,
    partitionValues: { day },
    size: n,
    modificationTime: n,
  };
  return { add: { ...add, dataChange: true, stats: JSON.stringify(stats) } };
}

async function tableOf(files) {
  const store = openStore(tempFolder());
  const fields = [...COLUMNS.map((name) => field(name, 'long')), field('day', 'string')];
  const { protocol, metadata } = define({ 'delta.checkpointInterval': '1' }, fields);
  await writeEntry(store, 0, [{ protocol }, { metaData: metadata }]);
  for (let first = 0; first < files; first += FILES_PER_COMMIT) {
    const adds = Array.from({ length: Math.min(FILES_PER_COMMIT, files) }, (_, i) => addOf(first + i));
    await writeEntry(store, 1 + first / FILES_PER_COMMIT, adds);
  }
  return store;
}

describeWith(['kafka', 'python'], 'a table of 500,000 files', () => {
  let store;
  let pipeline;
  beforeAll(async () => {
    store = await tableOf(FILES);
    pipeline = await pipelineOf([{ id: 0 }], {
      source: { startFrom: 'earliest' },
      table: { location: store.location },
    });
  });
  const hint = async () =>
    JSON.parse(new TextDecoder().decode(await store.get('_delta_log/_last_checkpoint')));

  it.each(['its commits alone', 'a checkpoint'])(
    'is opened from %s, added to and checkpointed within 1 GiB',
    async (from) => {
      const before = (await hint().catch(() => undefined))?.version ?? 0;
      await pipeline.send([{ id: 1 }]);
      const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(MEASURE)}` };
      const figures = JSON.parse((await catchUp([pipeline], 0, { env })).stdout.trim().split('\n').at(-1));
      console.log(`From ${from}:`, figures);
      expect((await hint()).version).toBeGreaterThan(before);
      expect((await hint()).numOfAddFiles).toBeGreaterThanOrEqual(FILES);
      expect(figures.peakMiB * 2 ** 20).toBeLessThan(GIB);
    },
  );

  it('has all of its files for delta-rs', async () => {
    const script = 'from deltalake import DeltaTable\nresult = len(set(DeltaTable(input).file_uris()))';
    expect(await runPython(script, store.location)).toBe(FILES + 2);
  });

  it('takes a commit with the same requests as a small table', async () => {
    const costOf = async (target) => {
      const spy = watched(target);
      const table = openTable(spy, { clock: systemClock });
      const { metadata } = await table.load();
      await commitNow(table, {
        operation: 'SET TBLPROPERTIES',
        metadata: { ...metadata, configuration: { 'delta.checkpointInterval': '1000' } },
      });
      spy.calls.length = 0;
      const startMs = performance.now();
      for (let i = 0; i < 50; i++) await commitNow(table, append(`more${i}`));
      return { requests: spy.calls.length / 50, ms: Math.round((performance.now() - startMs) / 5) / 10 };
    };
    const [small, large] = [await costOf(await tableOf(10)), await costOf(store)];
    console.log('For each commit:', { small, large });
    expect(large.requests).toBe(small.requests);
  });
});
