import { it } from 'vitest';
import { describeWith } from '../support/index.ts';
import { expectWorkingInstall, tarball } from './installing.ts';

describeWith(['kafka', 'minio', 'python'], 'installed in an empty folder from npm pack', () => {
  it('weir ingest moves records', async () => expectWorkingInstall(await tarball()));
});
