/** The log of a table that gains a file with each commit, and is checkpointed by cost. */
import { join } from 'node:path';
import { columnFromValues, type Field } from '@weir/columns';
import { DeltaTable } from '@weir/delta';
import { silentLogger, systemClock, systemRandom, WeirError } from '@weir/runtime';
import { type ObjectStore, openStore } from '@weir/store';
import { FileSink, generationOf, RowEdit } from '@weir/table';
import { run } from '../stack/index.ts';
import { type Bench, programPath } from './bench.ts';
import { formatNumber } from './comparison.ts';

const MIB = 2 ** 20;
const RECORDS_PER_FILE = 1000;
const MIN_FILES = 20;
const RETRY = { retries: 5, minWaitMs: 50, maxWaitMs: 1000 };
const FIELDS: readonly Field[] = ['id', 'version', 'amount'].map((name) => ({
  name,
  type: { kind: 'long' },
  nullable: true,
}));

export async function showLogGrowth(bench: Bench): Promise<void> {
  const files = Math.max(MIN_FILES, Math.ceil(bench.records / RECORDS_PER_FILE));
  console.error(`Committing ${formatNumber(files)} files`);
  const location = join(bench.folder, 'log-growth');
  const store = openStore(location);
  await grow(store, files);
  const command = [programPath('keyed_table.py'), 'digest', JSON.stringify([location])];
  const [rows, sum] = JSON.parse((await run(bench.python, command)).stdout);
  if (rows !== files || sum !== (files * (files - 1)) / 2)
    throw new WeirError('failed', 'wrong_table', `${location} has ${rows} rows that sum to ${sum}`);

  let [logBytes, checkpointBytes, checkpoints] = [0, 0, 0];
  for await (const { key, sizeBytes } of store.list('_delta_log/')) {
    logBytes += sizeBytes;
    if (!key.endsWith('.checkpoint.parquet')) continue;
    checkpointBytes += sizeBytes;
    checkpoints++;
  }
  console.log(`
The log after ${formatNumber(files)} commits of one file each, on local disk, with no compactor, checked by delta-rs:
${formatNumber(logBytes / MIB, 1)} MiB, of which ${checkpoints} checkpoints take ${formatNumber(checkpointBytes / MIB, 1)} MiB.`);
}

async function grow(store: ObjectStore, files: number): Promise<void> {
  const outside = { clock: systemClock, random: systemRandom, logger: silentLogger };
  const table = new DeltaTable({ ...outside, retry: RETRY, store });
  const context = { ...outside, store, retry: table.retry, compression: 'snappy' } as const;
  const shape = { fields: FIELDS, partitionColumns: [], properties: {} };
  const draft = table.format.draft({ ...shape, id: systemRandom.uuid(), nowMs: systemClock.nowMs() });
  let outcome = await table.commit(draft, { operation: 'CREATE TABLE' });
  for (let file = 0; file < files && outcome.kind === 'committed'; file++) {
    const { snapshot } = outcome;
    const sink = new FileSink(new RowEdit(context, snapshot, generationOf(snapshot)));
    const columns = FIELDS.map(({ type }) => columnFromValues(type, [BigInt(file)]));
    await sink.add({ fields: snapshot.fields, columns, length: 1 });
    outcome = await table.commit(snapshot, { operation: 'WRITE', adds: await sink.finish() });
    await table.idle();
  }
}
