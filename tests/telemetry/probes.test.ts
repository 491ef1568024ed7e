/** The real server and meters around an ingester in this process, whose faults and clock a test controls. */
import { silentLogger, systemClock, WeirError } from '@weir/runtime';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Monitoring } from '../../libs/monitoring/src/monitoring.ts';
import { STALL_AFTER_MS } from '../../services/ingester/src/health.ts';
import { IngesterWatch } from '../../services/ingester/src/monitoring/watch.ts';
import { briskClock, memoryWorld, soon, span, storeFault } from '../../services/ingester/test/world.ts';
import { scraped } from './collector.ts';

const HOUR_MS = 3_600_000;

async function watchedIngester(world, faults = {}, statusesOf = (statuses) => statuses) {
  const time = { aheadMs: 0 };
  const clock = { ...briskClock, nowMs: () => systemClock.nowMs() + time.aheadMs };
  let url: string;
  const logger = { ...silentLogger, info: (_, fields) => (url = fields.url) };
  const monitored = { env: {}, logger, signal: new AbortController().signal, publishing: { tables: [] } };
  const monitoring = await Monitoring.start(monitored, 'ingester', { host: '127.0.0.1', port: 0 }, {});
  onTestFinished(() => monitoring.close());
  const observer = new IngesterWatch({
    telemetry: monitoring.telemetry,
    env: { clock, logger, openTable: () => world.open() },
    memoryLimitBytes: 1,
    statuses: () => statusesOf(run.ingester.statuses),
  });
  const run = world.start({}, { ...faults, env: { clock, observer } });
  await monitoring.watch(observer);
  const get = (path, options) => fetch(url + path, options);
  const probes = async () => [(await get('healthz')).status, (await get('readyz')).status];
  const metric = async (name, label) => scraped(await (await get('metrics')).text(), name, label);
  const reaches = (state) =>
    soon(async () => expect(await metric('weir_pipeline_state', `"${state}"`)).toBeGreaterThan(0));
  return { run, time, get, probes, metric, reaches };
}

describe('probes and metrics', () => {
  it('are healthy but not ready until Kafka has answered, and stay so through a later outage', async () => {
    const world = memoryWorld();
    const away = () => Promise.reject(new WeirError('transient', 'kafka_unreachable', 'no broker'));
    const { run, time, get, probes, metric, reaches } = await watchedIngester(world, {
      cluster: { describeTopics: away },
    });
    await reaches('waiting');
    expect(await probes()).toEqual([200, 503]);
    expect(await metric('weir_lag_records')).toBeUndefined();

    delete run.cluster.describeTopics;
    await reaches('running');
    expect([await probes(), await metric('weir_lag_seconds')]).toEqual([[200, 200], 0]);

    run.cluster.describeTopics = away;
    await reaches('waiting');
    time.aheadMs = HOUR_MS;
    expect(await probes()).toEqual([200, 200]);
    expect(await metric('weir_lag_seconds')).toBeGreaterThanOrEqual(3600);
    expect(await metric('weir_retries_total', '"kafka"')).toBeGreaterThan(1);
    expect((await (await get('status.json')).json()).pipelines[0].cause.message).toBe('no broker');
  });

  it('show lag growing and retention running out while the store refuses files', async () => {
    const world = memoryWorld();
    world.kafka.retentionMs = async () => 3 * HOUR_MS;
    const { run, time, probes, metric, reaches } = await watchedIngester(world);
    await reaches('running');
    run.store.put = () => Promise.reject(storeFault());
    world.append(span(0, 9));
    await soon(async () => expect(await metric('weir_lag_records')).toBe(10));
    await reaches('waiting');
    time.aheadMs = HOUR_MS;
    expect(Math.round((await metric('weir_lag_seconds')) / 3600)).toBe(1);
    expect(Math.round((await metric('weir_retention_left_seconds')) / 3600)).toBe(2);
    expect([await metric('weir_rows_total'), await probes()]).toEqual([0, [200, 200]]);
    expect(await metric('weir_retries_total', '"store"')).toBeGreaterThan(0);

    delete run.store.put;
    await soon(async () => expect(await metric('weir_rows_total')).toBe(10));
    expect(await metric('weir_lag_records')).toBe(0);
  });

  it('fail only when a rebuild has not cured a stall', async () => {
    const world = memoryWorld();
    world.append([0]);
    const { run, time, probes } = await watchedIngester(world, {
      cluster: { fetch: () => new Promise(() => {}) },
    });
    const hurryUntil = async (rebuilds) => {
      while (run.ingester.statuses[0].totals.rebuilds < rebuilds) {
        expect(time.aheadMs).toBeLessThan(20 * STALL_AFTER_MS);
        time.aheadMs += 10_000;
        await briskClock.sleep(400);
      }
    };
    await hurryUntil(1);
    expect((await probes())[0]).toBe(200);
    await hurryUntil(2);
    expect((await probes())[0]).toBe(503);
  });

  it('show a pipeline as failing while it makes only dead letters', async () => {
    const world = memoryWorld();
    const { get, probes, metric, reaches } = await watchedIngester(world);
    world.append([0]);
    await world.reaches(1);
    world.append(Array(9).fill('bad'));
    await soon(async () => expect(await metric('weir_dead_letters_total')).toBe(9));
    expect(await metric('weir_pipeline_state', '"running"')).toBe(1);
    world.append(['bad']);
    await reaches('failing');
    expect(await probes()).toEqual([200, 200]);
    expect(await (await get('')).text()).toMatch(/pill bad">failing/);
    expect(await (await get('readyz')).text()).toContain('main is failing: No record is becoming a row');
    world.append([1]);
    await reaches('running');
  });

  it('are not ready once a table has stopped, and say which and why', async () => {
    const world = memoryWorld();
    const { get, probes, reaches } = await watchedIngester(world);
    await reaches('running');
    world.kafka.createTopic(world.topic, 1);
    await reaches('stopped');
    expect(await probes()).toEqual([200, 503]);
    expect(await (await get('readyz')).text()).toMatch(
      /^not ready\nmain is stopped: Topic events is not the one/,
    );
  });

  it('name each column with rescued values, its count and the command that moves them', async () => {
    const world = memoryWorld();
    const { get, metric, reaches } = await watchedIngester(world);
    await reaches('running');
    expect(await metric('weir_rescued_values')).toBe(0);
    await world.rescue([
      { column: 'id', type: 'string', count: 3 },
      { column: '`<b>`', type: 'long', count: 2 },
    ]);
    const command = 'weir table alter s3://memory/table --type id=string';
    await soon(async () => expect(await metric('weir_rescued_values', 'column="id"')).toBe(3));
    expect(await metric('weir_rescued_values', `command="${command}"`)).toBe(3);
    const page = await (await get('')).text();
    expect(page).toContain(command);
    expect(page).toMatch(/`&#60;b&#62;`<\/b><p>the field has no column, as table.maxColumns/);
  });

  it('keep 400 tables apart, forget the gauges of those that go, and bound the page', async () => {
    let tables = 400;
    const copies = ([status]) =>
      span(1, tables).map((index) => ({
        ...status,
        config: { ...status.config, table: { ...status.config.table, location: `s3://lake/${index}` } },
      }));
    const { get, metric } = await watchedIngester(memoryWorld(), {}, copies);
    const text = await (await get('metrics')).text();
    expect(scraped(text, 'weir_pipeline_state')).toBe(400);
    expect(text).not.toContain('overflow');
    expect(await (await get('')).text()).toContain('And 350 more');
    tables = 1;
    expect(await metric('weir_pipeline_state')).toBe(1);
  });

  it('are read-only', async () => {
    const { get } = await watchedIngester(memoryWorld());
    const replies = [await get('', { method: 'POST' }), await get('nothing'), await get('?pipeline=none')];
    expect(replies.map(({ status }) => status)).toEqual([405, 404, 200]);
  });
});
