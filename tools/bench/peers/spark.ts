import { delimiter, join } from 'node:path';
import { installJars, installSpark, type JavaInstall, sparkFlags } from '../../stack/index.ts';
import { typeName } from '../workloads/workload.ts';
import { javaCommand, javaVersions } from './java.ts';
import type { Peer } from './peer.ts';

async function install(): Promise<JavaInstall> {
  const { java, classPath } = await installSpark();
  const extras = await installJars('spark-extras', 'spark-extras-pom.xml');
  return { java, classPath: [classPath, extras.classPath].join(delimiter) };
}

export const spark: Peer = {
  name: 'Spark',
  tableFormat: 'delta',
  isJvm: true,
  versions: async () => javaVersions(await install(), ['spark-sql', 'delta-spark', 'hadoop-aws']),

  async ingestCommand(bench, { name, input, location, compression, batchBytes }) {
    const { topic, workload } = input;
    const flags = sparkFlags({
      'spark.local.dir': bench.folder,
      'spark.sql.warehouse.dir': join(bench.folder, 'warehouse'),
      'spark.log.level': 'ERROR',
      'spark.sql.parquet.compression.codec': compression,
      'spark.sql.parquet.outputTimestampType': 'TIMESTAMP_MICROS',
      // The defaults, 200 and 50, suit a cluster.
      'spark.sql.shuffle.partitions': '2',
      'spark.databricks.delta.snapshotPartitions': '1',
      'spark.hadoop.fs.s3a.endpoint': bench.s3Endpoint,
      'spark.hadoop.fs.s3a.endpoint.region': 'us-east-1',
      'spark.hadoop.fs.s3a.path.style.access': 'true',
      'spark.hadoop.fs.s3a.fast.upload.buffer': 'array',
      'spark.hadoop.fs.s3a.create.performance': 'true',
      'spark.hadoop.fs.s3a.aws.credentials.provider':
        'software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider',
    });
    const settings = {
      brokers: bench.brokers,
      topic,
      schema: typeName(workload.columns),
      avroSchema: workload.avroSchema,
      partitionBy: workload.partitionBy ?? [],
      recordsPerBatch: Math.ceil(batchBytes / (input.bytes / input.records)),
      location: location.replace('s3:', 's3a:'),
      checkpoint: join(bench.folder, `${name}-checkpoint`),
    };
    return javaCommand(bench, await install(), { program: 'SparkDrain', flags, jobName: name, settings });
  },
};
