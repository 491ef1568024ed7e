/** Tables as others find them: in a real Unity Catalog server, and by Trino through moto's Glue. */
import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { installMoto, startMoto } from '../../tools/stack/clouds.ts';
import { DUMMY_AWS_ENV } from '../../tools/stack/credentials.ts';
import { installTrino, startTrino, trinoS3Properties } from '../../tools/stack/trino.ts';
import { installUnity, startUnity } from '../../tools/stack/unity.ts';
import { loader } from '../catalogs/support.ts';
import { cleanUpLater, describeWith, s3Endpoint, s3Location, tempFolder } from '../support/index.ts';
import { describeWithInstalled } from '../support/installed.ts';

const COLUMNS = { id: 'long', day: 'date', amount: 'decimal(9,2)', tags: 'map<string, array<int>>' };
const ROW = { id: 1, day: '2026-03-01', amount: 1.5, tags: { a: [1] } };

await describeWithInstalled([installUnity()], 'Unity Catalog', (installed) => {
  it('gets an external table whose columns follow, and has its rules kept', async () => {
    const unity = await startUnity(installed, tempFolder());
    cleanUpLater(unity.stop);
    const call = async (method, path, body, root = '2.1/unity-catalog') => {
      const headers = { authorization: `Bearer ${unity.adminToken}`, 'content-type': 'application/json' };
      const reply = await fetch(`${unity.url}/api/${root}${path}`, {
        method,
        headers,
        body: JSON.stringify(body),
      });
      const text = await reply.text();
      expect(reply.ok, text).toBe(true);
      return JSON.parse(text);
    };
    const as = (token, name, table = {}) =>
      loader({
        name,
        catalog: { type: 'unity', uri: unity.url, token },
        columns: COLUMNS,
        partitionBy: ['day'],
        ...table,
      });
    await call('POST', '/catalogs', { name: 'lake' });

    const orders = as(unity.adminToken, 'lake.shop.orders');
    expect.soft(await orders.weir('check')).toMatchObject({ code: 0 });
    expect
      .soft(await orders.load(ROW))
      .toMatchObject({ code: 0, stderr: expect.not.stringContaining('Cannot') });
    const first = await call('GET', '/tables/lake.shop.orders');
    expect.soft(first).toMatchObject({ table_type: 'EXTERNAL', data_source_format: 'DELTA' });
    expect
      .soft(await orders.load({ id: 2, place: { city: 'Oslo' } }))
      .toMatchObject({ code: 0, stderr: expect.not.stringContaining('Unity Catalog:') });
    const second = await call('GET', '/tables/lake.shop.orders');
    expect.soft(second.table_id).toBe(first.table_id);
    expect.soft(second.columns.find(({ name }) => name === 'day')).toMatchObject({ partition_index: 0 });
    expect
      .soft(second.columns.map(({ name }) => name))
      .toEqual(expect.arrayContaining([...Object.keys(COLUMNS), 'place']));
    expect.soft((await orders.status()).catalog).toMatchObject({ state: 'registered' });

    const rival = as(unity.adminToken, 'lake.shop.orders');
    expect
      .soft(await rival.load(ROW))
      .toMatchObject({ code: 0, stderr: expect.stringContaining('leaves it alone') });
    expect.soft(await call('GET', '/tables/lake.shop.orders')).toEqual(second);

    const email = 'weir@example.com';
    await call(
      'POST',
      '/scim2/Users',
      { displayName: 'weir', emails: [{ value: email, primary: true }] },
      '1.0/unity-control',
    );
    const grant = (on, ...add) =>
      call('PATCH', `/permissions/${on}`, { changes: [{ principal: email, add, remove: [] }] });
    await grant('catalog/lake', 'USE CATALOG');
    await grant('schema/lake.shop', 'USE SCHEMA');
    const limited = as(await unity.tokenFor(email), 'lake.shop.more');
    expect
      .soft(await limited.weir('check'))
      .toMatchObject({ code: 1, stdout: expect.stringContaining('Grant CREATE TABLE') });
    await grant('schema/lake.shop', 'CREATE TABLE');
    expect.soft(await limited.weir('check')).toMatchObject({ code: 0 });
    expect.soft((await limited.status()).catalog).toMatchObject({ state: 'not registered' });
    await limited.load(ROW);
    await limited.load({ id: 2, extra: true });
    expect.soft((await limited.status()).catalog).toMatchObject({ state: 'registered' });
    expect
      .soft(await as('wrong', 'lake.shop.more').weir('check'))
      .toMatchObject({ code: 1, stdout: expect.stringContaining('table.catalog.token') });

    const names = { name: 'kept', catalog_name: 'lake', schema_name: 'shop' };
    const { id, staging_location } = await call('POST', '/staging-tables', names);
    const properties = { 'io.unitycatalog.tableId': id, 'delta.feature.catalogManaged': 'supported' };
    await call('POST', '/tables', {
      ...names,
      table_type: 'MANAGED',
      data_source_format: 'DELTA',
      storage_location: staging_location,
      columns: first.columns,
      properties,
    });
    const managed = as(unity.adminToken, 'lake.shop.kept', { location: staging_location });
    expect(await managed.load(ROW)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('managed table'),
    });
    expect(existsSync(new URL(`${staging_location}/_delta_log`))).toBe(false);
  });
});

await describeWithInstalled([installTrino(), installMoto()], 'Trino', (home, python) => {
  describeWith(['minio'], 'with Glue for its metastore', () => {
    it('queries a table by the name that Weir gave it', async () => {
      const moto = await startMoto(python);
      cleanUpLater(moto.stop);
      const catalog = { type: 'glue', endpoint: moto.url };
      const { load } = loader({
        location: s3Location(),
        name: 'shop.orders',
        catalog,
        columns: COLUMNS,
        partitionBy: ['day'],
      });
      expect(await load(ROW)).toMatchObject({ code: 0 });
      expect(await load({ id: 2, place: { 'the city': 'Oslo' } })).toMatchObject({ code: 0 });
      const trino = await startTrino(home, tempFolder(), {
        lake: {
          'connector.name': 'delta_lake',
          'hive.metastore': 'glue',
          'hive.metastore.glue.endpoint-url': moto.url,
          'hive.metastore.glue.region': DUMMY_AWS_ENV.AWS_REGION,
          'hive.metastore.glue.aws-access-key': DUMMY_AWS_ENV.AWS_ACCESS_KEY_ID,
          'hive.metastore.glue.aws-secret-key': DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY,
          ...trinoS3Properties(s3Endpoint()),
        },
      });
      cleanUpLater(trino.stop);
      expect(await trino.query('select id, day, amount, tags from lake.shop.orders order by id')).toEqual([
        { ...ROW, amount: '1.50' },
        { id: 2, day: null, amount: null, tags: null },
      ]);
    });
  });
});
