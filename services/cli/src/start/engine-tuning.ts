import { createRequire } from 'node:module';
import { setFlagsFromString } from 'node:v8';

/** Flags come and go between versions of V8, so they are set only on the one where they were measured. */
const MEASURED_V8 = '11.';
/** A changed flag voids Node's own code cache, so the modules that every run needs are loaded first. */
const NEEDED_MODULES = [
  'assert',
  'child_process',
  'crypto',
  'fs/promises',
  'http',
  'os',
  'timers/promises',
  'zlib',
];

/** Call before the heap has grown: a collection that is under way must not see its flags change. */
export function tuneEngine(flags: readonly string[]): void {
  if (flags.length === 0 || !process.versions.v8.startsWith(MEASURED_V8)) return;
  const load = createRequire(process.execPath);
  for (const name of NEEDED_MODULES) load(`node:${name}`);
  setFlagsFromString(flags.join(' '));
}
