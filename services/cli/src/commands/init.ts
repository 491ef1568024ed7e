import { type InitOptions, init } from '@weir/weir';
import type { AddCommand } from '../shell.ts';

export const addInit: AddCommand = (parent, shell): void => {
  parent
    .command('init')
    .description('Sample a topic and print a weir.yaml for it')
    .option(
      '--brokers <host:port,...>',
      'without it, the kafka and schemaRegistry sections of the config are used',
    )
    .requiredOption('--topic <name>', "the topic to sample, or a Debezium connector's topic.prefix")
    .requiredOption('--table <location>', 'where its table will be: s3://bucket/folder or a path')
    .option('--schema-registry <url>', 'for Avro, Protobuf or JSON Schema')
    .examples(
      'weir init --brokers localhost:9092 --topic clicks --table ./lake/clicks > weir.yaml',
      'weir init --brokers localhost:9092 --topic shop.public.orders --table ./lake/shop',
      'weir init -c secured.yaml --topic orders --table s3://lake/orders',
    )
    .action(async (flags: InitOptions) => {
      const config = flags.brokers === undefined ? await shell.optionalConfig() : undefined;
      shell.print((await init(config, { ...flags, ...shell.call })).trimEnd());
    });
};
