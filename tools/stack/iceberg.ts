/** Iceberg's reference REST catalog, and what a local Spark needs to use it. */
import { join } from 'node:path';
import { Child } from './child.ts';
import { installJars, type JavaInstall } from './install.ts';
import type { Server } from './weak-stores.ts';

export function installIcebergCatalog(): Promise<JavaInstall> {
  return installJars('iceberg-catalog', 'iceberg-catalog-pom.xml');
}

export function installIcebergSpark(): Promise<JavaInstall> {
  return installJars('iceberg-spark', 'iceberg-spark-pom.xml');
}

/** It keeps its list of tables in `folder`, and by default the tables too. */
export async function startIcebergCatalog(
  { java, classPath }: JavaInstall,
  folder: string,
  s3?: { readonly warehouse: string; readonly endpoint: string },
): Promise<Server> {
  const flags = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', classPath];
  const storage = s3 ? [s3.warehouse, s3.endpoint] : [`file://${folder}`, 'http://127.0.0.1:1'];
  const program = join(import.meta.dirname, 'ReferenceCatalog.java');
  const server = new Child(java, [...flags, program, folder, ...storage], { cwd: folder });
  const stop = async (): Promise<void> => void (await server.stop('SIGKILL'));
  const line = await server.waitForLine('listening on').catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return { url: line.split(' ').at(-1)!, stop };
}

/** Makes that catalog Spark's `rest`. */
export function icebergSparkSettings(
  folder: string,
  uri: string,
  s3Endpoint?: string,
): Record<string, string> {
  return {
    'spark.sql.extensions': 'org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions',
    'spark.sql.catalog.spark_catalog': 'org.apache.iceberg.spark.SparkCatalog',
    'spark.sql.catalog.spark_catalog.type': 'hadoop',
    'spark.sql.catalog.spark_catalog.warehouse': folder,
    'spark.sql.catalog.rest': 'org.apache.iceberg.spark.SparkCatalog',
    'spark.sql.catalog.rest.type': 'rest',
    'spark.sql.catalog.rest.uri': uri,
    'spark.sql.catalog.rest.cache-enabled': 'false',
    ...(s3Endpoint && {
      'spark.sql.catalog.rest.s3.endpoint': s3Endpoint,
      'spark.sql.catalog.rest.s3.path-style-access': 'true',
    }),
    // The default, 200, suits a cluster.
    'spark.sql.shuffle.partitions': '2',
  };
}
