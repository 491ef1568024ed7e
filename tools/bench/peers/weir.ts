import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { run, WEIR_SCRIPT } from '../../stack/index.ts';
import type { Peer } from './peer.ts';

export const weir: Peer = {
  name: 'Weir',

  async versions() {
    const { stdout } = await run(process.execPath, [WEIR_SCRIPT, '--version']);
    return `${stdout.trim()}, Node.js ${process.versions.node}`;
  },

  async ingestCommand(bench, job) {
    const pipeline = {
      name: job.name,
      source: { topic: job.topic },
      table: {
        location: job.location,
        columns: job.workload.columns,
        unknownFields: 'ignore',
        compression: job.compression,
      },
      // Size alone ends a batch, as for the other peers.
      flush: { interval: '10m', maxSize: `${job.batchBytes / 2 ** 20}MiB` },
    };
    const config = {
      kafka: { brokers: bench.brokers },
      storage: { s3: { endpoint: bench.s3Endpoint } },
      pipelines: [pipeline],
    };
    const file = join(bench.folder, `${job.name}.yaml`);
    await writeFile(file, stringify(config));
    return [process.execPath, WEIR_SCRIPT, 'ingest', '--until-caught-up', '-c', file];
  },
};
