/** The library's type declarations: what the compiler emits for each file that the public API reaches. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import type { BuiltFile } from './publish.ts';

const ENTRY = 'libs/weir/src/index';
const PROJECT_IMPORT = /^((?:import|export)(?: type)?) \{([^}]*)\} from '(@weir\/\w+)';$/gm;
const OWN_SPECIFIER = /(?<=\bfrom |\bimport\()['"](@weir\/\w+|\.[^'"]+)['"]/g;

/** They go in one folder, where each is named after its path. */
export function declarationFiles(root: string): BuiltFile[] {
  const emitted = mkdtempSync(join(tmpdir(), 'weir-types-'));
  try {
    const compiler = join(root, 'node_modules/typescript/bin/tsc');
    execFileSync(process.execPath, [compiler, '-p', 'tools/build/tsconfig.types.json', '--outDir', emitted], {
      cwd: root,
      stdio: ['ignore', 2, 2],
    });
    const read = (path: string): string => readFileSync(join(emitted, `${path}.d.ts`), 'utf8');
    const reached = new Set([ENTRY]);
    const files: BuiltFile[] = [];
    for (const path of reached) {
      const direct = read(path).replace(PROJECT_IMPORT, (_, keyword, names: string, project) => {
        // A project's index would bring in all of the project, and the types of its dependencies.
        const index = resolveSpecifier(root, path, project);
        return names
          .split(',')
          .filter((name) => name.trim())
          .map((name) => {
            const word = /(?:type )?(\w+)/.exec(name)![1];
            const source = new RegExp(`[{,] (?:type )?${word}\\b[^}']*\\} from '([^']+)'`).exec(
              read(index),
            )![1]!;
            const file = posix.relative(posix.dirname(path), resolveSpecifier(root, index, source));
            return `${keyword} { ${name.trim()} } from './${file}';`;
          })
          .join('\n');
      });
      const text = direct.replace(OWN_SPECIFIER, (_, specifier) => {
        const target = resolveSpecifier(root, path, specifier);
        reached.add(target);
        return `'./${flatName(target)}.js'`;
      });
      files.push({ name: `${flatName(path)}.d.ts`, text });
    }
    return files;
  } finally {
    rmSync(emitted, { recursive: true });
  }
}

function resolveSpecifier(root: string, from: string, specifier: string): string {
  if (specifier.startsWith('.')) return posix.join(posix.dirname(from), specifier).replace(/\.ts$/, '');
  const name = specifier.slice('@weir/'.length);
  return `${existsSync(join(root, 'libs', name)) ? 'libs' : 'services'}/${name}/src/index`;
}

function flatName(path: string): string {
  return path === ENTRY ? 'index' : path.replace(/^\w+\/|\/src(?=\/)/g, '').replaceAll('/', '.');
}
