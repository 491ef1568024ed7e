/** `npm run soak [-- NAME...]`: the long tests, or those whose file names hold one of the words. */
import { runTool, scratchFolder } from '../stack/index.ts';
import { runTests } from '../test/run-tests.ts';
import { summarize } from '../test/summary.ts';

await runTool(async (defer) => {
  const args = ['--config', 'vitest.soak.config.ts', ...process.argv.slice(2)];
  const tests = await runTests(args, scratchFolder('soak', defer));
  const { text, succeeded } = summarize({ ...tests, failedChecks: [], requireEverySuite: true });
  console.log(`\n${text}`);
  return succeeded ? 0 : 1;
});
