import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { run, WEIR_SCRIPT } from '../../stack/index.ts';
import type { Bench } from '../bench.ts';
import { typeName } from '../workloads/workload.ts';
import type { IngestJob, Peer } from './peer.ts';

export const weir: Peer = weirOn(process.execPath, 'Weir');

export function weirOn(node: string, name: string): Peer {
  return {
    name,
    tableFormat: 'delta',

    async versions() {
      const ours = await run(node, [WEIR_SCRIPT, '--version']);
      const nodes = await run(node, ['--print', 'process.versions.node']);
      return `${ours.stdout.trim()}, Node.js ${nodes.stdout.trim()}`;
    },

    async ingestCommand(bench, job) {
      return [node, WEIR_SCRIPT, 'ingest', '--until-caught-up', '-c', await writeJobConfig(bench, job)];
    },
  };
}

/** Returns the path of the job's weir.yaml. `settings` replace those of its pipeline, and `table` adds to its table's. */
export async function writeJobConfig(
  bench: Bench,
  job: IngestJob,
  settings: object = {},
  table: object = {},
): Promise<string> {
  const { topic, workload } = job.input;
  const columns = Object.entries(workload.columns).map(([name, spec]) => [name, typeName(spec)]);
  const pipeline = {
    name: job.name,
    source: { topic, format: workload.avroSchema ? 'avro' : 'json' },
    table: {
      location: job.location,
      columns: workload.settings === 'none' ? undefined : Object.fromEntries(columns),
      partitionBy: workload.partitionBy,
      unknownFields: workload.settings ? undefined : 'ignore',
      compression: job.compression,
      ...table,
    },
    // Size alone ends a batch, as for the other peers.
    flush: { interval: '10m', maxSize: `${job.batchBytes / 2 ** 20}MiB` },
    ...settings,
  };
  const config = {
    kafka: { brokers: bench.brokers },
    schemaRegistry: workload.avroSchema && { url: bench.registry.url },
    storage: { s3: { endpoint: bench.s3Endpoint } },
    pipelines: [pipeline],
  };
  const file = join(bench.folder, `${job.name}.yaml`);
  await writeFile(file, stringify(config));
  return file;
}
