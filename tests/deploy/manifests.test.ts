import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig, parseConfig } from '@weir/config';
import { newTableFields } from '@weir/rows';
import { expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { ROOT } from '../../tools/stack/index.ts';
import { tempFolder } from '../support/index.ts';
import { describeWithPrograms } from './programs.ts';

const DEPLOY = join(ROOT, 'deploy');
const run = (program, ...args) =>
  execFileSync(program, args, { cwd: DEPLOY, encoding: 'utf8', stdio: 'pipe' });
const columnsOf = (config) => newTableFields(config.pipelines[0]).map((field) => field.name);

await describeWithPrograms(['docker-compose'], 'the Compose file', (compose) => {
  it('is valid, publishes ports on loopback only, and mounts files that exist', () => {
    const config = run(compose, '-f', join(ROOT, 'docker-compose.yml'), 'config', '--format', 'json');
    const services = Object.values(JSON.parse(config).services);
    expect(new Set(services.flatMap(({ ports = [] }) => ports.map((port) => port.host_ip)))).toEqual(
      new Set(['127.0.0.1']),
    );
    const mounts = services.flatMap(({ volumes = [] }) => volumes.filter((volume) => volume.type === 'bind'));
    expect(mounts.length).toBeGreaterThan(5);
    expect(mounts.filter((mount) => !existsSync(mount.source))).toEqual([]);
    const builds = services.flatMap(({ build }) => (build ? join(build.context, build.dockerfile) : []));
    expect(new Set(builds)).toEqual(new Set([join(DEPLOY, 'Dockerfile')]));
  });

  it('has a config that Weir accepts, with a column for each field of its producer', () => {
    const lines = run('env', 'SECONDS_TO_RUN=1', 'sh', 'compose/events.sh').trim().split('\n');
    const fields = new Set(lines.flatMap((line) => Object.keys(JSON.parse(line))));
    expect(fields.size).toBe(4);
    expect(columnsOf(loadConfig(join(DEPLOY, 'compose/weir.yaml'), {}))).toEqual(
      expect.arrayContaining([...fields]),
    );
  });
});

await describeWithPrograms(['helm'], 'the Helm chart', (helm) => {
  function render(values = {}, ...args) {
    const file = join(tempFolder(), 'values.json');
    writeFileSync(file, JSON.stringify(values));
    run(helm, 'lint', '--strict', 'helm/weir', '-f', file, ...args);
    const text = run(helm, 'template', 'lake', 'helm/weir', '-f', file, ...args);
    const objects = parseAllDocuments(text).map((document) => document.toJS());
    return (kind) => objects.filter((object) => object?.kind === kind);
  }
  const configIn = (objects) =>
    parseConfig(objects('ConfigMap')[0].data['weir.yaml'], { path: 'weir.yaml', env: {} });
  const containersOf = (deployment) => deployment.spec.template.spec.containers;

  it('by default runs the compactor beside the ingester, with probes, limits and a config that Weir accepts', () => {
    const objects = render();
    const containers = objects('Deployment').flatMap(containersOf);
    expect(containers.map((container) => container.args[0])).toEqual(['ingest', 'compact']);
    for (const { args, livenessProbe, resources } of containers) {
      expect(args.at(-1)).toBe(`0.0.0.0:${livenessProbe.httpGet.port}`);
      expect(resources.limits.memory).toBeDefined();
    }
    expect(objects('PodDisruptionBudget')).toHaveLength(1);
    expect(configIn(objects).pipelines[0].table.location).toBe('s3://lake/clicks');
  });

  it('keeps the order of the columns of a config given as text', () => {
    const objects = render({}, '--set-file', 'configText=compose/weir.yaml');
    expect(columnsOf(configIn(objects)).slice(0, 5)).toEqual(['id', 'ts', 'page', 'amount', 'hour']);
  });

  it("gives every pod each cloud's identity", () => {
    expect(render()('ServiceAccount')[0].metadata.annotations).toEqual({});
    const objects = render({
      identity: { aws: { roleArn: 'role' }, azure: { clientId: 'client' }, gcp: { serviceAccount: 'mail' } },
      serviceAccount: { annotations: { team: 'lake' } },
      optimizeJobs: [{ pipeline: 'clicks', schedule: '0 3 * * *' }],
    });
    expect(objects('ServiceAccount')[0].metadata.annotations).toEqual({
      team: 'lake',
      'eks.amazonaws.com/role-arn': 'role',
      'azure.workload.identity/client-id': 'client',
      'iam.gke.io/gcp-service-account': 'mail',
    });
    for (const { spec } of [objects('Deployment')[0], objects('CronJob')[0].spec.jobTemplate])
      expect(spec.template.metadata.labels).toMatchObject({ 'azure.workload.identity/use': 'true' });
  });

  it('renders every option', () => {
    const objects = render({
      compactor: { mode: 'standalone' },
      keda: { enabled: true, lagThreshold: 5_000_000, authenticationRef: 'kafka-login' },
      secrets: { envFrom: 'aws', files: 'kafka' },
      env: { OTEL_METRIC_EXPORT_INTERVAL: 10_000 },
      optimizeJobs: [{ pipeline: 'clicks', schedule: '0 3 * * *' }],
      podMonitor: { enabled: true },
      tolerations: [{ key: 'lake', operator: 'Exists' }],
    });
    const [compactor, ingester] = objects('Deployment');
    expect([ingester, compactor].map((each) => containersOf(each).map(({ name }) => name))).toEqual([
      ['ingester'],
      ['compactor'],
    ]);
    expect(ingester.spec.replicas).toBeUndefined();
    expect(ingester.spec.template.spec.tolerations).toHaveLength(1);
    expect(containersOf(ingester)[0]).toMatchObject({
      env: [{ value: '10000' }],
      envFrom: [{ secretRef: { name: 'aws' } }],
    });
    expect(objects('ScaledObject')[0].spec).toMatchObject({
      scaleTargetRef: { name: ingester.metadata.name },
      triggers: [
        {
          metadata: { consumerGroup: configIn(objects).pipelines[0].source.groupId, lagThreshold: '5000000' },
        },
      ],
    });
    expect(containersOf(objects('CronJob')[0].spec.jobTemplate)[0].args).toEqual([
      'table',
      'optimize',
      '-p',
      'clicks',
    ]);
    expect(objects('PodMonitor')).toHaveLength(1);
  });

  it('refuses a compactor mode that it does not know', () => {
    expect(() => run(helm, 'template', 'helm/weir', '--set', 'compactor.mode=sidecars')).toThrow(
      /must be sidecar/,
    );
  });
});

await describeWithPrograms(['promtool'], 'the alerts', (promtool) => {
  const read = (path) => readFileSync(join(ROOT, path), 'utf8');

  it('pass their rule tests', () => {
    expect(run(promtool, 'test', 'rules', 'prometheus/alerts.test.yml')).toContain('SUCCESS');
  });

  it('each have a test and link to their entry in the runbook', () => {
    const { rules } = parse(read('deploy/prometheus/alerts.yml')).groups[0];
    const entries = [...read('docs/runbook.md').matchAll(/^## (.*)$/gm)].map(([, heading]) => heading);
    expect(rules.map((rule) => rule.alert)).toEqual(entries);
    for (const { alert, annotations } of rules) {
      expect(annotations.runbook_url).toBe(`docs/runbook.md#${alert.toLowerCase()}`);
      expect(read('deploy/prometheus/alerts.test.yml')).toContain(`alertname: ${alert}\n`);
    }
  });
});
