/** Runs the new build on a small local table, so that it saves the bytecode of the code that most runs need. */
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const USAGE_EXIT_CODE = 2;
const RUN_LIMIT_MS = 120_000;

const CONFIG = `pipelines:
  - name: orders
    table:
      location: ./orders
      columns: { id: long, shop: string, ts: timestamp, amount: double, note: string }
      partitionBy: [shop]
    write:
      mode: upsert
      key: [shop, id]
`;

/** By the cache that they fill. Each run adds to what the earlier ones saved. */
const RUNS = {
  load: [
    ['load', 'first.csv'],
    ['load', 'second.csv'],
    ['load', '--json', 'third.json'],
  ],
  compact: [['compact', '--once']],
  // It loads its modules, and then refuses a config that has no Kafka.
  rows: [['ingest', '--until-caught-up']],
  plain: [['table', 'show', 'orders']],
};

/** Weir runs without the caches too, so a failure here is only told. */
export async function writeCodeCaches(outdir: string): Promise<void> {
  const cwd = mkdtempSync(join(tmpdir(), 'weir-build-'));
  const weir = (args: readonly string[], env: NodeJS.ProcessEnv): Promise<{ stderr: string }> =>
    promisify(execFile)(process.execPath, [join(outdir, 'weir.js'), ...args], {
      cwd,
      env,
      timeout: RUN_LIMIT_MS,
    });
  const isCached = async ([first]: string[][]): Promise<boolean> =>
    (await weir([first![0]!, '--help'], { NODE_DEBUG: 'weir' })).stderr.includes('code cache used');
  try {
    const runs = Object.values(RUNS);
    if ((await Promise.all(runs.map(isCached))).every(Boolean)) return;
    writeInputs(cwd);
    for (const args of runs.flat())
      await weir(args, { WEIR_WRITE_CODE_CACHE: '1' }).catch((error) => {
        if (args[0] !== 'ingest' || error.code !== USAGE_EXIT_CODE) throw error;
      });
  } catch (error) {
    console.error(`No code cache was saved, so Weir will start more slowly. ${error}`);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

function writeInputs(folder: string): void {
  const csv = (count: number): string => {
    const row = (_: unknown, id: number): string =>
      `${id},a,2026-03-01T00:00:00.000Z,1.50,"Sent, and paid"\n`;
    return `id,shop,ts,amount,note\n${Array.from({ length: count }, row).join('')}`;
  };
  writeFileSync(join(folder, 'weir.yaml'), CONFIG);
  writeFileSync(join(folder, 'first.csv'), csv(2000));
  writeFileSync(join(folder, 'second.csv'), csv(10));
  writeFileSync(join(folder, 'third.json'), '{"id":20,"shop":"a","amount":2.5}\n');
}
