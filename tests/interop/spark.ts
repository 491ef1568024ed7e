import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { startSpark } from '../../tools/stack/index.ts';
import { cleanUpLater } from '../support/clean-up.ts';
import { tempFolder } from '../support/index.ts';

const PROGRAM = fileURLToPath(new URL('programs/SparkSql.java', import.meta.url));

/** Gives a function that runs a statement and returns its rows. `FORGET` empties Delta's cache of logs. */
export async function startSparkSql() {
  const spark = await startSpark(PROGRAM, [], {
    cwd: tempFolder(),
    javaOptions: ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Dfile.encoding=UTF-8'],
    settings: {
      'spark.sql.shuffle.partitions': '1',
      'spark.databricks.delta.snapshotPartitions': '1',
      'spark.sql.codegen.wholeStage': 'false',
    },
  });
  cleanUpLater(() => spark.stop('SIGKILL'));
  const lines = createInterface({ input: spark.process.stdout })[Symbol.asyncIterator]();
  return async (sql) => {
    spark.process.stdin.write(`${sql.replaceAll('\n', ' ')}\n`);
    for (;;) {
      const { value, done } = await lines.next();
      if (done || value.startsWith('error '))
        throw new Error(`${sql}\n${value ?? spark.stderr.slice(-3000)}`);
      if (value.startsWith('rows ')) return JSON.parse(value.slice('rows '.length));
    }
  };
}
