import { type CorrectionId, hashAsEntryValue } from '@weir/ledger';
import { type Random, WeirError } from '@weir/runtime';
import { assertNotRestored } from '@weir/sink';
import { loadWritable, type Snapshot, type Table } from '@weir/table';

/** Each lost attempt follows another writer's commit, so there is nothing to wait for in between. */
const MAX_ATTEMPTS = 50;

/** Repeats `attempt` for as long as it returns undefined. */
export async function untilSettled<T>(table: Table, attempt: () => Promise<T | undefined>): Promise<T> {
  for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
    const result = await attempt();
    if (result !== undefined) return result;
  }
  const message = `Other writers changed ${table.store.location} under ${MAX_ATTEMPTS} attempts in a row`;
  throw new WeirError('transient', 'commit_contention', message, {
    hint: 'Try again, or stop the ingesters for a moment.',
  });
}

/** An entry written on top of another engine's RESTORE would hide it from the pipeline, so that stops here too. */
export async function loadForRepair(table: Table, pipeline: string): Promise<Snapshot> {
  const snapshot = await loadWritable(table);
  await assertNotRestored(table, snapshot, pipeline);
  return snapshot;
}

/** For the correction that follows so many others. Rivals for that place stage under different names. */
export function correctionAfter(count: bigint, random: Random): CorrectionId {
  return { sequence: count + 1n, fileId: hashAsEntryValue(random.uuid()) };
}
