/** A way to start. V8 takes a code cache only under the flags that it was made with, so each has its own. */
export interface Profile {
  readonly name: string;
  readonly bundle: 'all-commands' | 'compact-only' | 'load-only';
  readonly flags: readonly string[];
}

const ROW_FLAGS = [
  // The heap is small and the buffers are large. Incremental marking starts for every few megabytes of them.
  '--no-incremental-marking',
  // Collecting so little on several threads costs more CPU than it saves time.
  '--no-parallel-scavenge',
  // Every hot loop is entered again within milliseconds, so compiling it while it runs only doubles the work.
  '--no-use-osr',
  '--wasm-tiering-budget=20000000',
];

/** Code that runs once for a row group or a commit costs more to optimise than it will ever save. */
const ROWS: Profile = {
  name: 'rows',
  bundle: 'all-commands',
  flags: [...ROW_FLAGS, '--interrupt-budget=250000'],
};
const COMPACT: Profile = { ...ROWS, name: 'compact', bundle: 'compact-only' };
/** Most loads end before optimised code would pay, and a long one hardly notices the wait. */
const LOAD: Profile = {
  name: 'load',
  bundle: 'load-only',
  flags: [...ROW_FLAGS, '--interrupt-budget=2000000'],
};
const PLAIN: Profile = { name: 'plain', bundle: 'all-commands', flags: [] };

export function profileFor(args: readonly string[]): Profile {
  if (args[0] === 'load') return LOAD;
  if (args[0] === 'compact') return COMPACT;
  return args.some((word) => ['ingest', 'load', 'compact'].includes(word)) ? ROWS : PLAIN;
}
