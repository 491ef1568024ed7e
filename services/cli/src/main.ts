#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';

// The heap is small and the buffers are large, and V8 would start marking for every few megabytes of them: a fifth of
// the CPU. It is set before anything else loads, since a collection that is under way must not see its flags change.
if (process.argv.some((word) => ['ingest', 'load', 'compact'].includes(word)))
  setFlagsFromString('--no-incremental-marking');

const [{ run }, { COMMANDS }] = await Promise.all([import('./run.ts'), import('./commands/all.ts')]);
void run(COMMANDS);
