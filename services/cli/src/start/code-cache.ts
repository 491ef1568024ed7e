/** Runs a bundle from the bytecode that the build has saved, which spares parsing and compiling it. */
import { createHash } from 'node:crypto';
import { readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { debuglog } from 'node:util';
import { Script } from 'node:vm';
import type { Profile } from './profiles.ts';

/** A bundle is a function of `require` and its own path, below a line that holds its digest. */
export function runBundle(folder: string, { name, bundle }: Profile, writesCache: boolean): void {
  const filename = join(folder, `${bundle}.js`);
  const cacheFile = join(folder, `${name}.cache`);
  const source = readFileSync(filename, 'latin1');
  const label = labelFor(source);
  const cachedData = readCache(cacheFile, label);
  const script = new Script(source, { filename, cachedData });
  debuglog('weir')(`code cache ${cachedData && !script.cachedDataRejected ? 'used' : 'not used'}`);
  if (writesCache) {
    // At the end, it also holds the functions that were compiled on their first call.
    process.on('exit', () => {
      const draft = `${cacheFile}.${process.pid}.tmp`;
      const code = script.createCachedData();
      writeFileSync(draft, Buffer.concat([sealOf(label, code), code]));
      renameSync(draft, cacheFile);
    });
  }
  script.runInThisContext()(createRequire(filename), filename);
}

/** V8 compares only the source's length and its own version, and would run another build's bytecode. */
function labelFor(source: string): string {
  const { version, platform, arch, execPath } = process;
  const node = [version, platform, arch, statSync(execPath, { throwIfNoEntry: false })?.size];
  return `${source.slice(0, source.indexOf('\n'))} ${node.join(' ')}`;
}

/** The first line of a cache. V8 does not check for damage either. */
function sealOf(label: string, code: Buffer): Buffer {
  return Buffer.from(`${label} ${createHash('sha256').update(code).digest('hex')}\n`);
}

function readCache(file: string, label: string): Buffer | undefined {
  try {
    const stored = readFileSync(file);
    const codeStart = stored.indexOf('\n') + 1;
    const code = stored.subarray(codeStart);
    return sealOf(label, code).equals(stored.subarray(0, codeStart)) ? code : undefined;
  } catch {
    return undefined;
  }
}
