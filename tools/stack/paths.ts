import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT: string = fileURLToPath(new URL('../..', import.meta.url));
export const CACHE: string = join(ROOT, '.cache');
export const WEIR_SCRIPT: string = join(ROOT, 'dist', 'weir.js');
