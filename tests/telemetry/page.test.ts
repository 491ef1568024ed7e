import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, it, onTestFinished } from 'vitest';
import {
  chromiumPath,
  createTopic,
  describeWith,
  eventually,
  produce,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { scraped, serve } from './collector.ts';

const MARKUP = `<img src=x onerror="document.title='run'">&amp;`;

async function openPage() {
  const browser = await chromium.launch({
    executablePath: chromiumPath(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
    ],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const [requested, complaints] = [[], []];
  page.on('request', (request) => requested.push(request.url()));
  page.on('console', (message) => complaints.push(message.text()));
  page.on('pageerror', (error) => complaints.push(error.message));
  const shows = (card, pattern) =>
    eventually(async () => expect(await page.locator(`[aria-label="${card}"]`).innerText()).toMatch(pattern));
  return { page, requested, complaints, shows };
}

describeWith(['kafka', 'chromium'], 'the status pages', () => {
  it('follow both services, show names and errors as text, and load nothing from elsewhere', async () => {
    const [topic, other] = [await createTopic({ partitions: 1 }), await createTopic({ partitions: 1 })];
    const folder = tempFolder();
    const config = writeConfig({
      pipelines: [
        {
          name: uniqueName(),
          source: { topic: topic.name },
          table: {
            location: join(folder, MARKUP),
            columns: { id: 'long', day: 'date' },
            partitionBy: ['day'],
          },
          flush: { interval: '200ms' },
          compaction: { idleFor: '0s' },
        },
        {
          name: uniqueName(),
          source: { topic: other.name },
          table: { location: join(folder, 'strict'), columns: { id: 'long' }, unknownFields: 'reject' },
          flush: { interval: '200ms' },
          onBadRecord: 'stop',
        },
      ],
    });
    const [ingester, { page, requested, complaints, shows }] = await Promise.all([
      serve('ingest', config),
      openPage(),
    ]);
    await page.goto(ingester.url);
    await shows('Recent commits', /Nothing has been committed/);

    const days = ['2020-01-01', '2020-01-02', '2999-01-01'].map((day, id) => ({ value: { id, day } }));
    await produce(topic, [...days, { value: 'not JSON' }]);
    await produce(other, [{ value: { id: 1, '<b id=field>': 1 } }]);
    await shows('Dead letters', /invalid_json\s+1/);
    await produce(topic, days.slice(0, 1));
    await shows('Pipelines', /Bad record at .*<b id=field>[\s\S]*stopped[\s\S]*running\s+4\s+1\s+0/);
    await shows('Table partitions', /compacted\s+1\s+sealed\s+1\s+open\s+1/);
    expect(await page.locator('.name code').allInnerTexts()).toContain(join(folder, MARKUP));
    expect(await page.locator('img, #field').count()).toBe(0);
    expect(await page.title()).toBe('1 of 2 pipelines stopped · Weir ingester');
    expect(await page.locator('.chart polyline').count()).toBe(2);
    expect((await ingester.get('healthz')).status).toBe(200);

    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    const light = await background();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).not.toBe(light);
    await page.setViewportSize({ width: 390, height: 800 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
    expect(complaints).toEqual([]);

    const [compactor] = await Promise.all([serve('compact', config), ingester.weir.stop()]);
    await page.getByRole('alert').waitFor();
    await page.goto(compactor.url);
    await shows('Recent work', /optimize\s+2\s+1/);
    await shows('Table partitions', /compacted\s+2\s+sealed\s+0\s+open\s+1/);
    const metrics = await compactor.text('metrics');
    expect(scraped(metrics, 'weir_maintenance_files_removed_total', 'chore="optimize"')).toBe(2);
    expect(scraped(metrics, 'weir_table_files')).toBe(3);
    expect((await compactor.get('readyz')).status).toBe(200);
    expect(new Set(requested)).toEqual(new Set([ingester.url, compactor.url]));
  });
});
