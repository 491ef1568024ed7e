import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Child, ROOT } from '../stack/index.ts';
import type { TestFile } from './summary.ts';

export const bin = (name: string): string => join(ROOT, 'node_modules', '.bin', name);

export async function runTests(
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
