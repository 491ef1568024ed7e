/** `npm run stack [-- start | status | stop]`: Kafka and MinIO in the background, for development. */
import { spawn } from 'node:child_process';
import { mkdirSync, openSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { WeirError } from '@weir/runtime';
import { DUMMY_AWS_ENV } from './credentials.ts';
import { BUCKET } from './minio.ts';
import { CACHE, ROOT } from './paths.ts';
import { isListening, portOf } from './ports.ts';
import { findRunningStack, STACK_RECORD, type Stack } from './stack.ts';
import { type Defer, runTool } from './tool.ts';
import { waitFor } from './wait.ts';

const START_TIMEOUT_MS = 20 * 60_000;

async function start(defer: Defer): Promise<number> {
  return describe((await findRunningStack()) ?? (await startKeeper(defer)));
}

async function startKeeper(defer: Defer): Promise<Stack> {
  console.log('Starting Kafka and MinIO. The first run downloads them into .cache/.');
  mkdirSync(CACHE, { recursive: true });
  const logFile = join(CACHE, 'stack.log');
  const log = openSync(logFile, 'w');
  const keeper = spawn(process.execPath, ['--import', 'tsx', join(ROOT, 'tools', 'stack', 'keeper.ts')], {
    cwd: ROOT,
    detached: true,
    stdio: ['ignore', log, log],
  });
  let stack: Stack | undefined;
  defer(() => stack ?? keeper.kill());
  const probe = async (): Promise<Stack | undefined> => {
    if (keeper.exitCode === null && keeper.signalCode === null) return findRunningStack();
    throw new WeirError(
      'failed',
      'stack_failed',
      `The stack did not start:\n${readFileSync(logFile, 'utf8')}`,
    );
  };
  stack = await waitFor('the stack', probe, START_TIMEOUT_MS);
  return stack;
}

async function status(): Promise<number> {
  const stack = await findRunningStack();
  if (stack) return describe(stack);
  console.log('No stack is running. Start one with `npm run stack`.');
  return 1;
}

async function stop(): Promise<number> {
  const stack = await findRunningStack();
  await rm(STACK_RECORD, { force: true });
  for (const address of [stack?.kafka, stack?.minio]) {
    if (address) await waitFor(`${address} to close`, async () => !(await isListening(portOf(address))));
  }
  console.log(stack ? 'Stopped the stack.' : 'No stack is running.');
  return 0;
}

function describe({ kafka, minio, python, missing }: Stack): number {
  console.log(`Kafka   ${kafka ?? missing.kafka}`);
  console.log(`MinIO   ${minio ? `${minio}, with the bucket s3://${BUCKET}` : missing.minio}`);
  console.log(`Python  ${python ?? missing.python}`);
  if (minio) {
    const variables = Object.entries({ ...DUMMY_AWS_ENV, AWS_ENDPOINT_URL: minio });
    console.log(`\n${variables.map(([name, value]) => `export ${name}=${value}`).join('\n')}`);
  }
  console.log('\nTests use these servers until `npm run stack -- stop`, which also deletes their data.');
  return kafka && minio && python ? 0 : 1;
}

await runTool((defer) => {
  const [command = 'start'] = process.argv.slice(2);
  if (command === 'start') return start(defer);
  if (command === 'status') return status();
  if (command === 'stop') return stop();
  const hint = 'Usage: npm run stack [-- start | status | stop]';
  return Promise.reject(new WeirError('usage', 'unknown_command', `Unknown command "${command}"`, { hint }));
});
