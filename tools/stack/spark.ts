/** Spark with Delta and the Kafka source, in local mode: a judge in soak tests, and a rival in the benchmark. */
import { Child, type ChildOptions } from './child.ts';
import { installJars, type JavaInstall } from './install.ts';
import { LOOPBACK } from './ports.ts';

const OPENED_PACKAGES = [
  'java.lang',
  'java.lang.invoke',
  'java.io',
  'java.net',
  'java.nio',
  'java.util',
  'java.util.concurrent',
  'sun.nio.ch',
  'sun.nio.cs',
  'sun.security.action',
  'sun.util.calendar',
];

/** A SparkSession takes its defaults from system properties. */
const SETTINGS = {
  'spark.master': 'local[*]',
  'spark.driver.host': LOOPBACK,
  'spark.ui.enabled': 'false',
  'spark.sql.session.timeZone': 'UTC',
  'spark.sql.extensions': 'io.delta.sql.DeltaSparkSessionExtension',
  'spark.sql.catalog.spark_catalog': 'org.apache.spark.sql.delta.catalog.DeltaCatalog',
};

export interface SparkOptions extends ChildOptions {
  /** Spark leaves its warehouse and scratch files here. */
  readonly cwd: string;
  readonly settings?: Readonly<Record<string, string>>;
  readonly javaOptions?: readonly string[];
  /** Other jars than those of Spark with Delta. */
  readonly install?: () => Promise<JavaInstall>;
}

export function installSpark(): Promise<JavaInstall> {
  return installJars('spark', 'spark-pom.xml');
}

/** The JVM's options for a local Spark with Delta and these further settings. */
export function sparkFlags(settings: Readonly<Record<string, string>>): string[] {
  return [
    ...OPENED_PACKAGES.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
    ...Object.entries({ ...SETTINGS, ...settings }).map(([name, value]) => `-D${name}=${value}`),
  ];
}

/** Runs a Java source file whose `SparkSession.builder().getOrCreate()` is ready for Delta. */
export async function startSpark(
  sourceFile: string,
  args: readonly string[],
  { settings, javaOptions = [], install = installSpark, ...options }: SparkOptions,
): Promise<Child> {
  const { java, classPath } = await install();
  const flags = [...sparkFlags({ 'spark.local.dir': options.cwd, ...settings }), ...javaOptions];
  return new Child(java, [...flags, '-cp', classPath, sourceFile, ...args], {
    ...options,
    env: { SPARK_LOCAL_IP: LOOPBACK, ...options.env },
  });
}
