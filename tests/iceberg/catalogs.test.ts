/** Native tables in Iceberg's reference catalog on MinIO. */
import { openStore } from '@weir/store';
import { beforeAll, expect, it } from 'vitest';
import { describeCatalogContract } from '../../libs/iceberg/test/catalog-contract.ts';
import { Pond, placeIn } from '../../libs/iceberg/test/pond.ts';
import { describeWith, s3Endpoint } from '../support/index.ts';
import { describeWithInstalled } from '../support/installed.ts';
import { installCatalog, startCatalog, startGateway } from './catalog.ts';
import { pipelineIn, testUpserts } from './every-command.ts';
import { inCatalog, inS3Tables, lendKeys, refusal, withCredentials } from './homes.ts';
import { runPyIceberg } from './judge.ts';

const storeAt = (location, lent = {}) => openStore(location, { s3: { ...lent.s3, endpoint: s3Endpoint() } });

await describeWithInstalled([installCatalog()], 'Native tables', (jars) => {
  describeWith(['kafka', 'minio', 'python'], 'on MinIO', () => {
    let uri;
    beforeAll(async () => {
      uri = await startCatalog(jars, { onMinio: true });
    });

    describeCatalogContract("Iceberg's reference catalog", () => placeIn(uri, { storeAt }));
    testUpserts(() => inS3Tables(uri), 2);

    it('signs in with OAuth2, and never shows the secret', async () => {
      const gateway = await startGateway(uri, ({ url, body, headers }) => {
        if (url.endsWith('/oauth/tokens'))
          return body.includes('client_secret=hunter2')
            ? { status: 200, body: '{"access_token":"granted","token_type":"bearer"}' }
            : refusal(401);
        return headers.authorization === 'Bearer granted' ? undefined : refusal(401);
      });
      const load = async (signIn) => {
        const { attempt, file } = await pipelineIn(inCatalog(uri, { uri: gateway, ...signIn }), {});
        return attempt('load', file('id\n1\n'));
      };
      expect(await load({ oauth2: { clientId: 'weir', clientSecret: 'hunter2' } })).toMatchObject({
        code: 0,
      });
      expect(await load({ token: 'granted' })).toMatchObject({ code: 0 });
      const { code, stdout, stderr } = await load({ token: 'hunter3' });
      expect([code, stderr]).toEqual([1, expect.stringContaining('401')]);
      expect(stdout + stderr).not.toContain('hunter');
    });

    it.each([
      [
        'are about to end',
        (keys) => ({ ...keys, 's3.session-token-expires-at-ms': String(Date.now() + 1000) }),
      ],
      ['are refused', (keys) => ({ ...keys, 's3.secret-access-key': 'revoked' })],
    ])('asks again for vended keys that %s', async (_, spoil) => {
      const lent = [];
      const gateway = await startGateway(uri, async ({ headers, body }, forward) => {
        if (body.includes('"updates"') || headers['x-iceberg-access-delegation'] !== 'vended-credentials')
          return undefined;
        return withCredentials(await forward(), async (location) => {
          const keys = await lendKeys(location, ['s3:*']);
          return lent.push(keys) === 1 ? spoil(keys) : keys;
        });
      });
      const { store } = placeIn(gateway).open({ openStore: storeAt });
      for (const key of ['a', 'b', 'c']) await store.put(key, Buffer.from(key));
      expect(lent).toHaveLength(2);
      await Pond.create(placeIn(gateway, { storeAt }));
    });

    it('goes on with a table that PyIceberg made, and stops at its rollback', async () => {
      const settings = {
        source: { startFrom: 'earliest' },
        write: { mode: 'upsert', key: 'id' },
        table: { unknownFields: 'add' },
      };
      const { table, send, ingest, weir, attempt, query } = await pipelineIn(inCatalog(uri), settings);
      const created = await runPyIceberg(
        `
import pyarrow as pa
from pyiceberg.transforms import IdentityTransform
catalog = open_catalog(input["catalog"]["uri"])
catalog.create_namespace_if_not_exists("lake")
rows = lambda *ids: pa.table({"id": pa.array(ids, pa.int32()), "shop": [f"s{id % 2}" for id in ids], "tags": [[id] for id in ids]})
table = catalog.create_table(input["name"], rows(1).schema)
table.append(rows(1, 2, 3))
with table.update_spec() as spec:
    spec.add_identity("shop")
with table.update_sort_order() as order:
    order.desc("id", IdentityTransform())
with table.update_schema() as schema:
    schema.rename_column("tags", "marks")
table.append(rows(4, 5).rename_columns(["id", "shop", "marks"]))
result = table.current_snapshot().snapshot_id`,
        table,
      );
      await send(
        { id: 2, shop: 's1', marks: [7] },
        { id: 5, shop: 's0' },
        { id: 6, shop: 's0', note: 'new' },
      );
      await ingest();
      await weir('table', 'optimize');
      expect(await query('select id, shop, marks[1], note from t order by id')).toEqual([
        [1, 's1', 1, null],
        [2, 's1', 7, null],
        [3, 's1', 3, null],
        [4, 's0', 4, null],
        [5, 's0', null, null],
        [6, 's0', null, 'new'],
      ]);

      const script = `
table = open_table(input["table"])
table.manage_snapshots().rollback_to_snapshot(input["created"]).commit()
result = str(table.sort_order())`;
      expect(await runPyIceberg(script, { table, created })).toContain('DESC');
      const stopped = await attempt('ingest', '--until-caught-up');
      expect([stopped.code, stopped.stderr]).toEqual([3, expect.stringContaining('Another engine restored')]);
    });
  });
});
