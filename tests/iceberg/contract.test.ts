import { beforeAll } from 'vitest';
import { describeCatalogContract } from '../../libs/iceberg/test/catalog-contract.ts';
import { placeIn } from '../../libs/iceberg/test/pond.ts';
import { describeWithInstalled } from '../support/installed.ts';
import { installCatalog, startCatalog } from './catalog.ts';

await describeWithInstalled([installCatalog()], 'A real catalog', (jars) => {
  let uri;
  beforeAll(async () => {
    uri = await startCatalog(jars);
  });
  describeCatalogContract("Iceberg's reference catalog", () => placeIn(uri));
});
