#!/usr/bin/env node
import { COMMANDS } from './commands/index.ts';
import { tuneEngineForRows } from './engine-tuning.ts';
import { run } from './run.ts';

if (process.argv.some((word) => word === 'ingest' || word === 'load')) tuneEngineForRows();
await run(COMMANDS);
