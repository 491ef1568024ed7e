/** What the peers on the JVM share. */
import { existsSync, readdirSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { type JavaInstall, run } from '../../stack/index.ts';
import { type Bench, programPath } from '../bench.ts';
import type { Command } from '../measure.ts';

/** The collector with the least CPU for a batch job. */
export const THROUGHPUT_JVM: readonly string[] = ['-Xmx2g', '-XX:+UseParallelGC', '-XX:-UsePerfData'];

export interface JavaRun {
  /** The name of a class in `programs`, whose one argument is the path of a file of settings. */
  readonly program: string;
  readonly flags: readonly string[];
  readonly jobName: string;
  readonly settings: object;
}

/** Compiles the program beforehand, so that the peer is not charged for that. */
export async function javaCommand(
  bench: Bench,
  { java, classPath }: JavaInstall,
  { program, flags, jobName, settings }: JavaRun,
): Promise<Command> {
  const classes = join(bench.folder, program);
  if (!existsSync(classes)) {
    const compiler = ['-m', 'jdk.compiler/com.sun.tools.javac.Main', '-proc:none', '-d', classes];
    await run(java, [...compiler, programPath(`${program}.java`)], { env: { CLASSPATH: jarsOf(classPath) } });
  }
  const file = join(bench.folder, `${jobName}.json`);
  await writeFile(file, JSON.stringify(settings));
  return [java, ...THROUGHPUT_JVM, ...flags, '-cp', [classes, classPath].join(delimiter), program, file];
}

/** The versions of these jars, and of Java. */
export async function javaVersions(
  { java, classPath }: JavaInstall,
  jars: readonly string[],
): Promise<string> {
  const all = jarsOf(classPath).split(delimiter);
  const named = jars.map((jar) => {
    const version = all
      .map((path) => new RegExp(`/${jar}(?:_[\\d._]+)?-(\\d.*)\\.jar$`).exec(path)?.[1])
      .find(Boolean);
    return `${jar} ${version}`;
  });
  const { stdout } = await run(java, ['--version']);
  return [...named, stdout.split(' ', 2).join(' ')].join(', ');
}

/** Spells out each `folder/*`, which only the launcher would expand. */
function jarsOf(classPath: string): string {
  const folders = classPath.split(delimiter).map(dirname);
  return folders.flatMap((folder) => readdirSync(folder).map((jar) => join(folder, jar))).join(delimiter);
}
