import { beforeAll, describe } from 'vitest';
import { installCatalog, startCatalog } from '../iceberg/catalog.ts';
import { testEveryCommand } from '../iceberg/every-command.ts';
import { inCatalog, inFolder, inS3Tables } from '../iceberg/homes.ts';
import { describeWith, s3Location } from '../support/index.ts';

describeWith(['kafka', 'minio', 'python'], 'a native Iceberg table', () => {
  let uri;
  beforeAll(async () => {
    uri = await startCatalog(await installCatalog(), { onMinio: true });
  });

  describe('with no catalog', () => testEveryCommand(inFolder));
  describe('in the reference catalog', () =>
    testEveryCommand(() => inCatalog(uri, { uri }, () => ({ location: s3Location() }))));
  describe("under S3 Tables' rules", () => testEveryCommand(() => inS3Tables(uri)));
});
