/**
 * A log store for object stores with no atomic create, by the protocol of Delta's S3DynamoDBLogStore.
 *
 * A writer stages its entry, then claims the version in a registry: that decides the commit. Anyone may then
 * copy the staged entry into place. A claim is never handed on, so a writer that freezes and wakes late can
 * only write the bytes that are there already.
 */
import { createHash } from 'node:crypto';
import { systemClock, WeirError } from '@weir/runtime';
import { commitKey, LOG_FOLDER, type LogStore, versionPrefix } from '../log-store.ts';
import type { ObjectStore } from '../object-store.ts';
import { writeOnce } from '../write-once.ts';

export interface Claim {
  readonly version: number;
  /** The staged entry, relative to `_delta_log`. */
  readonly tempPath: string;
  /** The entry has been copied into place. */
  readonly isComplete: boolean;
}

/** Strongly consistent and durable. A transient error leaves the outcome of a write open. */
export interface ClaimRegistry {
  readonly type: string;
  close?(): void;
  newest(tablePath: string): Promise<Claim | undefined>;
  /** False if the version has a claim. */
  insert(tablePath: string, claim: Claim): Promise<boolean>;
  /** Does nothing if the claim is no longer there. */
  complete(tablePath: string, claim: Claim): Promise<void>;
  /** What an operator deletes to forget a table, as in "the key K". */
  describe(tablePath: string): string;
}

/** A gateway can hide or drop a staged entry for a moment. Its owner still has the bytes, and is given this long. */
const WAITS_FOR_OWNER_MS = [50, 150, 500, 1000, 2000];

export class ClaimThenCopyLogStore implements LogStore {
  readonly type: string;

  constructor(
    private readonly registry: ClaimRegistry,
    readonly scheme?: 's3a' | undefined,
  ) {
    this.type = registry.type;
  }

  async claim(table: ObjectStore, version: number, bytes: Uint8Array): Promise<'claimed' | 'taken'> {
    const tablePath = this.pathOf(table);
    const newest = await this.settleNewest(table);
    if (await table.head(commitKey(version))) {
      // Completed claims expire, and versions from before a switch of log stores never had one.
      return 'taken';
    }
    if (newest && newest.version >= version) {
      await this.unlessLeftOver(table, newest, () => hasEntriesFrom(table, version));
      return 'taken';
    }

    const claim = { version, tempPath: tempPathOf(version, bytes), isComplete: false };
    await table.put(LOG_FOLDER + claim.tempPath, bytes);
    const isOurs =
      (await this.registry.insert(tablePath, claim)) ||
      // An earlier attempt that timed out may have landed since.
      (await this.registry.newest(tablePath))?.tempPath === claim.tempPath;
    if (isOurs) return (await this.finish(table, claim, bytes)) ? 'claimed' : 'taken';
    await discard(table, claim);
    return 'taken';
  }

  close(): void {
    this.registry.close?.();
  }

  async recover(table: ObjectStore): Promise<void> {
    await this.settleNewest(table);
  }

  /** Only the newest claim can be unfinished, since each writer settles it before claiming the next. */
  private async settleNewest(table: ObjectStore): Promise<Claim | undefined> {
    const claim = await this.registry.newest(this.pathOf(table));
    if (claim === undefined || claim.isComplete) return claim;
    await this.unlessLeftOver(table, claim, async () => {
      const staged = await table.get(LOG_FOLDER + claim.tempPath);
      if (staged?.length) await this.finish(table, claim, staged);
      // Whoever finished it meanwhile has removed the staged entry.
      else if (await hasEntriesFrom(table, claim.version)) await this.markComplete(table, claim);
      else return false;
      return true;
    });
    return claim;
  }

  /** False if the version has another entry: the claim came so late that the real one had expired. */
  private async finish(table: ObjectStore, claim: Claim, bytes: Uint8Array): Promise<boolean> {
    const isInPlace = await copyIntoPlace(table, commitKey(claim.version), bytes);
    if (await this.markComplete(table, claim)) await discard(table, claim);
    return isInPlace;
  }

  /** The entry is in place, so a failure here must not fail the commit. The next listing tries again. */
  private markComplete(table: ObjectStore, claim: Claim): Promise<boolean> {
    return this.registry.complete(this.pathOf(table), claim).then(
      () => true,
      () => false,
    );
  }

  private pathOf({ location }: ObjectStore): string {
    if (!location.startsWith('s3://')) return `file:${location}`;
    return this.scheme ? location.replace(/^s3/, this.scheme) : location;
  }

  /** Stops if the table shows no sign of the claim for a while, since it then belongs to a table that was deleted. */
  private async unlessLeftOver(
    table: ObjectStore,
    { version }: Claim,
    isFound: () => Promise<boolean>,
  ): Promise<void> {
    for (const waitMs of WAITS_FOR_OWNER_MS) {
      if (await isFound()) return;
      await systemClock.sleep(waitMs);
    }
    if (await isFound()) return;
    const message = `The log store ${this.type} has a claim on version ${version} of ${table.location}, which the table lacks`;
    throw new WeirError('stop', 'stale_claims', message, {
      hint: `If a table there was deleted, also delete ${this.registry.describe(this.pathOf(table))}.`,
    });
  }
}

/** Named by its bytes, in the shape of a UUID, so that a resent claim is the same claim. */
function tempPathOf(version: number, bytes: Uint8Array): string {
  const digest = createHash('sha256').update(bytes).digest('hex');
  const id = digest.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
  return `.tmp/${commitKey(version).slice(LOG_FOLDER.length)}.${id}`;
}

async function copyIntoPlace(table: ObjectStore, key: string, bytes: Uint8Array): Promise<boolean> {
  const present = await table.get(key);
  if (present === undefined) {
    // Where the condition is honoured it keeps a second copy from changing the entry's time and ETag.
    if ((await writeOnce(table, key, bytes)) === 'created') return true;
    return Buffer.compare((await table.get(key)) ?? new Uint8Array(), bytes) === 0;
  }
  if (Buffer.compare(present, bytes.subarray(0, present.length)) !== 0) return false;
  // A gateway to a file system can show an upload that is under way, or that was cut short.
  if (present.length < bytes.length) await table.put(key, bytes);
  return true;
}

async function hasEntriesFrom(table: ObjectStore, version: number): Promise<boolean> {
  for await (const _ of table.list(`${LOG_FOLDER}0`, versionPrefix(version))) return true;
  return false;
}

/** A failed delete is ignored: a staged entry that stays behind does no harm. */
async function discard(table: ObjectStore, { tempPath }: Claim): Promise<void> {
  await table.delete([LOG_FOLDER + tempPath]).catch(() => {});
}
