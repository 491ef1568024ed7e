import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installJars, startSpark } from '../../tools/stack/index.ts';
import { cleanUpLater } from '../support/clean-up.ts';
import { tempFolder } from '../support/index.ts';
import { programPath } from './judge.ts';

/** Runs statements in Spark with Iceberg's runtime, and returns a folder of Parquet for the result of each. */
export async function runInSpark(statements, catalogUri, s3Endpoint = undefined) {
  const cwd = tempFolder();
  writeFileSync(join(cwd, 'statements.sql'), statements.join('\n'));
  const spark = await startSpark(programPath('SparkStatements.java'), [join(cwd, 'statements.sql')], {
    cwd,
    install: () => installJars('iceberg-spark', 'iceberg-spark-pom.xml'),
    javaOptions: [
      '-XX:TieredStopAtLevel=1',
      '-XX:+UseSerialGC',
      '-Dfile.encoding=UTF-8',
      '-Dsun.jnu.encoding=UTF-8',
    ],
    settings: {
      'spark.sql.extensions': 'org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions',
      'spark.sql.catalog.spark_catalog': 'org.apache.iceberg.spark.SparkCatalog',
      'spark.sql.catalog.spark_catalog.type': 'hadoop',
      'spark.sql.catalog.spark_catalog.warehouse': cwd,
      'spark.sql.catalog.files': 'org.apache.iceberg.spark.SparkCatalog',
      'spark.sql.catalog.files.type': 'hadoop',
      'spark.sql.catalog.files.warehouse': tmpdir(),
      'spark.sql.catalog.rest': 'org.apache.iceberg.spark.SparkCatalog',
      'spark.sql.catalog.rest.type': 'rest',
      'spark.sql.catalog.rest.uri': catalogUri,
      'spark.sql.catalog.rest.cache-enabled': 'false',
      ...(s3Endpoint && {
        'spark.sql.catalog.rest.s3.endpoint': s3Endpoint,
        'spark.sql.catalog.rest.s3.path-style-access': 'true',
      }),
      'spark.sql.shuffle.partitions': '2',
      'spark.sql.parquet.outputTimestampType': 'TIMESTAMP_MICROS',
      'spark.sql.codegen.wholeStage': 'false',
    },
  });
  cleanUpLater(() => spark.stop('SIGKILL'));
  await spark.succeeded();
  return statements.map((_, line) => join(cwd, String(line)));
}
