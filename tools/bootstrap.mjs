// Usage: node tools/bootstrap.mjs [ENTRY.ts [ARGUMENT...]]
// Takes a fresh clone to a built one, then runs the entry. It cannot import a dependency until it has
// installed them.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));

/** @type {(...path: string[]) => any} */
const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), 'utf8'));

/** @type {(message: string) => never} */
const fail = (message) => {
  console.error(message);
  process.exit(1);
};

/** @returns {void} */
function checkNodeVersion() {
  const needed = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(needed, 'en', { numeric: true }) < 0) {
    fail(`Weir needs Node.js ${needed} or later, and this is ${process.version}. See https://nodejs.org/`);
  }
}

/** @returns {boolean} Whether node_modules holds every locked package, at its locked version. */
function isInstalled() {
  return Object.entries(readJson('package-lock.json').packages).every(([folder, locked]) => {
    if (folder === '') return true;
    if (!existsSync(join(root, folder, 'package.json'))) return Boolean(locked.optional);
    return readJson(folder, 'package.json').version === locked.version;
  });
}

/** @returns {void} */
function install() {
  console.error('Installing dependencies with npm ci');
  const { status } = spawnSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', {
    cwd: root,
    shell: true,
    stdio: ['ignore', process.stderr, process.stderr],
  });
  if (status !== 0) fail('npm ci failed; its output above says why.');
}

/** @returns {void} */
function build() {
  const command = ['--import', 'tsx', 'tools/build/main.ts'];
  const { status } = spawnSync(process.execPath, command, { cwd: root, stdio: 'inherit' });
  if (status !== 0) fail('The build failed.');
}

checkNodeVersion();
if (!isInstalled()) install();
build();

const [entry, ...entryArguments] = process.argv.slice(2);
if (entry) {
  // In this process, so that Ctrl-C and SIGTERM reach the entry's own clean-up.
  const { register } = await import('tsx/esm/api');
  register({ tsconfig: join(root, 'tsconfig.json') });
  process.argv = [process.argv[0], join(root, entry), ...entryArguments];
  await import(pathToFileURL(join(root, entry)).href);
}
