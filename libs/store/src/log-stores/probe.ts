/** Some S3-compatible stores accept `If-None-Match` and ignore it. Commits to those would overwrite each other. */
import { randomUUID } from 'node:crypto';
import { hasCode, isTransient, systemClock, WeirError } from '@weir/runtime';
import { conditionalPutLogStore, LOG_FOLDER, type LogStore } from '../log-store.ts';
import type { ObjectStore } from '../object-store.ts';
import { statusOf } from '../sdk-errors.ts';
import { lacksConditions } from '../write-once.ts';

const RACERS = 6;
/** R2 and GCS take one write a second to a key. */
const THROTTLED_WAIT_MS = 1100;
const THROTTLED_RETRIES = 3;

/** Conditional PUT that tests each bucket or folder before its first claim there. */
export function probedLogStore(): LogStore {
  const probes = new Map<string, Promise<void>>();
  const probeOnce = (table: ObjectStore): Promise<void> => {
    const scope = /^\w+:\/\/[^/]+/.exec(table.location)?.[0] ?? table.location;
    for (const [probed, probe] of probes) if (`${scope}/`.startsWith(`${probed}/`)) return probe;
    const probe = assertAtomicCreate(table);
    probes.set(scope, probe);
    probe.catch((error: unknown) => {
      // An unsafe store may pass a second probe by luck. Other failures may be an outage, or one table's permissions.
      if (!hasCode(error, 'unsafe_store')) probes.delete(scope);
    });
    return probe;
  };
  return {
    ...conditionalPutLogStore,
    prepare: (table: ObjectStore): Promise<void> => probeOnce(table).catch(() => {}),
    claim: async (table: ObjectStore, version: number, bytes: Uint8Array): Promise<'claimed' | 'taken'> => {
      await probeOnce(table);
      return conditionalPutLogStore.claim(table, version, bytes);
    },
  };
}

/** Writes one object beside the table's log and deletes it. A transient error decides nothing. */
export async function assertAtomicCreate(table: ObjectStore, logFolder: string = LOG_FOLDER): Promise<void> {
  const key = `${logFolder}.probe-${randomUUID()}`;
  try {
    const winners = await countWinners(table, key);
    if (winners > 1) throw unsafeStore(table, `it let ${winners} conditional writes create the same object`);
  } catch (error) {
    throw lacksConditions(error) ? unsafeStore(table, 'it does not implement conditional writes') : error;
  } finally {
    await paced(() => table.delete([key])).catch(() => {});
  }
}

/** Only a reply counts, so a write whose reply was lost is never a second winner. */
async function countWinners(table: ObjectStore, key: string): Promise<number> {
  const create = (racer: number): Promise<string> => table.create(key, Uint8Array.of(racer));
  const race = await Promise.allSettled(Array.from({ length: RACERS }, (_, racer) => create(racer)));
  const replies = race.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const winners = replies.filter((reply) => reply === 'created').length;
  if (winners > 1) return winners;
  const faults = race.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
  const refusal = faults.find((fault) => !isTransient(fault));
  if (refusal || replies.length === 0) throw refusal ?? faults[0];
  // The object exists by now, so one more write is a test even if faults thinned the race.
  return (await paced(() => create(RACERS))) === 'created' ? 2 : winners;
}

/** A 429 decides nothing, and a new probe would only meet another. */
async function paced<T>(write: () => Promise<T>): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return await write();
    } catch (error) {
      if (statusOf((error as Error).cause ?? error) !== 429 || retries === THROTTLED_RETRIES) throw error;
      await systemClock.sleep(THROTTLED_WAIT_MS);
    }
  }
}

function unsafeStore({ location }: ObjectStore, reason: string): WeirError {
  const onGoogle = location.startsWith('s3:')
    ? ` On Google Cloud Storage, give the location as ${location.replace('s3:', 'gs:')}.`
    : '';
  return new WeirError('stop', 'unsafe_store', `The store of ${location} could lose commits: ${reason}`, {
    hint: `Set storage.logStore.type to dynamodb or redis, or use a store that honours If-None-Match.${onGoogle} See docs/deployment.md#log-stores.`,
  });
}
