import type { AddCommand } from '../shell.ts';
import { addCheck } from './check.ts';
import { addCompact } from './compact.ts';
import { addDeadLetters } from './dead-letters.ts';
import { addIngest } from './ingest.ts';
import { addInit } from './init.ts';
import { addLoad } from './load.ts';
import { addOffsets } from './offsets.ts';
import { addRebuild } from './rebuild.ts';
import { addStatus } from './status.ts';
import { addTableCommand } from './table.ts';
import { addVerify } from './verify.ts';
import { addWait } from './wait.ts';

/** In the order that `weir --help` lists them. */
export const COMMANDS: readonly AddCommand[] = [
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
  addRebuild,
  addTableCommand,
];
