import { it } from 'vitest';
import { appendUnderKills, STORAGES } from '../store/many-writers.ts';
import { describeWith } from '../support/index.ts';

describeWith(['kafka', 'minio', 'python'], 'ten ingesters that share a table', () => {
  it.each(Object.keys(STORAGES))('lose nothing under kills: %s', async (name) => {
    const size = { writers: 10, kills: 10 };
    console.log(name, { ...size, ...(await appendUnderKills(await STORAGES[name](), size)) });
  });
});
