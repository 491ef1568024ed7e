/** `npm run bench [-- OPTION...]`: Weir beside its peers, on servers that nothing else uses. */
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { installPython, runTool, scratchFolder, startKafka, startMinio } from '../stack/index.ts';
import { StandInRegistry } from '../stack/registry.ts';
import type { Bench } from './bench.ts';
import { PEERS } from './peers/index.ts';
import { weirOn } from './peers/weir.ts';
import { SECTIONS } from './sections/index.ts';
import { WORKLOADS } from './workloads/index.ts';

type Options = Pick<Bench, 'records' | 'rounds' | 'jvmRounds' | 'partitions' | 'kafkaCodec'> & {
  readonly section?: string[];
  readonly workload?: string[];
  readonly peer?: string[];
  readonly otherNode?: string;
};

function parseCount(text: string): number {
  const count = Number(text.replace(/[_,]/g, ''));
  if (Number.isSafeInteger(count) && count > 0) return count;
  throw new InvalidArgumentError('Expected a whole number above 0.');
}

const names = (items: readonly { readonly name: string }[]): string[] => items.map(({ name }) => name);

const { section, workload, peer, otherNode, ...settings } = new Command('npm run bench --')
  .option('--records <count>', 'records in each topic', parseCount, 5_000_000)
  .option('--rounds <count>', 'runs of each peer', parseCount, 3)
  .option('--jvm-rounds <count>', 'at most so many runs of Spark and Connect, which take long', parseCount)
  .option('--partitions <count>', 'Kafka partitions', parseCount, 8)
  .addOption(
    new Option('--kafka-codec <name>', 'compression in the topic')
      .choices(['none', 'gzip', 'snappy', 'lz4', 'zstd'])
      .default('lz4'),
  )
  .addOption(new Option('--section <names...>', 'only these sections').choices(names(SECTIONS)))
  .addOption(new Option('--workload <names...>', 'only these workloads').choices(names(WORKLOADS)))
  .addOption(new Option('--peer <names...>', 'only these ingesters').choices(names(PEERS)))
  .option('--other-node <path>', 'also ingest with Weir on this Node.js, such as the version of the image')
  .parse()
  .opts<Options>();

await runTool(async (defer) => {
  const folder = scratchFolder('bench', defer);
  console.error('Starting Kafka and MinIO');
  const [kafka, minio, python] = await Promise.all([
    startKafka(join(folder, 'kafka'), { fullSpeed: true }),
    startMinio(join(folder, 'minio')),
    installPython(),
  ]);
  const registry = await StandInRegistry.start();
  defer(() => registry.stop());
  const bench: Bench = {
    ...settings,
    brokers: kafka.brokers,
    s3Endpoint: minio.endpoint,
    registry,
    python,
    folder,
    peers: [
      ...PEERS.filter(({ name }) => peer?.includes(name) ?? true),
      ...(otherNode ? [weirOn(otherNode, 'Weir, other Node.js')] : []),
    ],
    workloads: WORKLOADS.filter(({ name }) => workload?.includes(name) ?? true),
  };

  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(
    `Machine: ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, shared with Kafka and MinIO`,
  );
  for (const each of SECTIONS) {
    if (section?.includes(each.name) ?? true) await each.run(bench);
  }
  return 0;
});
