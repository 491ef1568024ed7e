import { spawnSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { WeirError } from '@weir/runtime';

const MIN_JAVA = 17;
const MIN_PYTHON_MINOR = 11;

/** Something that the user must install; the hint says how. */
export class MissingPrerequisite extends WeirError {
  constructor(message: string, hint: string) {
    super('failed', 'missing_prerequisite', message, { hint });
  }
}

export function findOnPath(program: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, program)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** A JDK, not only a runtime: the tests run a Java source file. */
export function requireJava(): string {
  const candidates = [
    process.env.JAVA_HOME && join(process.env.JAVA_HOME, 'bin', 'java'),
    findOnPath('java'),
  ];
  for (const java of candidates) {
    if (!java) continue;
    const modules = spawnSync(java, ['--list-modules'], { encoding: 'utf8' }).stdout ?? '';
    if (Number(/^jdk\.compiler@(\d+)/m.exec(modules)?.[1]) >= MIN_JAVA) return java;
  }
  throw new MissingPrerequisite(
    `Kafka needs a JDK, version ${MIN_JAVA} or later, and there is none in JAVA_HOME or on PATH`,
    'Install a JDK and Maven: `sudo apt-get install default-jdk-headless maven` or `brew install --cask temurin && brew install maven`',
  );
}

export function requireMaven(): string {
  const maven = findOnPath('mvn');
  if (maven) return maven;
  throw new MissingPrerequisite(
    'Kafka is downloaded with Maven, and `mvn` is not on PATH',
    'Install Maven: `sudo apt-get install maven` or `brew install maven`',
  );
}

export function requirePython(): string {
  const check = `import sys, ensurepip, venv; sys.exit(sys.version_info < (3, ${MIN_PYTHON_MINOR}))`;
  for (const name of ['python3', 'python3.13', 'python3.12', 'python3.11']) {
    const python = findOnPath(name);
    if (python && spawnSync(python, ['-c', check]).status === 0) return python;
  }
  throw new MissingPrerequisite(
    `The table readers need Python 3.${MIN_PYTHON_MINOR} or later with its venv module, and there is none on PATH`,
    'Install Python: `sudo apt-get install python3 python3-venv` or `brew install python`',
  );
}

export function requireChromium(): string {
  const chromium = ['chromium', 'chromium-browser', 'google-chrome'].map(findOnPath).find(Boolean);
  if (chromium) return chromium;
  throw new MissingPrerequisite(
    'The status page is tested in Chromium, and there is none on PATH',
    'Install Chromium: `sudo apt-get install chromium`, or put `chromium` or `google-chrome` on PATH',
  );
}

export function requireConda(program: string): string {
  const conda = findOnPath('micromamba') ?? findOnPath('mamba') ?? findOnPath('conda');
  if (conda) return conda;
  throw new MissingPrerequisite(
    `\`${program}\` is not on PATH, and there is no micromamba, mamba or conda to install it with`,
    `Install micromamba (\`brew install micromamba\`, or see its manual), or put \`${program}\` on PATH`,
  );
}
