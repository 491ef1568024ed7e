/** Repairs run beside ingesters, so each is planned from the newest version, and again if that has moved. */
import { assertWritable, type DeltaTable, type Snapshot } from '@weir/delta';
import { WeirError } from '@weir/runtime';
import { assertNotRestored } from '@weir/sink';

/** Each lost attempt follows another writer's commit, so there is nothing to wait for in between. */
const MAX_ATTEMPTS = 50;

/** Repeats `attempt` for as long as it returns undefined. */
export async function untilSettled<T>(table: DeltaTable, attempt: () => Promise<T | undefined>): Promise<T> {
  for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
    const result = await attempt();
    if (result !== undefined) return result;
  }
  const message = `Other writers changed ${table.store.location} under ${MAX_ATTEMPTS} attempts in a row`;
  throw new WeirError('transient', 'commit_contention', message, {
    hint: 'Try again, or stop the ingesters for a moment.',
  });
}

export async function loadExisting(table: DeltaTable): Promise<Snapshot> {
  const snapshot = await table.load();
  if (snapshot !== undefined) return snapshot;
  throw new WeirError('failed', 'no_table', `There is no Delta table at ${table.store.location}`, {
    hint: 'A pipeline creates its table when it first runs.',
  });
}

/** An entry written on top of another engine's RESTORE would hide it from the pipeline, so that stops here too. */
export async function loadForRepair(table: DeltaTable, pipeline: string): Promise<Snapshot> {
  const snapshot = await loadExisting(table);
  assertWritable(snapshot);
  await assertNotRestored(table, snapshot, pipeline);
  return snapshot;
}
