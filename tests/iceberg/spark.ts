import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { icebergSparkSettings, installIcebergSpark } from '../../tools/stack/iceberg.ts';
import { startSpark } from '../../tools/stack/index.ts';
import { cleanUpLater } from '../support/clean-up.ts';
import { tempFolder } from '../support/index.ts';
import { programPath } from './judge.ts';

/** Runs statements in Spark with Iceberg's runtime, and returns a folder of Parquet for the result of each. */
export async function runInSpark(statements, catalogUri, s3Endpoint = undefined) {
  const cwd = tempFolder();
  writeFileSync(join(cwd, 'statements.sql'), statements.join('\n'));
  const spark = await startSpark(programPath('SparkStatements.java'), [join(cwd, 'statements.sql')], {
    cwd,
    install: installIcebergSpark,
    javaOptions: [
      '-XX:TieredStopAtLevel=1',
      '-XX:+UseSerialGC',
      '-Dfile.encoding=UTF-8',
      '-Dsun.jnu.encoding=UTF-8',
    ],
    settings: {
      ...icebergSparkSettings(cwd, catalogUri, s3Endpoint),
      'spark.sql.catalog.files': 'org.apache.iceberg.spark.SparkCatalog',
      'spark.sql.catalog.files.type': 'hadoop',
      'spark.sql.catalog.files.warehouse': tmpdir(),
      'spark.sql.parquet.outputTimestampType': 'TIMESTAMP_MICROS',
      'spark.sql.codegen.wholeStage': 'false',
    },
  });
  cleanUpLater(() => spark.stop('SIGKILL'));
  await spark.succeeded();
  return statements.map((_, line) => join(cwd, String(line)));
}
