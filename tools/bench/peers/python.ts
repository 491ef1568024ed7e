import { run } from '../../stack/index.ts';
import { programPath } from '../bench.ts';
import type { Peer } from './peer.ts';

const PRINT_VERSIONS = `
import platform
from importlib.metadata import version
print(platform.python_version(), *(f"{name} {version(name)}" for name in ["confluent-kafka", "pyarrow", "polars", "deltalake"]), sep=", ")
`;

export const python: Peer = {
  name: 'Python',
  tableFormat: 'delta',

  async versions(bench) {
    return (await run(bench.python, ['-c', PRINT_VERSIONS])).stdout.trim();
  },

  async ingestCommand(bench, { input: { topic, workload }, ...job }) {
    const settings = { ...workload, ...job, brokers: bench.brokers, topic };
    return [bench.python, programPath('python_pipeline.py'), JSON.stringify(settings)];
  },
};
