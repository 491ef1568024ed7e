/** npm installs every development dependency to build a git dependency, which is too slow for `npm test`. */
import { it } from 'vitest';
import { expectWorkingInstall, gitUrl, install } from '../packaging/installing.ts';
import { describeWith } from '../support/index.ts';

describeWith(['kafka', 'minio', 'python'], 'installed in an empty folder from a git URL', () => {
  it('weir ingest moves records', async () => expectWorkingInstall(await install(await gitUrl())));
});
