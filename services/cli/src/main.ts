#!/usr/bin/env node
import { COMMANDS } from './commands/index.ts';
import { run } from './run.ts';

void run(COMMANDS);
