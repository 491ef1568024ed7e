import { run } from '../../stack/index.ts';
import { programPath } from '../bench.ts';
import type { Peer } from './peer.ts';

const PRINT_VERSIONS = `
import platform
from importlib.metadata import version
print(platform.python_version(), *(f"{name} {version(name)}" for name in ["confluent-kafka", "pyarrow", "deltalake"]), sep=", ")
`;

export const python: Peer = {
  name: 'Python',

  async versions(bench) {
    return (await run(bench.python, ['-c', PRINT_VERSIONS])).stdout.trim();
  },

  async ingestCommand(bench, { workload: { columns, lowCardinality }, ...job }) {
    const settings = { ...job, brokers: bench.brokers, columns, lowCardinality };
    return [bench.python, programPath('python_pipeline.py'), JSON.stringify(settings)];
  },
};
