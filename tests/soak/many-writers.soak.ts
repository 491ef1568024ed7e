import { it } from 'vitest';
import { appendUnderKills, SITES } from '../store/many-writers.ts';
import { describeWith } from '../support/index.ts';

describeWith(['kafka', 'minio', 'python'], 'ten ingesters that share a table', () => {
  it.each(Object.keys(SITES))('lose nothing under kills: %s', async (name) => {
    const size = { writers: 10, kills: 10 };
    console.log(name, { ...size, ...(await appendUnderKills(await SITES[name](), size)) });
  });
});
