/** `npm test [-- VITEST_ARGUMENT...]`: every check and test. With arguments, only the tests that they select. */
import { Child, ROOT, runTool, scratchFolder } from '../stack/index.ts';
import { runTests } from './run-tests.ts';
import { summarize } from './summary.ts';

const CHECKS = ['lint', 'typecheck', 'imports'];

/** Returns the checks that failed. They print only when done, so as not to break into the tests' output. */
async function runChecks(): Promise<string[]> {
  const failed: string[] = [];
  for (const target of CHECKS) {
    const { code, stdout, stderr } = await new Child('npm', ['run', '-s', target], { cwd: ROOT }).exited;
    console.log(code === 0 ? `${target}: passed` : `${target}: failed\n${stdout}${stderr}`);
    if (code !== 0) failed.push(target);
  }
  return failed;
}

await runTool(async (defer) => {
  const args = process.argv.slice(2);
  // The checks fill the time in which the servers start.
  const [failedChecks, tests] = await Promise.all([
    args.length === 0 ? runChecks() : [],
    runTests(args, scratchFolder('run', defer)),
  ]);
  const requireEverySuite = ['true', '1'].includes(process.env.CI ?? '');
  const { text, succeeded } = summarize({ ...tests, failedChecks, requireEverySuite });
  console.log(`\n${text}`);
  return succeeded ? 0 : 1;
});
