import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { Child, ROOT } from '../../tools/stack/index.ts';
import { freePort } from '../../tools/stack/ports.ts';
import {
  createTopic,
  describeWith,
  eventually,
  produce,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { describeWithPrograms } from './programs.ts';

const read = (path) => readFileSync(join(ROOT, 'deploy', path), 'utf8');
const address = async () => `127.0.0.1:${await freePort()}`;

function dashboardQueries(pipeline) {
  const { panels } = JSON.parse(read('grafana/weir.json'));
  return panels
    .flatMap(({ targets = [] }) => targets)
    .map(({ expr }) => expr.replaceAll('$pipeline', pipeline).replaceAll(/\$__(rate_interval|range)/g, '5m'));
}

/** An alert returns nothing while all is well, so it is the metrics that it reads which must exist. */
function alertMetrics() {
  const { rules } = parse(read('prometheus/alerts.yml')).groups[0];
  return [...new Set(rules.flatMap(({ expr }) => expr.match(/\b(weir|messaging)_\w+/g)))];
}

await describeWithPrograms(['prometheus'], 'a real Prometheus', (prometheus) => {
  describeWith(['kafka'], 'scraping an ingester and a compactor', () => {
    it('has data for every query of the dashboard and every metric of the alerts', async () => {
      const folder = tempFolder();
      const name = uniqueName();
      const topic = await createTopic({ config: { 'retention.ms': 86_400_000 } });
      const table = { location: './table', columns: { id: 'long', day: 'date' }, partitionBy: ['day'] };
      const pipeline = {
        name,
        source: { topic: topic.name },
        table,
        flush: { interval: '200ms' },
        compaction: { every: '1s', idleFor: '1s' },
        iceberg: true,
      };
      const config = writeConfig({ pipelines: [pipeline] }, folder);
      const [ingester, compactor, server] = [await address(), await address(), await address()];
      await startWeir(['ingest', '-c', config, '--listen', ingester]).waitForLine('Assigned partitions');
      startWeir(['compact', '-c', config, '--listen', compactor]);

      const scrape = {
        job_name: 'weir',
        scrape_interval: '1s',
        static_configs: [{ targets: [ingester, compactor] }],
      };
      writeFileSync(join(folder, 'prometheus.yml'), JSON.stringify({ scrape_configs: [scrape] }));
      const child = new Child(
        prometheus,
        ['--config.file=prometheus.yml', `--web.listen-address=${server}`],
        { cwd: folder },
      );
      onTestFinished(() => child.stop('SIGKILL'));
      await child.waitForLine('Server is ready');

      const hasData = async (query) => {
        const response = await fetch(`http://${server}/api/v1/query?${new URLSearchParams({ query })}`);
        const { data, error } = await response.json();
        expect(error, query).toBeUndefined();
        return data.result.some(({ value }) => Number.isFinite(Number(value[1])));
      };
      let empty = [...dashboardQueries(name), ...alertMetrics()];
      expect(empty.length).toBeGreaterThan(30);
      await eventually(async () => {
        await produce(topic, [{ value: { id: 1, day: '2020-01-01' } }, { value: 'not json' }]);
        const found = await Promise.all(empty.map(hasData));
        empty = empty.filter((_, index) => !found[index]);
        expect(empty).toEqual([]);
        return true;
      });
    });
  });
});
