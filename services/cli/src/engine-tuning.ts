import { setFlagsFromString } from 'node:v8';

/** Flags come and go between versions of V8, so these are set only on the one where they were measured. */
const MEASURED_V8 = '11.';

const FLAGS = [
  // The heap is small and the buffers are large. Incremental marking starts for every few megabytes of them.
  '--no-incremental-marking',
  // Collecting so little on several threads costs more CPU than it saves time.
  '--no-parallel-scavenge',
  // Every hot loop is entered again within milliseconds, so compiling it while it runs only doubles the work.
  '--no-use-osr',
  // Code that runs once for a row group or a commit costs more to optimise than it will ever save.
  '--interrupt-budget=250000',
  '--wasm-tiering-budget=20000000',
];

/** Call before the heap has grown: a collection that is under way must not see its flags change. */
export function tuneEngineForRows(): void {
  if (process.versions.v8.startsWith(MEASURED_V8)) setFlagsFromString(FLAGS.join(' '));
}
