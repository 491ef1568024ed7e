#!/usr/bin/env node
import { COMMANDS } from './commands/index.ts';
import { tuneEngineForIngest } from './engine-tuning.ts';
import { run } from './run.ts';

if (process.argv.includes('ingest')) tuneEngineForIngest();
await run(COMMANDS);
