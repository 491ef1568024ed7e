#!/usr/bin/env node
import { addCheck } from './commands/check.ts';
import { addCompact } from './commands/compact.ts';
import { addDeadLetters } from './commands/dead-letters.ts';
import { addIngest } from './commands/ingest.ts';
import { addInit } from './commands/init.ts';
import { addLoad } from './commands/load.ts';
import { addOffsets } from './commands/offsets.ts';
import { addStatus } from './commands/status.ts';
import { addTableCommand } from './commands/table.ts';
import { addVerify } from './commands/verify.ts';
import { addWait } from './commands/wait.ts';
import { run } from './run.ts';
import type { AddCommand } from './shell.ts';

/** In the order that `weir --help` lists them. */
const COMMANDS: readonly AddCommand[] = [
  addInit,
  addCheck,
  addIngest,
  addLoad,
  addCompact,
  addStatus,
  addVerify,
  addWait,
  addOffsets,
  addDeadLetters,
  addTableCommand,
];

void run(COMMANDS);
