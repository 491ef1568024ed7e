import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';

// Within the project, where the bundle finds node_modules.
const cache = join(import.meta.dirname, '../../../.cache');
mkdirSync(cache, { recursive: true });
const folder = mkdtempSync(join(cache, 'shell-'));
const script = join(folder, 'sample.mjs');

beforeAll(() =>
  build({
    entryPoints: [join(import.meta.dirname, 'sample-program.ts')],
    outfile: script,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  }),
);
afterAll(() => rmSync(folder, { recursive: true }));

function start(line, env = {}) {
  const child = spawn(process.execPath, [script, ...line.split(' ').filter(Boolean)], { cwd: folder, env });
  onTestFinished(() => child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].on('data', (chunk) => {
      output[name] += chunk;
    });
  }
  return { child, exited: once(child, 'close').then(([code]) => ({ code, ...output })) };
}

const run = (line, env) => start(line, env).exited;

describe('the command line', () => {
  it('takes shared options at any level, the later winning, and leaves --version to a subcommand', async () => {
    const { stdout } = await run('-c a --json -p x group -p y options --version 3');
    expect(stdout).toBe(
      '{"config":"a","pipeline":"y","json":true,"version":"3","big":9223372036854775808}\n',
    );
  });

  it('prints text with control characters escaped', async () => {
    expect(await run('group options')).toEqual({ code: 0, stdout: 'a\n\\u001bb\n', stderr: '' });
  });

  it.each([
    ['--help', 0, 'stdout', /Examples:.*Exit codes:/s],
    ['--version', 0, 'stdout', /^\d+\.\d+\.\d+\n$/],
    ['', 2, 'stderr', /Usage: weir/],
    ['grop', 2, 'stderr', /Did you mean group/],
    ['group options --nope', 2, 'stderr', /See weir group options --help/],
    ['config -c absent.yaml', 2, 'stderr', /absent.yaml: it does not exist/],
  ])('answers "%s" with exit code %i', async (line, code, stream, text) => {
    expect(await run(line)).toMatchObject({ code, [stream]: expect.stringMatching(text) });
  });

  it('finds the config by -c, then WEIR_CONFIG, then its usual name', async () => {
    expect((await run('config')).stdout).toBe('none\n');
    for (const name of ['weir.yaml', 'env.yaml', 'flag.yaml'])
      writeFileSync(join(folder, name), 'storage: {}');
    expect((await run('config')).stdout).toBe('weir.yaml\n');
    expect((await run('config', { WEIR_CONFIG: 'env.yaml' })).stdout).toBe('env.yaml\n');
    expect((await run('config -c flag.yaml', { WEIR_CONFIG: 'env.yaml' })).stdout).toBe('flag.yaml\n');
  });
});

describe('an error', () => {
  it('is a message and a hint, with no stack', async () => {
    const stderr = 'error: it broke\nhint: mend it\n';
    expect(await run('fail usage')).toEqual({ code: 2, stdout: '', stderr });
    expect(await run('fail failed', { WEIR_LOG_FORMAT: 'text' })).toEqual({ code: 1, stdout: '', stderr });
  });

  it('is a JSON line where the logs are, at any log level', async () => {
    const { code, stderr } = await run('fail stop', { WEIR_LOG_LEVEL: 'silent' });
    expect(code).toBe(3);
    expect(JSON.parse(stderr)).toMatchObject({
      level: 'error',
      msg: 'it broke',
      code: 'sample',
      hint: 'mend it',
    });
  });

  it('has a stack when it is a bug', async () => {
    const { code, stderr } = await run('fail bug');
    expect(code).toBe(1);
    expect(JSON.parse(stderr).stack).toMatch(/TypeError: oops\n +at /);
  });
});

describe('output', () => {
  it('is complete although the exit is forced', async () => {
    const { child, exited } = start('flood');
    child.stdin.end();
    expect((await exited).stdout.length).toBe(3_000_000);
  });

  it.each(['stdout', 'stderr'])('to a closed %s changes nothing else', async (stream) => {
    const { child, exited } = start('flood');
    await once(child[stream].destroy(), 'close');
    child.stdin.end();
    const { code, stderr } = await exited;
    expect(code).toBe(3);
    expect(stderr).not.toContain('EPIPE');
  });
});

describe('a signal', () => {
  it.each(['SIGTERM', 'SIGINT'])('%s lets the command finish', async (signal) => {
    const { child, exited } = start('serve promptly');
    await once(child.stdout, 'data');
    child.kill(signal);
    expect((await exited).code).toBe(0);
  });

  it('ends a stuck command when repeated', async () => {
    const { child, exited } = start('serve stuck');
    await once(child.stdout, 'data');
    const repeat = setInterval(() => child.kill('SIGTERM'), 50);
    onTestFinished(() => clearInterval(repeat));
    expect((await exited).code).toBe(143);
  });
});
