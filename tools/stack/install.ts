/** Pinned installs into `.cache/`. Each happens once, and may be started by several processes at a time. */
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { run } from './child.ts';
import { CACHE, ROOT } from './paths.ts';
import {
  findOnPath,
  MissingPrerequisite,
  requireConda,
  requireJava,
  requireMaven,
  requirePython,
} from './prerequisites.ts';

/** Programs by their command, each with the conda-forge package that is used when PATH lacks it. */
const CONDA_PROGRAMS = {
  minio: 'minio-server=2025.01.20.14.49.07',
  rclone: 'rclone=1.73.3',
  prometheus: 'prometheus=2.34.0',
  helm: 'kubernetes-helm=4.2.0',
  'docker-compose': 'docker-compose=5.5.1',
  'valkey-server': 'valkey-server=9.1.0',
} as const;

const COPY_DEPENDENCIES = 'org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies';

export interface JavaInstall {
  readonly java: string;
  readonly classPath: string;
}

export function installKafka(): Promise<JavaInstall> {
  return installJars('kafka', 'pom.xml');
}

/** The dependencies of a POM in this folder. */
export async function installJars(name: string, pomFile: string): Promise<JavaInstall> {
  const java = requireJava();
  const pom = join(ROOT, 'tools', 'stack', pomFile);
  const jars = await installOnce(name, await readFile(pom, 'utf8'), () => {
    const maven = requireMaven();
    return (folder) => run(maven, ['-B', '-q', '-f', pom, COPY_DEPENDENCIES, `-DoutputDirectory=${folder}`]);
  });
  return { java, classPath: join(jars, '*') };
}

/** Returns the path of the program. */
export async function installProgram(program: keyof typeof CONDA_PROGRAMS): Promise<string> {
  return (
    findOnPath(program) ?? join(await installCondaPackage(program, CONDA_PROGRAMS[program]), 'bin', program)
  );
}

/** Returns the prefix that holds the package. */
export function installCondaPackage(program: string, spec: string): Promise<string> {
  return installOnce(program, spec, () => {
    const conda = requireConda(program);
    return (folder) =>
      run(conda, ['create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', spec]);
  });
}

/** conda-forge's Prometheus lacks it. Debian's package is only unpacked: installing it would start a server. */
export async function installPromtool(): Promise<string> {
  const onPath = findOnPath('promtool');
  if (onPath) return onPath;
  const download = 'apt-get download promtool || apt-get download prometheus';
  const missing = new MissingPrerequisite(
    'promtool is not on PATH',
    'Install Prometheus, or on Debian run apt-get update.',
  );
  return join(
    await unpackDebian('promtool', download, 'usr/bin/promtool', missing),
    'usr',
    'bin',
    'promtool',
  );
}

/** Returns the folder into which the downloaded packages are unpacked. They must hold `program`. */
export function unpackDebian(
  name: string,
  download: string,
  program: string,
  missing: MissingPrerequisite,
): Promise<string> {
  return installOnce(name, 'debian', () => async (folder) => {
    await mkdir(folder);
    const unpack = `(${download}) && for each in ./*.deb; do dpkg-deb -x "$each" .; done && test -x ${program}`;
    await run('sh', ['-c', unpack], { cwd: folder }).catch(() => {
      throw missing;
    });
  });
}

/** Returns the folder of the package's commands. For a server that is too large to be a development dependency. */
export async function installNpmPackage(name: string, version: string): Promise<string> {
  const prefix = await installOnce(name, version, () => async (folder) => {
    await run('npm', ['install', '--prefix', folder, '--ignore-scripts', '--no-audit', `${name}@${version}`]);
  });
  return join(prefix, 'node_modules', '.bin');
}

/** Builds `module@version`, and returns the path of the program. */
export async function installGoProgram(program: string, module: string): Promise<string> {
  const folder = await installOnce(program, module, () => {
    const go = findOnPath('go');
    if (!go)
      throw new MissingPrerequisite(`${program} is built with Go, and \`go\` is not on PATH`, 'Install Go.');
    return (GOBIN) => run(go, ['install', module], { env: { GOBIN, CGO_ENABLED: '0' } });
  });
  return join(folder, program);
}

/** Returns the path of a Python that has the packages of requirements.txt. */
export function installPython(): Promise<string> {
  return installVenv('python', 'requirements.txt');
}

/** Returns the path of a Python that has the packages of a file in this folder. */
export async function installVenv(name: string, requirementsFile: string): Promise<string> {
  const requirements = join(ROOT, 'tools', 'stack', requirementsFile);
  const venv = await installOnce(name, await readFile(requirements, 'utf8'), () => {
    const python = requirePython();
    return async (folder) => {
      await run(python, ['-m', 'venv', folder]);
      const pip = ['-m', 'pip', 'install', '-q', '--disable-pip-version-check', '--only-binary=:all:'];
      await run(join(folder, 'bin', 'python'), [...pip, '-r', requirements]);
    };
  });
  return join(venv, 'bin', 'python');
}

/**
 * Venvs and conda prefixes cannot be moved, so each attempt fills a folder of its own, and a symlink
 * publishes the first to finish. `prepare` checks prerequisites before anything is written.
 */
async function installOnce(
  name: string,
  pins: string,
  prepare: () => (folder: string) => Promise<unknown>,
): Promise<string> {
  const link = join(CACHE, `${name}-${createHash('sha256').update(pins).digest('hex').slice(0, 10)}`);
  if (existsSync(link)) return link;
  const fill = prepare();
  console.error(`Installing ${name} into .cache/ (first run only)`);
  await mkdir(join(CACHE, 'installs'), { recursive: true });
  const attempt = await mkdtemp(join(CACHE, 'installs', `${name}-`));
  try {
    await fill(join(attempt, name));
    await symlink(join('installs', basename(attempt), name), link);
  } catch (error) {
    await rm(attempt, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
  return link;
}
