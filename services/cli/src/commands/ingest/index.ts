import { examples } from '../../help.ts';
import { listenOption } from '../../monitoring/settings.ts';
import type { AddCommand } from '../../shell.ts';
import type { IngestOptions } from './run.ts';

export const addIngest: AddCommand = (parent, shell): void => {
  parent
    .command('ingest')
    .description('Move Kafka topics into their tables, exactly once')
    .option('--until-caught-up', 'exit once the tables cover all that was in Kafka at the start')
    .option('--brokers <host:port,...>', 'with --topic and --table, stands in for a config file')
    .option('--topic <name>', 'the topic to read')
    .option('--table <location>', 'the table to write: s3://bucket/folder or a path')
    .option(...listenOption('ingester'))
    .addHelpText(
      'after',
      examples(
        'weir ingest',
        'weir ingest -c prod.yaml -p clicks --until-caught-up',
        'weir ingest --brokers localhost:9092 --topic clicks --table ./lake/clicks',
      ),
    )
    .action(async (options: IngestOptions) => {
      const signal = shell.stopSignal();
      await (await import('./run.ts')).ingest(shell, options, signal);
    });
};
