#!/usr/bin/env node
import { COMMANDS } from './commands/index.ts';
import { tuneEngineForRows } from './engine-tuning.ts';
import { run } from './run.ts';

if (process.argv.some((word) => ['ingest', 'load', 'compact'].includes(word))) tuneEngineForRows();
await run(COMMANDS);
