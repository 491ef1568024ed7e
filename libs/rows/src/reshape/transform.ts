/**
 * Calls the user's function, which has a thread of its own. The caller waits for it, so shaping stays synchronous,
 * and a call that never returns can be ended from outside.
 */
import { hash } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { readTextFile, type TransformConfig } from '@weir/config';
import { WeirError } from '@weir/runtime';

/** What a `transform` module's default export is called with. Integers beyond 2^53 are `bigint`s. */
// biome-ignore lint/suspicious/noExplicitAny: as from JSON.parse, unless the user names the types
export interface TransformRecord<Value = any, Key = any> {
  /** The decoded message. A raw one is a `Buffer`. */
  readonly value: Value;
  /** An object if the key has fields, and otherwise its text, its bytes or null. */
  readonly key: Key;
  /** Text where the bytes are UTF-8. Of headers with one name, the last counts. */
  readonly headers: Readonly<Record<string, string | Uint8Array | null>>;
  /** These three are null for a row of a file. */
  readonly topic: string | null;
  readonly partition: number | null;
  readonly offset: number | bigint | null;
  /** Kafka's, in epoch milliseconds. */
  readonly timestamp: number | null;
}

/** A row, several rows, or none. */
export type TransformResult = object | readonly object[] | null;

// biome-ignore lint/suspicious/noExplicitAny: as for TransformRecord
export type Transform<Value = any, Key = any> = (
  record: TransformRecord<Value, Key>,
) => TransformResult | Promise<TransformResult>;

export interface TransformModule extends TransformConfig {
  /** Of its text, so that a thread takes up an edit. */
  readonly version: string;
}

/** A record on its way to the thread. `json` says which of the value and the key are JSON still to be parsed. */
export type Call = TransformRecord & { readonly json: 0 | 1 | 2 | 3 };

/** The JSON of each row, or what was thrown. */
export type Outcome = readonly string[] | { readonly name: string; readonly message: string };

/** The call at this index has not returned, and never will. */
export class CallFailed extends Error {
  constructor(
    readonly index: number,
    readonly code: 'transform_timeout' | 'transform_memory' | 'transform_exited',
    message: string,
  ) {
    super(message);
  }
}

const MAX_CALL_MS = 15_000;
const MAX_LOAD_MS = 25_000;
const POLL_MS = 20;
const MIB = 1 << 20;
/** Buffers lie outside the heap, so the process's growth during one call is watched too. */
const MAX_CALL_MIB = 256;
const MAX_HEAP_MIB = 512;

// The memory that is shared with transform-thread.mjs.
const [STATE, CALL] = [0, 1];
const [BUSY, EXITED] = [0, 2];

class TransformThread {
  private readonly signals = new Int32Array(new SharedArrayBuffer(8));
  private readonly port: MessagePort;
  private readonly worker: Worker;

  constructor(readonly module: TransformModule) {
    const { port1, port2 } = new MessageChannel();
    this.port = port1;
    this.worker = new Worker(new URL('./transform-thread.mjs', import.meta.url), {
      workerData: { url: pathToFileURL(module.path).href, port: port2, signals: this.signals },
      transferList: [port2],
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MIB, maxYoungGenerationSizeMb: 16 },
      // Some, such as --input-type, are only for the main module.
      execArgv: process.execArgv.filter((flag) => flag.startsWith('--experimental-')),
    });
    // The wait for its answer reports why it ended.
    this.worker.on('error', () => {}).unref();
    let problem: string | undefined;
    try {
      problem = this.answer(MAX_LOAD_MS);
    } catch (error) {
      problem = `it ${(error as CallFailed).message}`;
    }
    if (problem === undefined) return;
    this.end();
    throw cannotLoad(module, problem);
  }

  get hasEnded(): boolean {
    return Atomics.load(this.signals, STATE) === EXITED;
  }

  run(calls: readonly Call[]): Outcome[] {
    Atomics.store(this.signals, CALL, 0);
    if (!this.hasEnded) Atomics.store(this.signals, STATE, BUSY);
    this.port.postMessage(calls);
    return this.answer(MAX_CALL_MS);
  }

  end(): void {
    Atomics.store(this.signals, STATE, EXITED);
    this.port.close();
    void this.worker.terminate();
  }

  /** Time is counted in polls, so that a frozen process is not taken for a call that hangs. */
  private answer<T>(maxMs: number): T {
    const { signals } = this;
    const failed = (code: CallFailed['code'], message: string): CallFailed => {
      this.end();
      return new CallFailed(Atomics.load(signals, CALL), code, message);
    };
    let [call, waitedMs, startBytes] = [-1, 0, 0];
    while (Atomics.wait(signals, STATE, BUSY, POLL_MS) === 'timed-out') {
      const [current, bytes] = [Atomics.load(signals, CALL), process.memoryUsage.rss()];
      if (current !== call) [call, waitedMs, startBytes] = [current, 0, bytes];
      waitedMs += POLL_MS;
      if (bytes - startBytes > MAX_CALL_MIB * MIB)
        throw failed('transform_memory', `took more than ${MAX_CALL_MIB} MiB of memory`);
      if (waitedMs > maxMs)
        throw failed(
          'transform_timeout',
          `did not finish in ${maxMs / 1000} s: it hangs, or has filled its heap`,
        );
    }
    const reply = receiveMessageOnPort(this.port);
    if (reply) return reply.message;
    throw failed('transform_exited', 'ended its thread, by process.exit or an error that nothing caught');
  }
}

function cannotLoad({ origin, path }: TransformConfig, problem: string): WeirError {
  const isTypeScript = /Unknown file extension ".[cm]?ts"/.test(problem);
  return new WeirError('usage', 'bad_transform', `${origin}: transform: cannot load ${path}: ${problem}`, {
    hint: isTypeScript
      ? 'Node.js loads TypeScript from version 22.18 on. Before that, compile the module.'
      : undefined,
  });
}

const checked = new WeakMap<TransformConfig, TransformModule>();
const loadable = new Map<string, string>();

/** Loads the module once, in a thread that then ends, so that a mistake in it is one of the config. */
export function checkedModule(config: TransformConfig): TransformModule {
  if (checked.has(config)) return checked.get(config)!;
  const file = readTextFile(config.path);
  if (!('text' in file)) throw cannotLoad(config, file.problem);
  const module = { ...config, version: hash('sha1', file.text) };
  if (loadable.get(module.path) !== module.version) new TransformThread(module).end();
  loadable.set(module.path, module.version);
  checked.set(config, module);
  return module;
}

/** One for each module that this thread has called. */
const threads = new Map<string, TransformThread>();

/** Throws `CallFailed`. */
export function callTransform(module: TransformModule, calls: readonly Call[]): Outcome[] {
  let thread = threads.get(module.path);
  if (!thread || thread.hasEnded || thread.module.version !== module.version) {
    thread?.end();
    thread = new TransformThread(module);
    threads.set(module.path, thread);
  }
  return thread.run(calls);
}
