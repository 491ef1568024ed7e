/** The background process behind `npm run stack`. It keeps the servers up for as long as its record stands. */
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { CACHE } from './paths.ts';
import { openStack, STACK_RECORD, type StackRecord } from './stack.ts';
import { runTool } from './tool.ts';

await runTool(async (defer) => {
  const { stack, close } = await openStack();
  defer(close);
  const record: StackRecord = { ...stack, pid: process.pid };
  const text = `${JSON.stringify(record, null, 2)}\n`;
  const recordStands = async (): Promise<boolean> =>
    (await readFile(STACK_RECORD, 'utf8').catch(() => '')) === text;
  const draft = `${STACK_RECORD}.${process.pid}`;
  await mkdir(CACHE, { recursive: true });
  await writeFile(draft, text);
  await rename(draft, STACK_RECORD);
  defer(async () => (await recordStands()) && rm(STACK_RECORD));
  while (await recordStands()) await sleep(500);
  return 0;
});
