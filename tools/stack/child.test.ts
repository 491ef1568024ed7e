import { expect, it } from 'vitest';
import { Child, run } from './child.ts';
import { ROOT } from './paths.ts';
import { freePort, isListening } from './ports.ts';
import { waitFor } from './wait.ts';

it('ends a child whose starter is killed', async () => {
  const port = await freePort();
  const server = `require('net').createServer().listen(${port}, '127.0.0.1'); setTimeout(process.exit, 60000)`;
  const script = `
    import { Child } from './tools/stack/child.ts';
    new Child(process.execPath, ['-e', ${JSON.stringify(server)}]);`;
  const starter = new Child(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], {
    cwd: ROOT,
  });
  await starter.waitUntil('the server', () => isListening(port));
  await starter.stop('SIGKILL');
  await expect(waitFor('the server to end', async () => !(await isListening(port)), 20_000)).resolves.toBe(
    true,
  );
});

it('stops waiting for a line when the process exits, and shows its output', async () => {
  const child = new Child('/bin/sh', ['-c', 'echo out of luck >&2']);
  await expect(child.waitForLine('ready')).rejects.toThrow(/exited.*out of luck/s);
  expect(await child.waitForLine(/luck/)).toBe('out of luck');
});

it('reports a program that does not exist', async () => {
  await expect(run('/no/such/program', [])).rejects.toThrow(/127.*ENOENT/s);
});
