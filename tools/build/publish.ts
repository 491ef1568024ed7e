import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export interface BuiltFile {
  readonly name: string;
  readonly text: string;
}

/** Writes in order, each by a rename, so that a process running from the folder never reads half a file. */
export function publishFiles(folder: string, files: readonly BuiltFile[], options: { prune: boolean }): void {
  mkdirSync(folder, { recursive: true });
  for (const { name, text } of files) {
    const path = join(folder, name);
    if (existsSync(path) && readFileSync(path, 'utf8') === text) continue;
    const draft = `${path}.${process.pid}.tmp`;
    writeFileSync(draft, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
    renameSync(draft, path);
  }
  if (!options.prune) return;
  const current = new Set(files.map(({ name }) => name));
  for (const name of readdirSync(folder)) {
    if (!current.has(name)) rmSync(join(folder, name), { recursive: true });
  }
}
