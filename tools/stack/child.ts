import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { basename } from 'node:path';
import { WeirError } from '@weir/runtime';
import { waitFor } from './wait.ts';

export interface ChildOptions {
  /** Added to this process's environment; `undefined` removes a variable. */
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  /** Sees standard output and standard error as they arrive. */
  readonly onOutput?: (text: string) => void;
}

export interface Exit {
  /** Null when a signal ended the process. */
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Only the end of a longer output is kept. */
const MAX_OUTPUT_CHARS = 128 * 2 ** 20;

const livingChildren = new Set<Child>();

/** A process with captured output that never outlives this one, even if this one is killed. */
export class Child {
  stdout = '';
  stderr = '';
  running = true;
  /** Never rejects: a command that cannot start has code 127 and the reason in `stderr`. */
  readonly exited: Promise<Exit>;
  readonly process: ChildProcessWithoutNullStreams;
  private readonly name: string;

  constructor(command: string, args: readonly string[], options: ChildOptions = {}) {
    this.name = basename(command);
    // In a process group of its own, so that Ctrl-C reaches only the starter, which stops things in order.
    this.process = spawn(command, args, {
      cwd: options.cwd,
      env: { ...process.env, ...options.env },
      detached: true,
    });
    tether(this.process);
    livingChildren.add(this);
    for (const stream of ['stdout', 'stderr'] as const) {
      this.process[stream].setEncoding('utf8').on('data', (text: string) => {
        this[stream] += text;
        if (this[stream].length > MAX_OUTPUT_CHARS) this[stream] = this[stream].slice(-MAX_OUTPUT_CHARS / 2);
        options.onOutput?.(text);
      });
    }
    // A process may exit without reading its input; its exit code tells the story.
    this.process.stdin.on('error', () => undefined);
    this.process.on('error', (error) => {
      this.stderr += `${error.message}\n`;
    });
    this.exited = new Promise((resolve) => {
      this.process.on('close', (code, signal) => {
        this.running = false;
        livingChildren.delete(this);
        const started = this.process.pid !== undefined;
        resolve({ code: started ? code : 127, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
  }

  signal(signal: NodeJS.Signals): void {
    this.process.kill(signal);
  }

  /** Sends the signal and waits for the exit, with SIGKILL after the grace period. */
  async stop(signal: NodeJS.Signals = 'SIGTERM', graceMs = 30_000): Promise<Exit> {
    this.signal(signal);
    this.signal('SIGCONT');
    const timer = setTimeout(() => this.signal('SIGKILL'), graceMs);
    const exit = await this.exited;
    clearTimeout(timer);
    return exit;
  }

  /** The first line of either stream that matches, past lines included. Fails if the process exits first. */
  waitForLine(pattern: RegExp | string, timeoutMs = 60_000): Promise<string> {
    const matches = (line: string): boolean =>
      typeof pattern === 'string' ? line.includes(pattern) : line.search(pattern) >= 0;
    return this.waitUntil(
      `a line matching ${pattern}`,
      () => `${this.stdout}\n${this.stderr}`.split('\n').find(matches),
      timeoutMs,
    );
  }

  /** Like `waitFor`, but fails as soon as the process has exited, and shows its last output. */
  async waitUntil<T>(
    what: string,
    probe: () => T | false | undefined | Promise<T | false | undefined>,
    timeoutMs = 60_000,
  ): Promise<T> {
    const describe = (): string => `${what} from ${this.name}. Its last output:\n${this.lastOutput()}`;
    return waitFor(
      describe,
      async () => {
        const wasRunning = this.running;
        const value = await probe();
        if (wasRunning || (value !== undefined && value !== false)) return value;
        throw new WeirError(
          'failed',
          'process_exited',
          `The process exited during the wait for ${describe()}`,
        );
      },
      timeoutMs,
    );
  }

  /** Waits for the exit, and fails unless its code is 0. */
  async succeeded(): Promise<Exit> {
    const exit = await this.exited;
    if (exit.code === 0) return exit;
    const message = `${this.name} exited with ${exit.code ?? exit.signal}:\n${this.lastOutput()}`;
    throw new WeirError('failed', 'process_failed', message);
  }

  private lastOutput(): string {
    return `${this.stdout.slice(-3000)}\n${this.stderr.slice(-5000)}`.trim();
  }
}

/** Kills every child of this process, with all that those have started. */
export async function stopAllChildren(): Promise<void> {
  for (const child of livingChildren) {
    try {
      if (child.process.pid !== undefined) process.kill(-child.process.pid, 'SIGKILL');
    } catch {
      // The group has just gone by itself.
    }
    await child.exited;
  }
}

/** Runs a command to its end, and fails unless it exits 0. */
export function run(
  command: string,
  args: readonly string[],
  options: ChildOptions & { readonly input?: string } = {},
): Promise<Exit> {
  const child = new Child(command, args, options);
  child.process.stdin.end(options.input);
  return child.succeeded();
}

/**
 * No handler of ours runs on SIGKILL, but our pipes do close. So a shell waits on one, and kills the
 * child's process group if the pipe closes before we have said that the child is gone.
 */
function tether(child: ChildProcessWithoutNullStreams): void {
  if (child.pid === undefined) return;
  const watcher = spawn('/bin/sh', ['-c', 'read -r line || kill -s KILL -- "-$0"', String(child.pid)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.unref();
  (watcher.stdin as Socket).unref().on('error', () => undefined);
  child.once('exit', () => watcher.stdin.end('\n'));
}
