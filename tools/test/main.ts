/** `npm test [-- VITEST_ARGUMENT...]`: every check and test. With arguments, only the tests that they select. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Child, ROOT, runTool, scratchFolder } from '../stack/index.ts';
import { summarize, type TestFile } from './summary.ts';

const CHECKS = ['lint', 'typecheck', 'imports'];

const bin = (name: string): string => join(ROOT, 'node_modules', '.bin', name);

/** Returns the checks that failed. They print only when done, so as not to break into the tests' output. */
async function runChecks(): Promise<string[]> {
  const failed: string[] = [];
  for (const target of CHECKS) {
    const args = ['run-many', '--targets', target, '--output-style=static', '--skip-nx-cache'];
    const { code, stdout, stderr } = await new Child(bin('nx'), args, { cwd: ROOT }).exited;
    console.log(code === 0 ? `${target}: passed` : `${target}: failed\n${stdout}${stderr}`);
    if (code !== 0) failed.push(target);
  }
  return failed;
}

async function runTests(
  args: readonly string[],
  folder: string,
): Promise<{ files: TestFile[]; vitestSucceeded: boolean }> {
  const report = join(folder, 'report.json');
  const reporters = ['--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
  const vitest = new Child(bin('vitest'), ['run', ...reporters, ...args], {
    cwd: ROOT,
    // All that the tests write goes with the folder, even after Ctrl-C.
    env: { TMPDIR: folder, NO_COLOR: process.stdout.isTTY ? process.env.NO_COLOR : '1' },
    onOutput: (text) => process.stdout.write(text),
  });
  const { code } = await vitest.exited;
  const json = await readFile(report, 'utf8').catch(() => undefined);
  if (json === undefined) return { files: [], vitestSucceeded: false };
  return { files: JSON.parse(json).testResults, vitestSucceeded: code === 0 };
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
