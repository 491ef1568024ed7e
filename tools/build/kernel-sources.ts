import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const FORMATS: string = join(import.meta.dirname, '../../libs/formats');
const SHARED_SOURCES = ['src/json/characters.ts', 'src/json/kernel/contract.ts'];

/** Of all that the JSON kernel is compiled from. It tells a stale build without the slow compiler. */
export function kernelSourceDigest(): string {
  const own = readdirSync(join(FORMATS, 'kernel')).map((name) => `kernel/${name}`);
  const hash = createHash('sha256');
  for (const path of [...own.filter((name) => name.endsWith('.ts')).sort(), ...SHARED_SOURCES]) {
    hash.update(readFileSync(join(FORMATS, path), 'utf8').replaceAll('\r\n', '\n'));
  }
  return hash.digest('hex').slice(0, 32);
}
