import type { AddCommand } from '../shell.ts';

/** In the order that `weir --help` lists them. */
export const COMMANDS: readonly AddCommand[] = [];
