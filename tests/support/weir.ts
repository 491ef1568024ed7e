import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { stringify } from 'yaml';
import { Child, type ChildOptions, type Exit } from '../../tools/stack/child.ts';
import { WEIR_SCRIPT } from '../../tools/stack/paths.ts';
import { cleanUpLater } from './clean-up.ts';
import { tempFolder } from './scratch.ts';

/**
 * Starts the built command, by default in an empty folder, with no status server, and with
 * `AWS_ENDPOINT_URL` at MinIO. It is killed when the test ends.
 */
export function startWeir(args: readonly string[], options: ChildOptions = {}): Child {
  if (!existsSync(WEIR_SCRIPT)) throw new Error('dist/weir.js is missing. Run `npm run build` first.');
  const weir = new Child(process.execPath, [WEIR_SCRIPT, ...args], {
    ...options,
    cwd: options.cwd ?? tempFolder(),
    env: { WEIR_LISTEN: 'off', AWS_ENDPOINT_URL: inject('stack')?.minio, NO_COLOR: '1', ...options.env },
  });
  weir.process.stdin.end();
  cleanUpLater(() => weir.stop('SIGKILL'));
  return weir;
}

/** Runs the command to its end, whatever its exit code. */
export function runWeir(args: readonly string[], options: ChildOptions = {}): Promise<Exit> {
  return startWeir(args, options).exited;
}

export interface TestConfig {
  readonly kafka?: object;
  readonly storage?: object;
  readonly pipelines: readonly object[];
  readonly [key: string]: unknown;
}

/**
 * Writes a weir.yaml and returns its path. Unless the config says otherwise, it names the shared broker
 * with a short session timeout, and MinIO.
 */
export function writeConfig(config: TestConfig, folder: string = tempFolder()): string {
  const stack = inject('stack');
  const complete = {
    ...config,
    kafka: stack?.kafka ? { brokers: stack.kafka, sessionTimeout: '6s', ...config.kafka } : config.kafka,
    storage: stack?.minio ? { s3: { endpoint: stack.minio }, ...config.storage } : config.storage,
  };
  const path = join(folder, 'weir.yaml');
  writeFileSync(path, stringify(complete));
  return path;
}
