import { beforeAll, expect, it } from 'vitest';
import { PublishedLake } from '../../libs/mirror/test/published-lake.ts';
import { LocalStore } from '../../libs/store/src/local-store.ts';
import { describeWith, tempFolder, uniqueName } from '../support/index.ts';
import { describeWithInstalled } from '../support/installed.ts';
import { installCatalog, signatureOf, startCatalog, startGateway } from './catalog.ts';
import { liveThroughAlterations, liveThroughEveryChange, SNAPSHOTS, unusualTables } from './every-change.ts';
import { judgeSnapshots, runJudge } from './judge.ts';

const isCommit = ({ body }) => body.includes('"requirements"');
const refusal = (status) => ({ status, body: JSON.stringify({ error: { message: 'not today' } }) });
const versionsOf = ({ snapshots }) => snapshots.map(({ summary }) => Number(summary['weir.delta-version']));

await describeWithInstalled([installCatalog()], "Iceberg's reference REST catalog", (jars) => {
  let uri;
  beforeAll(async () => {
    uri = await startCatalog(jars);
  });
  const icebergAt = (catalog = { uri }) => ({ catalog, table: `lake.raw.${uniqueName()}` });

  async function lakeBehind(intercept, settings = {}, properties = {}) {
    const iceberg = icebergAt({
      uri: await startGateway(uri, intercept),
      warehouse: 's3://a b',
      ...settings,
    });
    const lake = await PublishedLake.create({ store: new LocalStore(tempFolder()), iceberg, properties });
    await lake.append([1]);
    return lake;
  }

  describeWith(['python'], 'with PyIceberg', () => {
    it.each(['none', 'name'])('follows alterations, with column mapping %s', async (mode) => {
      const lake = await liveThroughAlterations(mode, icebergAt(), () => {});
      const options = { catalog: uri, table: lake.iceberg.table, filters: ['id = 2'] };
      expect(await judgeSnapshots(lake.store.location, options)).toMatchObject([{ rows: 2, filtered: [1] }]);
    });

    it('shows the rows of delta-rs after each kind of change, and its own commit is reported', async () => {
      const lake = await liveThroughEveryChange(icebergAt());
      const main = { location: lake.store.location, table: lake.iceberg.table };
      const script = `
result = [judge_snapshots(**each, catalog=input['uri']) for each in input['tables']]
open_iceberg(**input['tables'][0], catalog=input['uri']).delete('true')`;
      const [changes, ...unusual] = await runJudge(script, {
        uri,
        tables: [main, ...(await unusualTables(icebergAt))],
      });
      expect(changes).toMatchObject(SNAPSHOTS);
      expect(unusual.flat()).toMatchObject(Array(2).fill({ rows: 2, filtered: [1] }));

      await expect(lake.publish()).rejects.toMatchObject({ code: 'iceberg_foreign_commit' });
      expect(await lake.status()).toMatchObject({
        lagVersions: 0,
        problem: { code: 'iceberg_foreign_commit' },
      });
    });
  });

  it.each([
    ['is lost', () => 'drop'],
    ['is a 504', () => refusal(504)],
  ])('commits once when the reply %s', async (_, reply) => {
    const lose = async (request, forward) => (isCommit(request) ? forward().then(reply) : undefined);
    const lake = await lakeBehind(lose, {}, { 'commit.retry.num-retries': '0' });
    await lake.publish();
    await lake.append([2]);
    await lake.publish();
    expect(versionsOf(await lake.metadata()).sort()).toEqual([1, 2]);
  });

  it('refuses a commit that arrives after its retry has landed', async () => {
    let deliver;
    const lake = await lakeBehind((request, forward) => {
      if (!isCommit(request) || deliver) return undefined;
      deliver = forward;
      return 'drop';
    });
    await lake.publish();
    expect(await deliver()).toMatchObject({ status: 409 });
    expect(versionsOf(await lake.metadata())).toEqual([1]);
  });

  it('lets several processes create and publish at once, and expires snapshots', async () => {
    const lake = await lakeBehind(() => undefined, {}, { 'weir.iceberg.maxSnapshots': '2' });
    for (const id of [2, 3, 4]) {
      await lake.append([id]);
      await Promise.all([1, 2, 3].map(() => lake.publish(lake.publisher())));
    }
    expect(versionsOf(await lake.metadata()).sort()).toEqual([3, 4]);
  });

  it('follows a change of partitioning that drops the old partition column', async () => {
    const shape = { columns: { id: 'int', site: 'string' }, partitionBy: ['site'] };
    const lake = await PublishedLake.create({
      ...shape,
      store: new LocalStore(tempFolder()),
      iceberg: icebergAt(),
    });
    const files = await lake.append([1, 'north']);
    await lake.publish();
    await lake.remove(files);
    const { metadata } = await lake.snapshot();
    const schemaString = metadata.schemaString.replace('"site"', '"zone"');
    await lake.commit({
      operation: 'WRITE',
      metadata: { ...metadata, schemaString, partitionColumns: ['zone'] },
    });
    await lake.append([2, 'south']);
    await lake.publish();
    expect(await lake.status()).toMatchObject({ lagVersions: 0, problem: null });
    const current = (await lake.metadata()).snapshots.find(
      ({ summary }) => summary['weir.delta-version'] === '4',
    );
    expect(await lake.entries(current)).toMatchObject([{ partition: { zone: 'south' } }]);
  });

  it('sends a bearer token, and reports its refusal without repeating it', async () => {
    const check = ({ headers }) => (headers.authorization === 'Bearer right' ? undefined : refusal(401));
    await (await lakeBehind(check, { token: 'right' })).publish();
    const error = await (await lakeBehind(check, { token: 'wrong' })).publish().catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'catalog_refused',
      message: expect.stringMatching(/401.*not today/),
    });
    expect(error.message).not.toContain('wrong');
  });

  it('gets an OAuth2 token, keeps it, and replaces one that is revoked or about to expire', async () => {
    let [issued, valid] = [0, undefined];
    const oauth2 = { clientId: 'weir', clientSecret: 'a&b=c' };
    const lake = await lakeBehind(
      ({ url, headers, body }) => {
        if (url !== '/v1/oauth/tokens')
          return headers.authorization === `Bearer ${valid}` ? undefined : refusal(401);
        if (new URLSearchParams(body).get('client_secret') !== oauth2.clientSecret) return refusal(401);
        valid = `token-${++issued}`;
        return { status: 200, body: JSON.stringify({ access_token: valid, expires_in: 20 }) };
      },
      { oauth2 },
    );
    await lake.publish();
    expect(issued).toBe(1);
    valid = 'another';
    await lake.publish();
    expect(issued).toBe(2);
    lake.nowMs += 19_000;
    await lake.publish();
    expect(issued).toBe(3);
  });

  it('signs every request with SigV4', async () => {
    const check = (request) =>
      request.headers.authorization.match(
        `/eu-west-1/glue/aws4_request, .*Signature=${signatureOf(request)}$`,
      )
        ? undefined
        : refusal(403);
    const lake = await lakeBehind(check, { sigv4: { region: 'eu-west-1', service: 'glue' } });
    await lake.publish();
    expect(await lake.status()).toMatchObject({ publishedVersion: 1, problem: null });
  });

  it("leaves alone another table of the same name, and a catalog's table when it lacks the settings", async () => {
    const lake = await lakeBehind(() => undefined);
    await lake.publish();
    const namesake = await PublishedLake.create({
      store: new LocalStore(tempFolder()),
      iceberg: lake.iceberg,
    });
    await expect(namesake.publish()).rejects.toMatchObject({ code: 'iceberg_elsewhere' });

    const unknown = { code: 'iceberg_catalog_unknown' };
    await expect(lake.publish(lake.publisher({ iceberg: undefined }))).rejects.toMatchObject(unknown);
    await expect(lake.vacuum({}, lake.open({ iceberg: undefined }))).rejects.toMatchObject(unknown);
  });
});
